"""Every scenario, and its sizes."""

from collections.abc import Callable
from typing import NamedTuple

from tests.faults import crashes, failover, fuzz_stored, greedy, soak, sticky
from tests.faults.fuzz_ids import fuzz_ids
from tests.faults.fuzz_requests import fuzz_requests


class Scenario(NamedTuple):
    run: Callable  # given a folder, a seed and a size, it asserts, and returns its figures
    short: float
    full: int
    needs_valkey: bool = False


SCENARIOS = {
    "sqlite-kills": Scenario(crashes.sqlite_kills, 5, 210),
    "replica-kills": Scenario(crashes.replica_kills, 5, 210, needs_valkey=True),
    "valkey-kills": Scenario(crashes.valkey_kills, 4, 210, needs_valkey=True),
    "cut-connections": Scenario(crashes.cut_connections, 12, 300, needs_valkey=True),
    "sticky-units": Scenario(sticky.sticky_units, 200, 1_000_000, needs_valkey=True),
    "cluster-failover": Scenario(failover.cluster_failover, 1, 55, needs_valkey=True),
    "sentinel-failover": Scenario(failover.sentinel_failover, 1, 55, needs_valkey=True),
    "fuzz-requests": Scenario(fuzz_requests, 800, 40_000),
    "fuzz-ids": Scenario(fuzz_ids, 8000, 1_000_000),
    "fuzz-folder": Scenario(fuzz_stored.fuzz_folder, 30, 1000),
    "fuzz-valkey": Scenario(fuzz_stored.fuzz_valkey, 30, 1000, needs_valkey=True),
    "greedy-callers": Scenario(greedy.greedy_callers, 0.1, 10),
    "soak": Scenario(soak.soak, 6, 600),
}
