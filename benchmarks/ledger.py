"""Ten million open decisions: the ledger's size, and the time to answer again after a crash."""

from collections.abc import Iterator
from tempfile import TemporaryDirectory

from benchmarks.timing import Figure, once
from benchmarks.workload import SEGMENTS, Workload
from betabucket import Client, UpdateStatus
from betabucket_cli.serving.server_process import ServerProcess
from betabucket_server.journal.stores import open_store
from betabucket_server.service.registry import Registry

ROUNDS = 1000
ROWS = SEGMENTS * 10


def measure() -> Iterator[Figure]:
    load = Workload(100)
    with TemporaryDirectory() as folder:
        with ServerProcess(folder) as server, Client(server.address, timeout=60) as client:
            bandit = load.bandit(client)
            for _ in range(ROUNDS):
                ids = bandit.select_batch(ROWS).ids
                bandit.update_batch(ids, load.random.random(len(ROWS)) < 0.05)
            server.kill()

            def answer_again() -> None:
                server.start()
                assert bandit.update(ids[0], 0) == UpdateStatus.DUPLICATE

            yield Figure(
                "restart after kill -9, to first answer", once(answer_again), "s", at_most=5
            )
        store = open_store(folder)
        with Registry(store).get(bandit.name).state as (state, _):
            size = state.outcomes.ledger.nbytes
        store.close()
    yield Figure("ledger", size / (ROUNDS * len(ROWS)), "bytes a decision", at_most=2)
