"""The command as a shell runs it: in a process group of its own, all of which gets Ctrl-C."""

import os
import signal
import subprocess
import sys
import time
from contextlib import contextmanager, suppress

PATIENCE = 180  # a first start compiles the sampler


@contextmanager
def job(*arguments, **variables):
    with subprocess.Popen(
        [sys.executable, "-m", "betabucket_cli", *map(str, arguments)],
        env=os.environ | variables,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
    ) as process:
        try:
            yield process
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)


def press_ctrl_c(process):
    os.killpg(process.pid, signal.SIGINT)


def finish(process):
    """Return the output. Its end comes only when every process of the job has let go of it."""
    return process.communicate(timeout=PATIENCE)


def wait_until(condition):
    give_up_at = time.monotonic() + PATIENCE
    while not (result := condition()):
        assert time.monotonic() < give_up_at
        time.sleep(0.02)
    return result
