"""Buffered updates in worker processes, which end without running `atexit`."""

import os
import subprocess
import sys
import time
from pathlib import Path

import pytest

EXAMPLES = Path(__file__).parents[2] / "examples"

# So that an update is still unsent when its worker ends.
SEND_SLOWLY = """
import time
from betabucket.buffer import BufferBase

send = BufferBase._send
BufferBase._send = lambda *arguments: (time.sleep({seconds}), send(*arguments))
"""

WORKER = """
import asyncio, multiprocessing, os, sys, betabucket

def on_blocking():
    feed = betabucket.Client(sys.argv[1], timeout=30).bandit("feed")
    feed.buffered().update(feed.select().id, 1)

def on_asyncio():
    async def work():
        feed = await betabucket.aio.Client(sys.argv[1], timeout=30).bandit("feed")
        feed.buffered().update((await feed.select()).id, 1)

    asyncio.run(work())

fork = multiprocessing.get_context("fork")
"""


@pytest.mark.parametrize(
    ("ending", "status"),
    [
        ("{}()", 0),
        ("{}(); os._exit(3)", 3),
        ("fork.Process(target={}).start()", 0),
        ("with fork.Pool(1) as pool: pool.apply({})", 0),
    ],
)
def test_a_buffer_is_sent_however_a_process_ends(server, feed, client_kind, ending, status):
    script = SEND_SLOWLY.format(seconds=0.3) + WORKER + ending.format(f"on_{client_kind}")
    ended = subprocess.run([sys.executable, "-c", script, server.address], timeout=90)
    assert (ended.returncode, feed.posteriors().successes.sum()) == (status, 1)


WITHDRAWING = """
import multiprocessing, os, signal, sys, betabucket

def work():
    leave, client = os._exit, betabucket.Client(sys.argv[1], timeout=30)
    client.bandit("feed")._state.session.withdrawals.add("feed", "request")
    return os._exit is leave and signal.getsignal(signal.SIGTERM) == signal.SIG_DFL

with multiprocessing.get_context("fork").Pool(1) as pool:
    assert pool.apply(work)
"""


@pytest.mark.one_client
def test_a_process_with_no_buffer_keeps_its_exits(server, feed):
    subprocess.run([sys.executable, "-c", WITHDRAWING, server.address], timeout=90, check=True)


@pytest.mark.one_client
def test_the_celery_example_counts_every_click_of_recycled_workers(
    server, feed, tmp_path, monkeypatch
):
    celery = pytest.importorskip("celery")
    for name in [name for name in os.environ if name.startswith("CELERY")]:
        monkeypatch.delenv(name)  # they would override the settings
    folders = ("data_folder_in", "data_folder_out", "control_folder")
    settings = {
        "broker_url": "filesystem://",
        "broker_transport_options": dict.fromkeys(folders, str(tmp_path / "queue")),
        "worker_max_tasks_per_child": 2,
        "worker_enable_remote_control": False,
    }
    (tmp_path / "queue").mkdir()
    (tmp_path / "celeryconfig.py").write_text(
        SEND_SLOWLY.format(seconds=1.2)  # a worker lingers for up to a second
        + "".join(f"{name} = {value!r}\n" for name, value in settings.items())
    )
    with celery.Celery(set_as_current=False, **settings) as sender:
        assert sender.connection_for_write().transport_cls == "filesystem"
        for decision in feed.select_batch([None] * 4):
            sender.send_task("report_click", [decision.id, time.time()])

    command = [sys.executable, "-m", "celery", "--app=celery_app", "worker", "--concurrency=1"]
    environment = os.environ | {"CELERY_BROKER_URL": "filesystem://"}
    environment["CELERY_CONFIG_MODULE"] = "celeryconfig"
    environment["BETABUCKET_ADDRESS"] = server.address
    environment["PYTHONPATH"] = os.pathsep.join([str(EXAMPLES), os.getenv("PYTHONPATH", "")])
    with subprocess.Popen(command, cwd=tmp_path, env=environment) as worker:
        try:
            deadline = time.monotonic() + 90
            while feed.posteriors().successes.sum() < 4 and time.monotonic() < deadline:
                assert worker.poll() is None
                time.sleep(0.1)
        finally:
            worker.terminate()
    assert feed.posteriors().successes.sum() == 4
