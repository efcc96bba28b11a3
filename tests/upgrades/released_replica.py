"""A server of the last release, in a process of its own, with a client of today's."""

import subprocess
from pathlib import Path

from betabucket import Client

RUN_BY_RELEASE = Path(__file__).with_name("run_by_release")


class ReleasedReplica:
    def __init__(self, release, url, listen):
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        self.process = release.start(RUN_BY_RELEASE / "replica.py", url, listen, **pipes)
        self.address = self._answer()
        self.client = Client(self.address, timeout=30)

    def ask(self, command, bandit=""):
        """Have it do one of its script's commands. Returns "ok", or the name of what was raised."""
        print(command, bandit, file=self.process.stdin, flush=True)
        return self._answer()

    def stop(self):
        """Let it drain and save, as SIGTERM does."""
        self.client.close()
        self.process.communicate(timeout=60)
        assert self.process.returncode == 0

    def kill(self):
        with self.process:
            self.process.kill()
        self.client.close()

    def _answer(self):
        line = self.process.stdout.readline()
        assert line, f"the released server exited with status {self.process.wait()}"
        return line.strip()
