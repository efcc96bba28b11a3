"""Bandits and calls that store all that version 1 of the format can."""

import grpc

from betabucket import Hashed, Prior, Segments
from betabucket.v1 import bandit_service_pb2 as api
from betabucket.v1.bandit_service_pb2_grpc import BanditServiceStub

ARMS = ["a", "b", "c"]
WINDOW = 600
HALF = 2000  # seconds that the snapshot covers, and that the entries after it do
BANDITS = {
    "open": {"half_life": 86_400, "forget_after": 10 * 86_400},
    "windowed": {"buckets": Segments(["x", "y"], other="rest"), "attribution_window": WINDOW},
    "hashed": {"buckets": Hashed(["f"], 8, seed=3), "exploration_ratio": 0.5},
    "pool": {"prior": Prior.learned(), "graduate_after": 12, "max_arm_share": 0.5},
}


def _contexts(bandit, count):
    names = [["x", "y", "naïve"][row % 3] for row in range(count)]
    return {"f": names} if bandit.name == "hashed" else names


def live_a_while(server, bandits, half):
    """Take `HALF` seconds. Return the ids that stay open, by the reward that each has."""
    for bandit in bandits:
        added = [f"{name} {half}" for name in ("new", "paused", "retired", "forgotten")]
        bandit.add_arms(added, prior=Prior(2, 3))
        if bandit.name == "hashed":
            bandit.record([{"f": f"common {half}"}], ["a"], 100, 0)
        bandit.update_batch(bandit.select_batch(_contexts(bandit, 12)).ids, [0, 0.25, 1] * 4)
        bandit.record(_contexts(bandit, 3), ARMS, 10, 2, key=f"recent {half}")
        bandit.record(_contexts(bandit, 3), ARMS, 10, 2, key=f"kept {half}", keep_key=True)
        bandit.pause_arms([added[1]])
        bandit.retire_arms([added[2]])
        bandit.forget_arms([added[3]])
        bandit.configure(max_explored=2 + half)
    bandits[0].update(bandits[0].select("leaver").id, 1)
    bandits[0].forget_segments(["leaver"])
    server.advance(HALF)

    ids = {}
    for bandit in bandits:
        made = bandit.select_batch(_contexts(bandit, 6)).ids
        bandit.update_batch(made[2:], [0.5, 0.5, 1, 1])
        ids[bandit.name] = {"unreported": made[:2], "half": made[2:4], "full": made[4:]}
    bandits[1].select_top("x", 2)
    with grpc.insecure_channel(server.address) as channel:
        stub = BanditServiceStub(channel)
        stub.Select(api.SelectRequest(bandit="windowed", segment="x", request_id=f"sent {half}"))
        withdrawals = [{"request_id": f"{kind} {half}"} for kind in ("sent", "never sent")]
        stub.Withdraw(api.WithdrawRequest(bandit="windowed", withdrawals=withdrawals))
    return ids
