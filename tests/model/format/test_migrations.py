import lz4.block
import msgspec
import numpy as np
import pytest

from betabucket_server.journal.contract import FORMAT_VERSION
from betabucket_server.model.buckets import Hashed
from betabucket_server.model.errors import Unreadable
from betabucket_server.model.format import codec, events, migrations
from betabucket_server.model.format.snapshots import Definition
from betabucket_server.model.settings import Settings
from betabucket_server.model.state import saving

BUCKETS = Hashed(("f",), 8, seed=3)


def snapshot():
    definition = Definition(BUCKETS, Settings(), 0.0, np.ones(2, np.uint64), salt=1)
    return dict(saving.capture(saving.create(definition, ["a"], tag=1)).encoded())


def test_the_stores_and_the_model_read_the_same_versions():
    assert migrations.VERSION == FORMAT_VERSION


def test_a_core_of_version_1_gains_the_buckets_in_force():
    parts = snapshot()
    core = msgspec.msgpack.decode(lz4.block.decompress(parts["core"]))
    del core["now"]["buckets"]
    assert saving.load(parts | {"core": codec.encode(core, 1)}).buckets == BUCKETS


@pytest.mark.parametrize("version", range(1, migrations.VERSION + 1))
def test_an_event_reads_the_same_under_every_version(version):
    event = events.ArmsForgotten(1.5, ["a"])
    assert codec.decode_event(codec.encode(event, version)) == event


def test_the_decoder_of_version_1_fails_on_a_later_version():
    with pytest.raises(ValueError, match="size"):
        lz4.block.decompress(codec.encode(events.Tick(0), 2))


def test_a_snapshot_with_an_unknown_part_is_not_loaded_without_it():
    with pytest.raises(Unreadable, match="moods/0"):
        saving.load(snapshot() | {"moods/0": codec.encode({}, 1)})


def test_an_event_needs_the_version_of_the_fields_that_it_uses():
    numbers, counts = np.zeros(1, np.int64), np.ones(1)
    event = events.Recorded(0, "key", False, 0, numbers, numbers, counts, counts)
    assert migrations.version_of(event, BUCKETS) == 1
    event.occurred_at = counts
    assert migrations.version_of(event, BUCKETS) == 2


def test_a_state_keeps_the_version_that_a_fold_required():
    bandit = saving.load(snapshot())
    assert saving.capture(bandit).version == 1
    bandit.now.require_version(2)
    assert saving.load(dict(saving.capture(bandit).encoded())).format_version == 2
