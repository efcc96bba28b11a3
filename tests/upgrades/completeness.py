"""Checks that a fixture has one of everything that its version of the format can store."""

import re
from collections.abc import Mapping
from contextlib import closing
from typing import get_args

from msgspec import NODEFAULT, Struct, structs

from betabucket_server.journal.stores import open_store
from betabucket_server.model.format import codec, events, snapshots
from betabucket_server.model.settings import Settings

PARTS_OF_VERSION_1 = {"core", "arms", "segments", "cells", "history", "ledger", "receipts"}
PARTS_OF_VERSION_1 |= {"withdrawals", "keys", "window", "contexts", "pooled"}
# These keep their defaults in a bandit that is small and young, and that no earlier release made.
OUT_OF_REACH = {
    *(f"SavedHistory.{name}" for name in ("halvings", "bucket_halvings", "followed")),
    *(f"SavedHistory.{name}" for name in ("whole_since", "earlier_width")),
    "SavedValues.halvings",
    "Core.next_sweep",
    *(f"Streak.{name}" for name in ("kind", "raised", "answered")),
}


def require_every_kind(location, version):
    parts, saved, entries = set(), [], []
    with closing(open_store(str(location))) as store:
        for journal in map(store.open, store.names()):
            position, stored = journal.load()
            parts |= {re.match("[a-z]+", name)[0] for name in stored}
            snapshot = snapshots.read(stored)
            saved += [snapshot.core, *map(snapshot.parts, snapshot.payloads)]
            entries += [codec.decode_event(each.payload) for each in journal.read(position)]
    kinds = {kind for kind in get_args(events.Event) if kind.since <= version}
    all_parts = {"core", *snapshots._FORMS} if version > 1 else PARTS_OF_VERSION_1
    assert not (odd := kinds ^ set(map(type, entries))), odd
    assert not (odd := all_parts ^ parts), odd
    if version > 1:
        forms = [each for each in vars(snapshots).values() if _is_form_of(snapshots, each)]
        unused = _optional_fields([*kinds, events.CommonValues]) - set(_fields_in_use(entries))
        unused |= _optional_fields([*forms, Settings]) - set(_fields_in_use(saved))
        assert unused == OUT_OF_REACH, sorted(unused ^ OUT_OF_REACH)


def _is_form_of(module, value):
    is_struct = isinstance(value, type) and issubclass(value, Struct)
    return is_struct and value.__module__ == module.__name__


def _defaults(form):
    made = {each.name: each.default_factory for each in structs.fields(form)}
    given = {each.name: each.default for each in structs.fields(form)}
    defaults = {name: given[name] if made[name] is NODEFAULT else made[name]() for name in given}
    return {name: default for name, default in defaults.items() if default is not NODEFAULT}


def _optional_fields(forms):
    return {f"{form.__name__}.{name}" for form in forms for name in _defaults(form)}


def _fields_in_use(stored):
    """Yield the optional fields, at any depth, that have other than their defaults."""
    if isinstance(stored, Struct):
        for name, default in _defaults(type(stored)).items():
            if repr(getattr(stored, name)) != repr(default):
                yield f"{type(stored).__name__}.{name}"
        stored = structs.astuple(stored)
    if isinstance(stored, Mapping):
        stored = list(stored.values())
    if isinstance(stored, list | tuple):
        for each in stored:
            yield from _fields_in_use(each)
