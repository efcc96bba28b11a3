"""Concurrent writers that keep their own tally, and the audit of a server against it.

A call is repeated until it is acknowledged, and never after. So a lost write leaves a count too
low, and a write that counted twice leaves one too high.
"""

import random
import secrets
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress

import grpc

from betabucket import Client, UnavailableError, UpdateStatus
from betabucket.v1 import bandit_service_pb2 as api
from betabucket.v1.bandit_service_pb2_grpc import BanditServiceStub
from betabucket.v1.types_pb2 import Contexts
from tests.valkey_servers import wait_until

PATIENCE = 120
ARMS = list("abcde")
BANDITS = {"plain": {}, "windowed": {"attribution_window": 1}}
WRITERS = 4
MOST_ARMS = 40


def cells(bandit):
    """Return (trials, successes) by cell, once no window is open."""

    def settled():
        rows = bandit.posteriors()
        return not rows.pending.any() and [rows]

    (rows,) = wait_until(settled, PATIENCE, UnavailableError)
    return {(row.bucket, row.arm): (row.trials, row.successes) for row in rows}


def counted(address, name):
    with Client(address, timeout=PATIENCE) as client:
        return cells(client.bandit(name))


class Workload:
    """Writes while it is entered."""

    def __init__(self, addresses, seed):
        self._addresses, self._seed = addresses, seed
        self.decisions = {name: {} for name in BANDITS}  # id: [cell, reward]
        self.records = {}  # key: (cell, trials, successes), in "plain"
        self.tally = Counter()
        self._tallying = threading.Lock()
        self._stopping = threading.Event()
        self._names = iter(lambda: secrets.token_hex(8), None)

    def __enter__(self):
        self._open = ExitStack()
        # A client for each writer, since one would merge their calls.
        clients = [self._connect() for _ in range(WRITERS)]
        pool = self._open.enter_context(ThreadPoolExecutor(WRITERS))
        self._writers = [pool.submit(self._write, *each) for each in enumerate(clients)]
        return self

    def __exit__(self, *_):
        self._stopping.set()
        self._open.close()
        for writer in self._writers:
            writer.result()

    def wait_for_progress(self, rounds=WRITERS):
        goal = self.tally["rounds"] + rounds
        wait_until(lambda: self._rounds() >= goal, PATIENCE, ())

    def _rounds(self):
        for writer in self._writers:
            if writer.done():
                writer.result()
        return self.tally["rounds"]

    def _note(self, what, amount=1):
        with self._tallying:
            self.tally[what] += amount

    def _connect(self):
        client = self._open.enter_context(Client(self._addresses, timeout=PATIENCE))
        return {name: client.create_bandit(name, ARMS, **more) for name, more in BANDITS.items()}

    def _write(self, number, bandits):
        rng = random.Random(f"{self._seed} {number}")
        options = [("grpc.max_reconnect_backoff_ms", 100), ("grpc.use_local_subchannel_pool", 1)]
        address = self._addresses[number % len(self._addresses)]
        with grpc.insecure_channel(address, options) as channel:
            while not self._stopping.wait(0.005):
                match rng.choices(["decide", "record", "withdraw", "grow"], [30, 5, 3, 1]):
                    case ["decide"]:
                        self._decide(rng, bandits[rng.choice(list(BANDITS))])
                    case ["record"]:
                        self._record(rng, bandits["plain"])
                    case ["withdraw"]:
                        self._select_and_withdraw(BanditServiceStub(channel))
                    case ["grow"] if len(bandits["plain"].arms()) < MOST_ARMS:
                        bandits["plain"].add_arms([f"arm {next(self._names)}"])

    def _decide(self, rng, bandit):
        started = time.time()
        segments = [f"user {int(rng.paretovariate(0.7)) % 300}" for _ in range(rng.randint(1, 20))]
        batch = bandit.select_batch(segments)
        made = {each.id: [(each.bucket, each.arm), 0] for each in batch if each.id}
        self._note("decisions served without an id", len(batch) - len(made))
        self.decisions[bandit.name] |= made
        # A window counts the silent as failures; without one, each is reported as shown.
        steps = [] if bandit.name == "windowed" else [(list(made), 0)]
        steps += [([id for id in made if rng.random() < 0.3], reward) for reward in (0.25, 1)]
        for ids, reward in steps:
            statuses = bandit.update_batch(ids, reward, occurred_at=started).counts
            assert not statuses[UpdateStatus.LATE]
            assert not statuses[UpdateStatus.UNKNOWN]
            self._note("updates acknowledged", len(ids))
            self._note("updates repeated after a lost reply", statuses[UpdateStatus.DUPLICATE])
            for id in ids:
                made[id][1] = reward
        self._note("rounds", bool(made))

    def _record(self, rng, bandit):
        key, cell = f"key {next(self._names)}", (f"user {rng.randrange(9)}", rng.choice(ARMS))
        self.records[key] = cell, 7, 2
        bandit.record([cell[0]], [cell[1]], 7, 2, key=key)
        self._note("records acknowledged")

    def _select_and_withdraw(self, stub):
        request_id = f"request {next(self._names)}"
        select = api.SelectBatchRequest(
            bandit="windowed", contexts=Contexts(rows=3), request_id=request_id
        )
        with suppress(grpc.RpcError):
            stub.SelectBatch(select, timeout=PATIENCE)
        withdrawals = [api.Withdrawal(request_id=request_id)]
        request = api.WithdrawRequest(bandit="windowed", withdrawals=withdrawals)
        wait_until(lambda: [stub.Withdraw(request, timeout=PATIENCE)], PATIENCE, grpc.RpcError)
        self._note("selects withdrawn")

    def expected(self, name):
        outcomes = [(cell, 1, reward) for cell, reward in self.decisions[name].values()]
        totals = {}
        for cell, trials, successes in outcomes + [*self.records.values()] * (name == "plain"):
            before = totals.get(cell, (0, 0))
            totals[cell] = before[0] + trials, before[1] + successes
        return totals

    def audit(self, addresses):
        """Every server must have exactly the tally, cell by cell."""
        for name in BANDITS:
            expected = self.expected(name)
            for address in addresses:
                found = counted(address, name)
                wrong = {
                    cell: {"expected": expected.get(cell), "found": found.get(cell)}
                    for cell in expected | found
                    if expected.get(cell) != found.get(cell)
                }
                assert not wrong, f"{name} at {address}: {wrong}"
        return {what: amount for what, amount in sorted(self.tally.items()) if what != "rounds"}
