"""Makes requests for any method from its descriptor: mostly sound, so that the odd parts of one
reach the code behind the checks."""

import math
import time
from collections import defaultdict, deque

from google.protobuf.message_factory import GetMessageClass

from betabucket import Features, Hashed, Prior, Segments
from betabucket.v1.types_pb2 import Settings
from tests.faults.workload import ARMS

FEATURES = Features(["a", "b"], numbers=["c"])
TARGETS = {
    "open": {"attribution_window": 3600, "max_arm_share": 0.5, "prior": Prior.learned()},
    "declared": {"buckets": Segments(["a", "b"], other="c"), "exploration_ratio": 0.5},
    "hashed": {"buckets": Hashed(["a", "b"], 8), "graduate_after": 500, "half_life": 60},
    "featured": {"buckets": FEATURES, "half_life": 60},
    "valued": {"goal": "value", "position_weights": [1, 0.5], "sticky_for": 60},
    "combined": {"buckets": FEATURES, "goal": "value", "sticky_for": 1, "attribution_window": 1},
}
ODD_TEXTS = ["", " ", "\0", "{a}", "%s\n", "\x1f", "😀", "0-0-0"]
ODD_TEXTS += ["é" * 128, "x" * 257, "a" * 20_000]
ODD_FLOATS = [math.nan, math.inf, -math.inf, -1, -0.0, 5e-324, 1e-9, 1e12, 1e308, 2**53, 1.8e9]
ODD_FLOATS += [0.01, 1e15, 3e38]
ODD_WHOLES = [0, 1000, 1001, 65_536, 65_537, 2**24, 2**31 - 1, 2**31, 2**32 - 1]

# Fields without which a request is refused at once, and those that as a rule have it refused.
_NEEDED = {"bandit", "contexts", "key", "id", "ids", "rewards", "names", "name", "arms", "items"}
_NEEDED |= {"trials", "successes", "record", "max_age", "old", "new", "state", "fields"}
_NEEDED |= {"occurred_at", "withdrawals", "request_id", "alpha", "beta"}
_RARE = {"validate_only", "page_token", "cursor", "learned", "valued", "value_squares"}
_ROWS = [1, 1, 2, 3, 5] * 5 + [70]


class Requests:
    """It remembers what replies gave, such as ids, for later requests to name."""

    def __init__(self, rng):
        self._rng = rng
        self._heard = defaultdict(lambda: deque([""], maxlen=30))  # by bandit and field
        self._last_record = None

    def make(self, method):
        rng, request = self._rng, GetMessageClass(method.input_type)()
        self._bandit, self._rows = rng.choice(list(TARGETS)), rng.choice(_ROWS)
        if method.name == "CreateBandit" or rng.random() < 0.05:
            self._bandit = "made"  # with whatever settings a request has given it
        self._oddness = rng.choice([0, 0.02, 0.05, 0.3])
        if method.name == "UndoRecord" and self._last_record and not self._is_odd():
            request.record.CopyFrom(self._last_record)
            request.record.arms[:] = rng.sample(request.record.arms[:], len(request.record.arms))
        else:
            self._fill(request)
        return request

    def hear(self, request, reply):
        if getattr(request, "keep_key", False):
            self._last_record = request
        decided, bandit = getattr(reply, "decisions", reply), getattr(request, "bandit", "")
        for field in ("ids", "page_ids"):
            self._heard[bandit, "id"].extend(getattr(decided, field, ()))
        for field in ("id", "next_page_token", "cursor"):
            if text := getattr(reply, field, ""):
                self._heard[bandit, field.removeprefix("next_")].append(text)

    def _is_odd(self):
        return self._rng.random() < self._oddness

    def _fill(self, message):
        for field in message.DESCRIPTOR.fields:
            if self._rng.random() < self._chance(message, field.name) or self._is_odd():
                self._set(message, field)

    def _chance(self, message, name):
        buckets = TARGETS.get(self._bandit, {}).get("buckets", Segments())
        match message.DESCRIPTOR.name, name:
            case "Contexts" | "SelectRequest", "segment" | "segments":
                return 0.9 * isinstance(buckets, Segments)
            case "Contexts" | "SelectRequest", "features":
                return 0.9 * (not isinstance(buckets, Segments))
            case "SelectRequest", "numbers":
                return 0.7 * (buckets is FEATURES)
            case "FeatureColumn", "values" | "numbers":
                return (message.name == "c") == (name == "numbers")
            case "RerankBatchRequest", "scores" | "weight":
                return not message.HasField("slot")
            case "CreateBanditRequest" | "ConfigureBanditRequest", _ if name != "bandit":
                return 0.3
            case "Contexts", "hash_buckets":
                return 0.05 * isinstance(buckets, Hashed)
            case "SelectRequest", "request_id":  # HTTP merges only those that have none.
                return 0.3
        return 0.97 if name in _NEEDED else 0.05 if name in _RARE else 0.3

    def _set(self, message, field):
        value = getattr(message, field.name)
        length = self._rng.randrange(9) if self._is_odd() else self._rows
        if field.message_type and field.message_type.GetOptions().map_entry:
            held = field.message_type.fields_by_name["value"]
            names = "c" if field.name == "numbers" else "ab"
            value.update({self._name(name): self._scalar(held) for name in names})
        elif field.name == "features" and hasattr(value, "add"):
            for name in "abc"[: self._rng.randint(1, 3)]:
                self._fill_column(value.add(name=self._name(name)))
        elif hasattr(value, "add"):
            for _ in range(length):
                self._fill(value.add())
        elif field.message_type:
            value.SetInParent()
            self._fill(value)
        elif hasattr(value, "extend"):
            value.extend(self._scalar(field, row) for row in range(length))
        else:
            setattr(message, field.name, self._scalar(field))

    def _fill_column(self, column):
        for field in column.DESCRIPTOR.fields[1:]:
            if self._chance(column, field.name) or self._is_odd():
                self._set(column, field)

    def _name(self, sound):
        return self._rng.choice(ODD_TEXTS) if self._is_odd() else sound

    def _scalar(self, field, row=0):
        match field.type:
            case field.TYPE_BOOL:
                usual = odd = [False, True, True]
            case field.TYPE_DOUBLE:
                usual, odd = [0, 0.5, 1, 1, 1, 1, 1, 1], ODD_FLOATS
            case field.TYPE_STRING:
                usual, odd = [*ARMS * 3, "new"], ODD_TEXTS
            case field.TYPE_ENUM:
                usual, odd = [1, 2, 4], [-1, 0, 3, 99]
            case field.TYPE_INT32:
                usual, odd = [0, 1, 1, 2], [-(2**31), -1, 5, 2**31 - 1]
            case _:
                usual, odd = [1, 1, 2, 5], ODD_WHOLES
        return self._rng.choice(odd if self._is_odd() else self._sound(field.name, row) or usual)

    def _sound(self, name, row):
        """The values that suit a field of this name, where not all of its type do."""
        match name:
            case "bandit":
                return [self._bandit]
            case "id" | "ids" | "page_token" | "cursor":
                return self._heard[self._bandit, name.removesuffix("s")]
            case "key" | "new":
                return [str(self._rng.random())]
            case "occurred_at" | "since" | "until":
                return [time.time() - ago for ago in (0, 0, 5, 4000)]
            case "fields":
                return [each.name for each in Settings.DESCRIPTOR.fields]
            case "rows":
                return [self._rows]
            case "lengths":
                return [1]
            case "indexes":
                return [row]
            case "trials":
                return [1, 1, 40]
            case "slot":
                return [4, 5]
        return None


def mutated(data, rng):
    """Change, drop, insert or cut off some bytes."""
    at, noise = rng.randrange(len(data) or 1), rng.randbytes(rng.choice([1, 1, 2, 16]))
    head, tail = data[:at], data[at:]
    return rng.choice(
        [head + noise + tail[len(noise) :]] * 3 + [head + tail[1:], head + noise + tail, head]
    )
