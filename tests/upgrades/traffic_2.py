"""Bandits and calls that store all that version 2 of the format adds."""

import json
from dataclasses import asdict

import grpc

from betabucket import Features, Hashed, Segments
from betabucket.v1 import bandit_service_pb2 as api
from betabucket.v1.bandit_service_pb2_grpc import BanditServiceStub
from betabucket.v1.types_pb2 import Contexts, FeatureColumn
from tests.upgrades.traffic_1 import ARMS, HALF, WINDOW

DAY = 86_400
GRADUATION = 150
_FEATURES = Features(["f"], numbers=["n"])
_SHOP = {"goal": "value", "sticky_for": 3 * HALF, "attribution_window": WINDOW}
BANDITS = {
    "shop": _SHOP | {"buckets": Segments(["x", "y"], other="rest"), "position_weights": [1, 0.5]},
    "mall": _SHOP | {"buckets": _FEATURES, "half_life": DAY, "exploration_ratio": 0.99},
    "stream": {"buckets": _FEATURES, "update_horizon": 5 * DAY, "max_arm_age": 30 * DAY},
    "kiosk": {
        "buckets": Hashed(["f"], 4),
        "position_weights": "equal",
        "attribution_window": WINDOW,
        "silence": "ignore",
        "protected_slots": 1,
        "graduate_after": GRADUATION,
    },
}
# The kinds of decision whose ids are to be unknown.
VOID = {"retracted", "of a reset arm"}


def context_of(bandit, name="x"):
    return {"shop": name, "kiosk": {"f": name}}.get(bandit.name, {"f": name, "n": len(name) / 2})


def play(server, bandits, number):
    """Play one round, in no time. Return each bandit's ids by their kind."""
    made = {}
    for bandit in bandits:
        _grow(bandit, number)
        _record(bandit, number, server.clock.time)
        made[bandit.name] = _decide(bandit, number, server.clock.time)
        made[bandit.name] |= _change_arms(bandit, number)
        made[bandit.name] |= _fetch_ahead(bandit, server.address)
        if bandit.name == "stream":  # A streak of failures is kept back from the estimator.
            bandit.update_batch(bandit.select_batch([context_of(bandit)] * 150).ids, 0)
        server.advance(0)
        bandit.analysis()  # It stores the values that have become common.
    return made


def _grow(bandit, number):
    buckets = bandit.info().buckets
    if isinstance(buckets, Features):
        bandit.add_arms([f"story {number}"], features=[{"topic": "sport", "length": "long"}])
        bandit.configure(buckets=Features(["f", f"g{number}"], numbers=["n"]))
    elif isinstance(buckets, Segments):
        bandit.configure(buckets=Segments([*buckets.names, f"added {number}"], other="rest"))
    else:
        bandit.add_arms([graduate := f"graduate {number}"])
        shown = bandit.assign_batch([context_of(bandit)] * GRADUATION, [graduate] * GRADUATION)
        bandit.update_batch(shown.ids, 0)


def _record(bandit, number, now):
    contexts, times = [context_of(bandit, f"common {number}")] * 3, [now - DAY, now - 60, None]
    bandit.record(contexts, ARMS, 50, [5, 10, 20], values=[50, 80, 90], occurred_at=times)
    bandit.record(contexts, ARMS, 4, 2, squares=1.5)
    bandit.record(contexts, ARMS, 1, 0, key=f"kept {number}", keep_key=True)
    for undo in (False, True):
        bandit.record(contexts, ARMS, 1, 0, key=f"undone {number}", keep_key=True, undo=undo)


def _decide(bandit, number, now):
    context = context_of(bandit, "naïve")
    for page in bandit.select_top_batch([context] * 16, 3):  # enough to learn the places' weights
        bandit.update_batch(page.ids[:1], 1, values=10, occurred_at=now)
    page = bandit.select_top(context, 3, candidates=ARMS)
    reranked = bandit.rerank(context, ARMS, scores=[3, 2, 1], weight=1)
    ids = {f"place {place}": id for place, id in enumerate(page.ids, 1)}
    ids |= {"page": page.page_id, "reranked page": reranked.page_id}
    ids["selected"] = bandit.select(context, candidates=ARMS).id
    for _ in ("it comes", "it returns"):
        ids["of a unit"] = bandit.select(context, candidates=ARMS, unit=f"unit {number}").id
    for kind in ("assigned", "refunded", "retracted"):
        ids[kind] = bandit.assign(context, "a").id
    for kind in ("refunded", "retracted"):
        bandit.update(ids[kind], 0.5, value=30, occurred_at=now - 1)
    bandit.update(ids["refunded"], 0.5, value=20, occurred_at=now)
    bandit.retract([ids["retracted"]])
    return ids


def _change_arms(bandit, number):
    arms = {"of a renamed arm": "misspelt", "of a reset arm": "spoiled"}
    arms = {kind: f"{arm} {number}" for kind, arm in arms.items()}
    bandit.add_arms(list(arms.values()))
    ids = {kind: bandit.assign(context_of(bandit), arm).id for kind, arm in arms.items()}
    bandit.rename_arm(f"misspelt {number}", f"renamed {number}")
    bandit.reset_arms([f"spoiled {number}"])
    bandit.retire_arms(["b"])
    bandit.reopen_arms(["b"])
    return ids


def _fetch_ahead(bandit, address):
    """Without a stock, whose thread would make each run differ."""
    columns = [FeatureColumn(name="f", values=["x", "x"])]
    contexts = (
        Contexts(segments=["x", "x"]) if bandit.name == "shop" else Contexts(features=columns)
    )
    request = api.PrefetchRequest(bandit=bandit.name, contexts=contexts, max_age=60)
    request.candidates.names.extend(ARMS)
    with grpc.insecure_channel(address) as channel:
        stub = BanditServiceStub(channel)
        served, in_stock = stub.Prefetch(request).decisions.ids
        stub.ReportServed(api.ReportServedRequest(bandit=bandit.name, ids=[served]))
    return {"served": served, "in stock": in_stock}


def values_of(bandit):
    """By cell: the sum of values, of their squares, and of the rewards that have them."""
    cells = bandit.posteriors()
    columns = {"values": cells.values, "squares": cells.value_squares, "valued": cells.valued}
    return {
        f"{cell.bucket} {cell.arm}": {name: column.item(row) for name, column in columns.items()}
        for row, cell in enumerate(cells)
    }


def beliefs_of(bandit):
    """Each arm's mean in the contexts that have data, which a better estimator may move."""
    return {
        f"{name} {cell.arm}": cell.mean
        for name in ("common 0", "common 2")
        for cell in bandit.posteriors(context_of(bandit, name))
        if cell.arm in ARMS
    }


def describe(bandit, rounds):
    """What a caller can read beyond version 1, given the ids of each round."""
    ids = [(kind, id) for made in rounds for kind, id in made.items()]
    described = {
        "values": values_of(bandit),
        "beliefs": beliefs_of(bandit),
        "open ids": {id: asdict(bandit.explain(id)) for kind, id in ids if kind not in VOID},
        "void ids": [id for kind, id in ids if kind in VOID],
        "units": {f"unit {number}": made["of a unit"] for number, made in enumerate(rounds)},
    }
    return json.loads(json.dumps(described))
