"""The command as a shell runs it: in a process group of its own, all of which gets Ctrl-C."""

import os
import signal
import subprocess
import sys
from contextlib import contextmanager, suppress
from functools import partial

from tests import valkey_servers

PATIENCE = 180  # a first start compiles the sampler

wait_until = partial(valkey_servers.wait_until, timeout=PATIENCE, tolerating=())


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
