"""No request waits for the compiler: `warm_up` has met every signature that a feature needs."""

import multiprocessing
import sys
from concurrent.futures import ProcessPoolExecutor

from numba.core.dispatcher import Dispatcher

from betabucket import Client, Features, Hashed, Prior, Segments
from tests.servers import LocalServer
from tests.service.calls import select_as, withdraw

EVERYTHING = {
    "prior": Prior.learned(),
    "attribution_window": 10,
    "half_life": 20,
    "max_arm_share": 0.5,
    "exploration_ratio": 0.9,
    "graduate_after": 200,
    "max_arm_age": 1000,
    "forget_after": 100,
    "update_horizon": 100,
}


def signatures():
    modules = [each for name, each in sys.modules.items() if name.startswith("betabucket_server")]
    kernels = {v for each in modules for v in vars(each).values() if isinstance(v, Dispatcher)}
    return {f"{kernel.__name__}{types}" for kernel in kernels for types in kernel.signatures}


def use(server, feed, context):
    for rows in (1, 30):
        contexts, items = [context] * rows, list("uvwxab")
        batch = feed.select_batch(contexts, units=range(rows))
        feed.update_batch(batch.ids, 0.5, occurred_at=server.clock())
        feed.update_batch([*batch.ids, "made up"], 1)
        feed.select_batch(contexts, candidates=[["a", "b"]] * rows, exclude=[["b"]] * rows)
        feed.select_top_batch(contexts, 60, candidates=["a", "b"], exclude=["b"])
        feed.rerank_batch(contexts, items, slot=5)
        feed.rerank_batch(contexts, items, scores=[0.1] * 6, weight=1)
        feed.record(contexts, ["a"] * rows, 5, 1)
        feed.posteriors(), feed.posteriors(context), feed.arms(), feed.graduates()
        feed.analysis(), feed.analysis(context)
        server.advance(11)


def compiled_on_demand(folder):
    with LocalServer(folder) as server, Client(server.address, timeout=300) as client:
        warm = signatures()
        hashed = client.create_bandit("hashed", list("abc"), Hashed(["x"], 8))
        feed = client.create_bandit("feed", list("abc"), Segments(), **EVERYTHING)
        rich = client.create_bandit("rich", list("abc"), Features(["x", "y"], numbers=["n"]))
        for _ in ("as created", "as loaded"):
            use(server, hashed, {"x": 1})
            use(server, feed, "x")
            use(server, rich, {"x": "1", "n": 2.5})
            select_as(server, feed, "lost", ["y", "z"], top=2)
            withdraw(server, feed, "lost", rows=[1])
            feed.add_arms(["d"], prior=Prior(0.5, 0.5))
            feed.pause_arms(["d"])
            feed.forget_arms(["d"])
            feed.forget_segments(["y"])
            hashed.configure(silence="ignore", attribution_window=5)
            for name in ("hashed", "feed", "rich"):
                server.live(name).save_snapshot()
            server.restart()
        for _ in range(2):
            server.advance(10 * 86_400)
        return len(warm), signatures() - warm


def test_no_feature_makes_numba_compile_after_the_warm_up(tmp_path):
    # A process of its own, in which no other test has compiled anything.
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        warm, late = process.submit(compiled_on_demand, tmp_path).result()
    assert warm > 20
    assert late == set()
