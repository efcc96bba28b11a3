"""Requests and decision ids that no client would send."""

import math
import random
import string
from collections import Counter

import grpc
from google.protobuf.message_factory import GetMessageClass

from betabucket import Client, Features, Hashed, Segments, UpdateStatus
from betabucket.v1 import bandit_service_pb2 as api
from tests.faults.processes import Victim
from tests.faults.workload import ARMS, PATIENCE, cells

SERVICE = api.DESCRIPTOR.services_by_name["BanditService"]
WEIGHTS = [0.1 if each.name == "DeleteBandit" else 1 for each in SERVICE.methods]
TARGETS = {
    "open": {"attribution_window": 3600, "max_arm_share": 0.5},
    "declared": {"buckets": Segments(["a", "b"], other="c"), "exploration_ratio": 0.5},
    "hashed": {"buckets": Hashed(["a", "b"], 8), "graduate_after": 500, "half_life": 60},
    "featured": {"buckets": Features(["a", "b"], numbers=["c"]), "half_life": 60},
}
ODD_TEXTS = ["", " ", "\0", "é" * 128, "x" * 257, "{a}", "%s\n", "\x1f", "😀", "0-0-0", "a" * 9000]
ODD_FLOATS = [math.nan, math.inf, -math.inf, -1, -0.0, 5e-324, 1e-9, 1e12, 1e308, 2**53, 1.8e9]
ODD_WHOLES = [0, 1000, 1001, 65_536, 65_537, 2**24, 2**31 - 1, 2**31, 2**32 - 1]
FAILURES = {"INTERNAL", "UNKNOWN", "DEADLINE_EXCEEDED", "UNAVAILABLE", "DATA_LOSS"}
ROUND = 200


def fuzz_requests(folder, seed, requests):
    rng, codes = random.Random(seed), Counter()
    with (
        Victim(folder) as server,
        Client(server.address, timeout=PATIENCE) as client,
        grpc.insecure_channel(server.address, [("grpc.max_receive_message_length", -1)]) as channel,
    ):
        bystander = client.create_bandit("bystander", ARMS)
        bystander.update_batch(bystander.select_batch(["x"] * 50).ids, 1)
        untouched = cells(bystander)
        for number in range(requests):
            if number % ROUND == 0:
                _check_counts(client)
                ids = _renew_targets(client)
            (method,) = rng.choices(SERVICE.methods, WEIGHTS)
            request = GetMessageClass(method.input_type)()
            _Filler(rng, ids).fill(request)
            payload = request.SerializeToString()
            payload = mutated(payload, rng) if rng.random() < 0.2 else payload
            code = _send(channel, method, payload)
            assert code not in FAILURES, (code, method.name, payload[:2000])
            codes[code] += 1
            if (method.name, code) == ("DeleteBandit", "OK"):
                ids += _create_targets(client)
        before = _check_counts(client)
        server.restart()
        assert _check_counts(client) == before
        assert cells(bystander) == untouched
    return {"requests": requests} | dict(codes.most_common())


def _send(channel, method, payload):
    try:
        channel.unary_unary(f"/{SERVICE.full_name}/{method.name}")(payload, PATIENCE)
    except grpc.RpcError as error:
        return error.code().name
    return "OK"


def _renew_targets(client):
    for name in set(client.list_bandits()) - {"bystander"}:
        client.delete_bandit(name)
    return _create_targets(client)


def _create_targets(client):
    """Create those that are missing, and return some ids of theirs."""
    missing = sorted(TARGETS.keys() - set(client.list_bandits()))
    bandits = [client.create_bandit(name, ARMS, **TARGETS[name]) for name in missing]
    return [bandit.select().id for bandit in bandits for _ in range(5)]


def _check_counts(client):
    """Return each bandit's decisions and records, which time alone does not change."""
    totals = {}
    for name in client.list_bandits():
        bandit = client.bandit(name)
        rows = bandit.posteriors()
        assert ((rows.successes >= 0) & (rows.successes <= rows.trials)).all(), name
        for shapes in (rows.alphas, rows.betas):
            assert ((shapes > 0) & (shapes < math.inf)).all(), name
        if bandit.info().settings.forget_after is None:
            totals[name] = int(rows.trials.sum() + rows.pending.sum())
    return totals


class _Filler:
    """Makes most of a request sound, so that its odd parts reach the code behind the checks."""

    def __init__(self, rng, ids):
        self._rng, self._ids = rng, ids
        self._rows = rng.choice([1, 1, 2, 3, 7])
        self._oddness = rng.choice([0, 0.05, 0.3])

    def fill(self, message):
        for field in message.DESCRIPTOR.fields:
            needed = field.name in ("bandit", "contexts", "key", "ids", "rewards", "names")
            needed |= message.DESCRIPTOR.name == "RecordRequest" and field.name != "validate_only"
            if self._rng.random() < (0.97 if needed else 0.3):
                self._set(message, field)

    def _set(self, message, field):
        value = getattr(message, field.name)
        length = self._rng.randrange(9) if self._is_odd() else self._rows
        if field.message_type and field.message_type.GetOptions().map_entry:
            key, held = field.message_type.fields
            value.update({self._scalar(key, "name"): self._scalar(held) for _ in range(length)})
        elif hasattr(value, "add"):
            for _ in range(length):
                self.fill(value.add())
        elif field.message_type:
            value.SetInParent()
            self.fill(value)
        elif hasattr(value, "extend"):
            value.extend(self._scalar(field) for _ in range(length))
        else:
            setattr(message, field.name, self._scalar(field))

    def _is_odd(self):
        return self._rng.random() < self._oddness

    def _scalar(self, field, name=None):
        sound = {
            "bandit": [*TARGETS],
            "id": self._ids,
            "ids": self._ids,
            "rows": [self._rows],
            "fields": [each.name for each in api.CreateBanditRequest().settings.DESCRIPTOR.fields],
            "key": [str(self._rng.random())],
        }
        match field.type:
            case field.TYPE_BOOL:
                usual = odd = [False, False, True]
            case field.TYPE_DOUBLE:
                usual, odd = [0, 0.5, 1, 1, 1, 5], ODD_FLOATS
            case field.TYPE_STRING:
                usual, odd = [*ARMS, "new"], ODD_TEXTS
            case field.TYPE_ENUM:
                usual, odd = [1, 2, 4], [-1, 0, 3, 99]
            case field.TYPE_INT32:
                usual, odd = [1, 1, 2, 5], [-(2**31), -1, 0, 2**31 - 1]
            case _:
                usual, odd = [1, 1, 2, 5], ODD_WHOLES
        return self._rng.choice(odd if self._is_odd() else sound.get(name or field.name, usual))


def mutated(data, rng):
    """Change, drop, insert or cut off some bytes."""
    at, noise = rng.randrange(len(data) or 1), rng.randbytes(rng.choice([1, 1, 2, 16]))
    head, tail = data[:at], data[at:]
    return rng.choice(
        [head + noise + tail[len(noise) :]] * 3 + [head + tail[1:], head + noise + tail, head]
    )


def fuzz_ids(folder, seed, forgeries):
    rng, alphabet = random.Random(seed), string.ascii_letters + string.digits + "-_+/= \0é"
    with Victim(folder) as server, Client(server.address, timeout=PATIENCE) as client:
        foreign = client.create_bandit("feed", ARMS).select_batch(["x"] * 100).ids
        client.delete_bandit("feed")
        foreign += client.create_bandit("other", ARMS).select_batch(["x"] * 100).ids
        feed = client.create_bandit("feed", ARMS)
        real = feed.select_batch(["x", "y"] * 500).ids

        def forged():
            id, other, at = rng.choice(real), rng.choice(real), rng.randrange(40)
            return rng.choice(
                [
                    id[:at] + rng.choice(alphabet) + id[at + 1 :],
                    id[:at] + other[at:],
                    id.swapcase(),
                    mutated(id.encode(), rng).decode("latin-1"),
                    "".join(rng.choices(alphabet[:64], k=40)),
                    rng.choice(foreign),
                ]
            )

        issued, sent = set(real), 0
        while sent < forgeries:
            ids = [id for id in (forged() for _ in range(5000)) if id not in issued]
            assert feed.update_batch(ids, 1).counts == {UpdateStatus.UNKNOWN: len(ids)}
            sent += len(ids)
        assert cells(feed) == {}
        assert feed.update_batch(real, 1).counts == {UpdateStatus.APPLIED: len(real)}
    return {"forged ids": sent}
