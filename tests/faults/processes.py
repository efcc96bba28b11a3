"""Servers in processes of their own, to be killed."""

import faulthandler
import logging
import multiprocessing
from pathlib import Path

from betabucket_cli.serving.lifecycle import prepare_process
from betabucket_server.journal.sqlite.journal import SqliteJournal
from betabucket_server.journal.stores import open_store
from betabucket_server.journal.valkey.journal import ValkeyJournal
from betabucket_server.model.arrays.compiler import when_compiling
from betabucket_server.rpc.server import Server
from betabucket_server.service import upkeep
from betabucket_server.service.decision_log.log import DecisionLog

_PROCESSES = multiprocessing.get_context("forkserver")
_PROCESSES.set_forkserver_preload(["tests.faults.preloaded"])
_SECONDS_TO_START = 300
SAVING, SAVED, FAULTS_LOGGED = range(3)


class Victim:
    """Comes back on the same port. With `eager`, it takes a snapshot every few entries."""

    def __init__(self, store, eager=True, http=None, log_folder=None):
        self.store, self.eager, self.address = str(store), eager, "127.0.0.1:0"
        self.http_address, self.log_folder = http, log_folder
        self.kills = self.kills_in_a_snapshot = 0
        self._progress = _PROCESSES.RawArray("q", 3)
        self.start()

    @property
    def snapshots(self):
        return self._progress[SAVED]

    @property
    def faults_logged(self):
        """Errors, and rows that the decision log failed to write: no caller hears of them."""
        return self._progress[FAULTS_LOGGED]

    def launch(self):
        """Start it, and return the pipe on which it will say its addresses."""
        announcement, child_end = _PROCESSES.Pipe(duplex=False)
        places = self.store, self.address, self.http_address, self.log_folder
        arguments = *places, self.eager, self._progress, child_end
        self.process = _PROCESSES.Process(target=_serve, args=arguments, daemon=True)
        with child_end:
            self.process.start()
        return announcement

    def start(self):
        with self.launch() as announcement:
            assert announcement.poll(_SECONDS_TO_START), "the server hung as it started"
            self.address, self.http_address = announcement.recv()

    def kill(self):
        assert self.process.is_alive(), f"the server died by itself: {self.process.exitcode}"
        self.process.kill()
        self.process.join()
        self.kills += 1
        self.kills_in_a_snapshot += self._progress[SAVING]
        self._progress[SAVING] = 0

    def restart(self):
        self.kill()
        self.start()

    def resident_bytes(self):
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        return int(status.partition("VmRSS:")[2].split()[0]) * 1024

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.join()


def _serve(store, address, http, log_folder, eager, progress, announcement):
    faulthandler.enable(2)  # A crash in compiled code would leave no trace.
    for kind in (SqliteJournal, ValkeyJournal):
        kind.save = _counted(kind.save, progress)
    logging.getLogger("betabucket_server.rpc.health").disabled = True  # Outages are expected.
    faults = logging.getLogger("betabucket_server")
    faults.addHandler(_FaultCounter(progress))
    log = log_folder and DecisionLog(log_folder, interval=1)
    options = {"prepare": prepare_process}
    if eager:
        upkeep.SNAPSHOT_INTERVAL, upkeep.BACKLOG_ENTRIES, options = 0.02, 10, {"backlog_bytes": 1}
    with Server(open_store(store), address, http=http, decision_log=log, **options) as server:
        announcement.send((server.address, http and str(server.http.address)))
        with when_compiling(lambda: faults.error("a kernel was not in the warm-up")):
            multiprocessing.parent_process().join()


class _FaultCounter(logging.StreamHandler):
    def __init__(self, progress):
        super().__init__()
        self._progress = progress

    def emit(self, record):
        super().emit(record)
        is_fault = record.levelno >= logging.ERROR or "decision_log" in record.name
        self._progress[FAULTS_LOGGED] += is_fault


def _counted(save, progress):
    def counting(*arguments):
        progress[SAVING] = 1
        try:
            saved = save(*arguments)
        finally:
            progress[SAVING] = 0
        progress[SAVED] += saved
        return saved

    return counting
