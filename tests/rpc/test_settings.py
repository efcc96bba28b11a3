"""A setting's declaration, the proto and the stored form agree."""

import msgspec
import pytest
from msgspec import structs

import betabucket
from betabucket.settings import enum_words, read_info
from betabucket.v1 import types_pb2 as wire
from betabucket_server.analysis import analyze
from betabucket_server.model.settings import DECLARED, Prior, Settings
from betabucket_server.rpc.messages.settings import read_settings, settings_message

FIELDS = wire.Settings.DESCRIPTOR.fields_by_name
WIRE_TYPES = {
    "prior": ["MESSAGE"],
    "weights": ["MESSAGE"],
    "duration": ["DOUBLE"],
    "number": ["DOUBLE"],
    "whole": ["UINT32", "UINT64"],
    "flag": ["BOOL"],
    "text": ["STRING"],
    "choice": ["ENUM"],
}
# What version 1 of the stored format holds for a bandit with no settings given.
RELEASED = {
    "prior": {"alpha": 1.0, "beta": 1.0, "learned": False},
    "update_horizon": 259_200.0,
    "attribution_window": None,
    "silence": "failure",
    "half_life": None,
    "max_arm_share": 1.0,
    "exploration_ratio": 1.0,
    "graduate_after": None,
    "max_arm_age": None,
    "forget_after": None,
    "protected_slots": 4,
    "max_explored": 1,
}


def redeclare(monkeypatch, name, **changes):
    monkeypatch.setitem(DECLARED, name, structs.replace(DECLARED[name], **changes))


def other_values(name):
    setting = DECLARED[name]
    if setting.range:
        return [int(end) if setting.kind == "whole" else end for end in setting.range]
    by_kind = {"prior": [Prior(2, 3), Prior(learned=True)], "flag": [False, True], "text": ["é"]}
    by_kind["weights"] = ["learned", "equal", (10.0, 0.001)]
    return setting.choices or by_kind[setting.kind]


def test_the_proto_has_the_declared_settings_and_no_others():
    assert set(FIELDS) == set(DECLARED)


@pytest.mark.parametrize("name", DECLARED)
def test_a_setting_has_the_same_type_in_the_proto(name):
    setting, field = DECLARED[name], FIELDS[name]
    assert field.type in [getattr(field, f"TYPE_{kind}") for kind in WIRE_TYPES[setting.kind]]
    assert field.has_presence  # or zero could not be told from the default
    assert bool(setting.range) == (setting.kind in ("duration", "number", "whole"))
    if setting.kind == "choice":
        assert set(enum_words(field.enum_type).values()) == set(setting.choices)


@pytest.mark.parametrize("name", DECLARED)
def test_a_setting_crosses_the_wire_at_both_ends_of_its_range(name):
    for value in other_values(name):
        settings = Settings(**{name: value})
        settings.check()
        message = settings_message(settings)
        assert read_settings(message) == settings
        if name != "prior":
            assert read_info(wire.Bandit(settings=message)).settings == betabucket.Settings(
                **{name: value}
            )


def test_released_settings_keep_their_stored_names_and_defaults():
    stored = msgspec.msgpack.decode(msgspec.msgpack.encode(Settings()))
    assert {name: stored[name] for name in stored if DECLARED[name].since == 1} == RELEASED
    assert msgspec.msgpack.decode(msgspec.msgpack.encode(RELEASED), type=Settings) == Settings()


def test_the_format_version_is_that_of_the_newest_setting_in_use(monkeypatch):
    redeclare(monkeypatch, "half_life", since=2)
    redeclare(monkeypatch, "max_explored", since=3)
    assert Settings().format_version == 1
    assert Settings(max_arm_share=0.5, max_explored=1).format_version == 1
    assert Settings(half_life=60).format_version == 2
    assert Settings(half_life=60, max_explored=2).format_version == 3


def test_a_setting_that_may_not_change_is_given_only_at_creation(client, monkeypatch):
    redeclare(monkeypatch, "half_life", changeable=False)
    feed = client.create_bandit("feed", half_life=60)
    with pytest.raises(betabucket.InvalidRequestError, match="half_life: it is fixed"):
        feed.configure(half_life=61, max_explored=2)
    assert feed.info().settings == betabucket.Settings(half_life=60)
    assert feed.configure(half_life=60, max_explored=2).settings.max_explored == 2


def test_a_client_reads_the_settings_of_a_newer_server():
    message = wire.Settings(half_life=60, silence=99)
    message.MergeFromString(b"\xb8\x3e\x01")  # field 999, which is 1
    settings = read_info(wire.Bandit(settings=message)).settings
    assert settings == betabucket.Settings(half_life=60, silence="unknown")


def test_a_client_reads_a_bucket_status_of_a_newer_server_as_learning(client, monkeypatch):
    monkeypatch.setattr(analyze.api, "BUCKET_STATUS_STARVED", 99)
    feed = client.create_bandit("feed", ["a", "b"], betabucket.Segments(["new"]))
    assert feed.analysis().buckets[0].status is betabucket.BucketStatus.LEARNING
