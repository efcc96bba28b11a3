"""A bad request gets its status, field and rows; nothing is stored, and the server goes on."""

from math import inf, nan

import grpc
import pytest

from betabucket import Client, Features, Hashed, Segments
from betabucket.v1 import types_pb2 as wire
from betabucket_server.model import limits
from betabucket_server.rpc.grpc_front.handlers import DETAIL_KEY
from tests.servers import LocalServer
from tests.service.calls import call

Code = grpc.StatusCode
LONG = "é" * 129  # 258 bytes
TWO = {"segments": ["new", "newer"]}
UPDATE = {"ids": ["p", "q"], "rewards": [0, 1]}
RECORD = {"contexts": TWO, "arms": ["a", "a"], "trials": [2, 2], "successes": [1, 1], "key": "k"}
LISTS = {"contexts": TWO, "items": {"names": list("vwxyza"), "lengths": [2, 4]}}
SCORED = LISTS | {"scores": [1] * 6, "weight": 1}

BAD_SETTINGS = {
    "prior": [
        *({"alpha": shape, "beta": 1} for shape in (0, -1, nan, inf, 1e-308, 0.009, 2e12)),
        {"alpha": 1},
        {"alpha": 1, "beta": 1, "learned": True},
    ],
    "update_horizon": [0, -1, nan, 30 * 86_400 + 1],
    "attribution_window": [0, 0.99, inf, 30 * 86_400 + 1],
    "silence": [7],
    "half_life": [0, nan, inf],
    "max_arm_share": [0, 1.01, nan],
    "exploration_ratio": [-0.01, 1.01, nan],
    "graduate_after": [0, 2**64 - 1],
    "max_arm_age": [0, inf],
    "forget_after": [-1, nan],
    "protected_slots": [2**32 - 1],
    "max_explored": [limits.TOP + 1],
}


def features(**columns):
    return {"features": [{"name": name, "values": values} for name, values in columns.items()]}


def hashed(names, count=10):
    return {"bandit": "new", "buckets": {"hashed": {"features": names, "count": count}}}


def segments(names, other=""):
    return {"bandit": "new", "buckets": {"segments": {"names": names, "other": other}}}


def on_hashed(contexts):
    return {"bandit": "hashed", "contexts": contexts}


# (method, request, field, rows). The bandit is "feed" unless the request names another.
INVALID = [
    *(
        ("SelectBatch", {"contexts": TWO, "candidates": lists}, field, rows)
        for lists, field, rows in [
            ({"names": ["a"], "indexes": [0, 1]}, "candidates.indexes", []),
            ({"names": ["?", "a"], "indexes": [1, 1, 0], "lengths": [2, 1]}, "candidates", [1]),
        ]
    ),
    (
        "RerankBatch",
        SCORED
        | {"items": {"names": list("xyzx"), "indexes": [0, 1, 2, 0, 1, 3], "lengths": [3, 3]}},
        "items",
        [1],
    ),
    *(("CreateBandit", {"bandit": name}, "bandit", []) for name in ("", "../x", "a\n", "a" * 129)),
    ("GetBandit", {"bandit": "é" * 100_000}, "bandit", []),
    ("DeleteBandit", {"bandit": "*"}, "bandit", []),
    ("CreateBandit", {"bandit": "new", "arms": ["a", "", LONG]}, "arms", [1, 2]),
    ("CreateBandit", {"arms": ["fine", ""]}, "arms", [1]),
    ("CreateBandit", segments(["x", ""]), "segments", [1]),
    ("CreateBandit", segments([], "rest"), "other", []),
    ("CreateBandit", segments(["x"], LONG), "other", [0]),
    ("CreateBandit", hashed([]), "features", []),
    ("CreateBandit", hashed(["x", "x"]), "features", []),
    ("CreateBandit", hashed(["x", ""]), "features", [1]),
    ("CreateBandit", hashed(["x"], 0), "count", []),
    ("ConfigureBandit", {"fields": ["half_lfie"]}, "fields", []),
    ("Select", {"segment": LONG}, "segments", [0]),
    ("Select", {"features": {"x": "1"}}, "contexts", []),
    ("Select", {"bandit": "hashed", "segment": "x"}, "contexts", []),
    ("Select", {"bandit": "hashed", "features": {"typo": "1"}}, "features", [0]),
    ("Select", {"candidates": {"names": ["nope"]}}, "candidates", []),
    ("Select", {"request_id": "r" * 65}, "request_id", []),
    ("SelectBatch", {"contexts": {"segments": ["x", "", LONG]}}, "segments", [2]),
    ("SelectBatch", {"bandit": "declared", "contexts": TWO}, "segments", [1]),
    ("SelectBatch", {"contexts": TWO | {"rows": 3}}, "contexts", []),
    ("SelectBatch", {"contexts": TWO | {"hash_buckets": [1, 2]}}, "contexts", []),
    ("SelectBatch", on_hashed({"hash_buckets": [1]}), "contexts", []),
    ("SelectBatch", on_hashed(features(x=["1", "2"], y=["1"])), "features.y", []),
    ("SelectBatch", on_hashed(features(x=[], y=["1"])), "features.y", []),
    ("SelectBatch", on_hashed({"features": [{"name": "x", "values": ["1"]}] * 2}), "features", []),
    ("SelectBatch", {"contexts": TWO, "units": ["ann"]}, "units", []),
    ("SelectBatch", {"contexts": TWO, "top": 0}, "top", []),
    *(
        ("SelectBatch", {"contexts": TWO, field: {"names": ["a"], "lengths": lengths}}, at, [])
        for field, at in [("candidates", "candidates.lengths"), ("exclude", "exclude.lengths")]
        for lengths in ([1], [1, 1], [2**32 - 1, 2])
    ),
    (
        "SelectBatch",
        {"contexts": TWO, "candidates": {"names": ["a", "a", "?", "!"], "lengths": [1, 3]}},
        "candidates",
        [1],
    ),
    ("RerankBatch", LISTS, "slot", []),
    ("RerankBatch", SCORED | {"slot": 5}, "slot", []),
    ("RerankBatch", LISTS | {"scores": [1] * 6}, "slot", []),
    ("RerankBatch", LISTS | {"slot": 0}, "slot", []),
    ("RerankBatch", LISTS | {"slot": 4}, "slot", []),
    ("RerankBatch", SCORED | {"scores": [1] * 5}, "scores", []),
    ("RerankBatch", SCORED | {"scores": [1, 1, nan, 1, 1, -inf]}, "scores", [1]),
    *(("RerankBatch", SCORED | {"weight": weight}, "weight", []) for weight in (-1, nan, inf)),
    ("RerankBatch", SCORED | {"items": {"names": list("vwvxyx"), "lengths": [2, 4]}}, "items", [1]),
    (
        "RerankBatch",
        SCORED | {"items": {"names": list("uvwxyz"), "lengths": [6]}},
        "items.lengths",
        [],
    ),
    ("Withdraw", {"withdrawals": [{"request_id": "r" * 65}]}, "request_id", []),
    ("Withdraw", {"withdrawals": [{"request_id": "r"}, {}]}, "request_id", [1]),
    ("Withdraw", {"withdrawals": [{"request_id": "r", "rows": [0, 2**32 - 1]}]}, "rows", [0]),
    ("FindBuckets", on_hashed(features(typo=["", "1"])), "features", [1]),
    *(("Update", {"id": "p", "reward": bad}, "rewards", [0]) for bad in (nan, 5, -0.1, inf)),
    ("UpdateBatch", UPDATE | {"rewards": [1]}, "rewards", []),
    ("UpdateBatch", UPDATE | {"rewards": [1, nan]}, "rewards", [1]),
    ("UpdateBatch", UPDATE | {"occurred_at": [1]}, "occurred_at", []),
    *(
        ("UpdateBatch", UPDATE | {"occurred_at": [0, time]}, "occurred_at", [1])
        for time in (nan, -1, 1.8e12)
    ),
    ("Record", RECORD | {"key": ""}, "key", []),
    ("Record", RECORD | {"key": "k" * 513}, "key", []),
    ("Record", RECORD | {"arms": ["a"]}, "arms", []),
    ("Record", RECORD | {"arms": ["a", "nope"]}, "arms", [1]),
    ("Record", RECORD | {"trials": [2]}, "trials", []),
    *(("Record", RECORD | {"trials": [2, n]}, "trials", [1]) for n in (-1, 1.5, nan, 2e12)),
    *(("Record", RECORD | {"successes": [1, n]}, "successes", [1]) for n in (-1, 2.1, nan)),
    ("Record", RECORD | on_hashed({"hash_buckets": [9, 10]}), "hash_buckets", [1]),
    ("Record", RECORD | {"contexts": {"hash_buckets": [0, 1]}}, "contexts", []),
    (  # The bandit has dropped y.
        "SelectBatch",
        {"bandit": "rich", "contexts": features(x=["1"], y=["1", "2"])},
        "features.y",
        [],
    ),
    (
        "SelectBatch",
        on_hashed({"features": [{"name": "n" * 100_000, "numbers": [1]}]}),
        "features." + "n" * 291,
        [],
    ),
    ("AddArms", {"names": ["fine", LONG]}, "arms", [1]),
    ("AddArms", {"names": ["fine"], "prior": {"alpha": 0, "beta": 1}}, "prior", []),
    ("AddArms", {"names": ["fine"], "prior": {"learned": True}}, "prior", []),
    ("SetArmState", {"names": ["a", "nope"], "state": wire.ARM_STATE_PAUSED}, "names", [1]),
    *(("SetArmState", {"names": ["a"], "state": state}, "state", []) for state in (0, 3, 9)),
    ("ForgetSegments", {"bandit": "hashed", "names": ["x"]}, "names", []),
    ("ListArms", {"page_token": "00000000-1-0"}, "page_token", []),
    ("ListGraduates", {"cursor": "\n" * 100_000}, "cursor", []),
    ("ListPosteriors", {"page_token": "next"}, "page_token", []),
    ("ListPosteriors", {"context": {}}, "context", []),
]

# (limit, its lowered value, method, request, field, rows that would fit)
OVER_A_LIMIT = [
    ("ROWS", 65_536, "SelectBatch", {"contexts": {"rows": 2**32 - 1}}, "contexts", 65_536),
    ("ROWS", 1, "UpdateBatch", UPDATE, "ids", 1),
    ("ROWS", 1, "Record", RECORD, "arms", 1),
    ("ROWS", 1, "FindBuckets", {"contexts": TWO}, "contexts", 1),
    ("ROWS", 1, "Withdraw", {"withdrawals": [{"request_id": "r"}] * 2}, "withdrawals", 1),
    ("DECISIONS", 5, "SelectBatch", {"contexts": TWO, "top": 3}, "contexts", 1),
    ("DRAWS", 7, "SelectBatch", {"contexts": {"rows": 10}}, "contexts", 3),
    ("LISTED_NAMES", 5, "RerankBatch", SCORED, "items", 1),
    ("LISTED_NAMES", 5, "SelectBatch", {"exclude": {"names": list("uvwxyz")}}, "exclude", 0),
    ("LISTED_NAMES", 1, "ForgetArms", {"names": ["a", "b"]}, "names", 0),
    (
        "LISTED_NAMES",
        5,
        "RerankBatch",
        {"contexts": TWO, "items": {"names": list("xyz")}, "slot": 5},
        "items",
        1,
    ),
    (
        "LISTED_NAMES",
        5,
        "Withdraw",
        {"withdrawals": [{"request_id": "r", "rows": [0, 1]}] * 3},
        "rows",
        0,
    ),
    ("TOP", 1000, "SelectBatch", {"contexts": TWO, "top": 1001}, "top", 0),
    ("ARMS", 4, "AddArms", {"names": ["a", "c", "d"]}, "arms", 0),
    ("ARMS", 1, "CreateBandit", {"bandit": "new", "arms": ["a", "b"]}, "arms", 0),
    ("SEGMENTS", 2, "Record", RECORD, "segments", 0),
    ("HASH_BUCKETS", 2**31 - 1, "CreateBandit", hashed(["x"], 2**31), "count", 0),
    ("HASHED_FEATURES", 1, "CreateBandit", hashed(["x", "y"]), "features", 0),
    ("FEATURES", 1, "SelectBatch", on_hashed(features(x=["1"], y=["1"], z=["1"])), "features", 0),
    ("CELLS", 2, "Record", RECORD, "arms", 0),
    ("CELLS", 2, "Record", RECORD | {"validate_only": True}, "arms", 0),
    (
        "REVISIONS",
        1,
        "ConfigureBandit",
        {"fields": ["half_life"], "settings": {"half_life": 1}},
        "settings",
        0,
    ),
    ("BANDITS", 3, "CreateBandit", {"bandit": "new"}, "bandit", 0),
]


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    """One server for all the refusals, since none of them may change it."""
    with LocalServer(tmp_path_factory.mktemp("data")) as server, Client(server.address) as client:
        feed = client.create_bandit("feed", ["a", "b", "retired"], attribution_window=60)
        feed.retire_arms(["retired"])
        feed.record(["old"], ["a"], 1, 1, key="used")
        client.create_bandit("hashed", ["a"], Hashed(["x", "y"], 10))
        client.create_bandit("declared", ["a"], Segments(["new"]))
        client.create_bandit("rich", ["a"], Features(["x", "y"])).configure(buckets=Features(["x"]))
        yield server


def refusal(server, method, request, code):
    def stored():
        registry = server.running.registry
        return {name: server.state(name).now.sequence for name in registry.names()}

    before = stored()
    if method == "CreateBandit" and "bandit" not in request:
        request = request | {"settings": {"attribution_window": 60}}
    with pytest.raises(grpc.RpcError) as raised:
        call(server, method, **{"bandit": "feed"} | request)
    error = raised.value
    assert error.code() == code, error.details()
    detail = wire.ErrorDetail.FromString(dict(error.trailing_metadata())[DETAIL_KEY])
    place = f"{detail.field}[{detail.rows[0]}]" if detail.rows else detail.field
    assert error.details().startswith(f"{place}: ")
    assert stored() == before
    return detail


def short(value):
    return value if isinstance(value, str) else ""


@pytest.mark.parametrize(("method", "request_", "field", "rows"), INVALID, ids=short)
def test_a_malformed_request_is_refused_by_field_and_row(shared, method, request_, field, rows):
    detail = refusal(shared, method, request_, Code.INVALID_ARGUMENT)
    assert (detail.field, detail.rows, detail.limit_exceeded) == (field, rows, False)


@pytest.mark.parametrize("name", BAD_SETTINGS)
def test_a_setting_out_of_range_is_refused_and_the_old_ones_stand(shared, name):
    for value in BAD_SETTINGS[name]:
        settings = {"max_explored": 2, name: value}
        create = "CreateBandit", {"bandit": "new", "settings": settings}
        configure = "ConfigureBandit", {"fields": list(settings), "settings": settings}
        for method, request in (create, configure):
            assert refusal(shared, method, request, Code.INVALID_ARGUMENT).field == name


@pytest.mark.parametrize(
    ("method", "request_", "code", "field"),
    [
        ("Select", {"bandit": "missing"}, Code.NOT_FOUND, "bandit"),
        ("DeleteBandit", {"bandit": "missing"}, Code.NOT_FOUND, "bandit"),
        ("CreateBandit", {"bandit": "feed"}, Code.ALREADY_EXISTS, "attribution_window"),
        ("CreateBandit", {"bandit": "hashed"}, Code.ALREADY_EXISTS, "buckets"),
        ("SetArmState", {"names": ["retired"], "state": 1}, Code.FAILED_PRECONDITION, "names"),
        ("Record", RECORD | {"key": "used"}, Code.ABORTED, "key"),
        (
            "ConfigureBandit",
            {"fields": ["attribution_window"], "expected": {"attribution_window": 5}},
            Code.ABORTED,
            "attribution_window",
        ),
    ],
    ids=short,
)
def test_a_request_that_contradicts_the_server_has_its_own_status(
    shared, method, request_, code, field
):
    assert refusal(shared, method, request_, code).field == field


@pytest.mark.parametrize(
    ("limit", "value", "method", "request_", "field", "fitting"), OVER_A_LIMIT, ids=short
)
def test_a_request_over_a_limit_is_told_what_would_fit(
    shared, monkeypatch, limit, value, method, request_, field, fitting
):
    monkeypatch.setattr(limits, limit, value)
    detail = refusal(shared, method, request_, Code.RESOURCE_EXHAUSTED)
    assert (detail.field, detail.limit_exceeded, detail.fitting_rows) == (field, True, fitting)


def test_a_refusal_lists_no_more_rows_than_fit_in_a_header(shared):
    request = {"ids": [""] * 60_000, "rewards": [0] * 50_000 + [5] * 10_000}
    detail = refusal(shared, "UpdateBatch", request, Code.INVALID_ARGUMENT)
    assert detail.rows == list(range(50_000, 51_000))


def test_a_message_over_the_size_limit_is_refused(shared):
    with pytest.raises(grpc.RpcError) as raised:
        call(shared, "Select", bandit="feed", unit="u" * limits.MESSAGE_BYTES)
    assert raised.value.code() == Code.RESOURCE_EXHAUSTED


def test_bytes_that_are_no_request_are_refused(shared):
    with grpc.insecure_channel(shared.address) as channel, pytest.raises(grpc.RpcError) as raised:
        channel.unary_unary("/betabucket.v1.BanditService/Select")(b"\x0a\x01\xff", timeout=30)
    assert raised.value.code() == Code.INVALID_ARGUMENT


@pytest.mark.parametrize("method", ["SelectBatch", "UpdateBatch", "FindBuckets", "Withdraw"])
@pytest.mark.parametrize("bandit", ["feed", "hashed"])
def test_a_batch_of_no_rows_is_no_error(shared, method, bandit):
    assert call(shared, method, bandit=bandit).ByteSize() <= 2


def test_names_may_be_any_text_up_to_the_limit(server, client):
    names = ["é" * 128, "a\0", " ", "💥\n"]
    client.create_bandit("f" * 128, names).record(names, names, 1, 1)
    server.live("f" * 128).save_snapshot()
    server.restart()
    assert [row[:2] for row in client.bandit("f" * 128).posteriors()] == [(n, n) for n in names]
