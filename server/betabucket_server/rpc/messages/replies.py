"""Writes the service's results into replies."""

import math

import numpy as np
from msgspec import structs

from betabucket.v1 import bandit_service_pb2 as api
from betabucket.v1 import types_pb2 as wire
from betabucket_server.model.buckets import Buckets, Features, Hashed
from betabucket_server.model.state.values.sums import REWARDS, VALUE_SQUARES, VALUES
from betabucket_server.rpc.messages.packing import put_integers, put_texts
from betabucket_server.rpc.messages.settings import settings_message
from betabucket_server.service.columns import Contexts
from betabucket_server.service.deciding.batch import Served
from betabucket_server.service.live import Description
from betabucket_server.service.reading import ArmListing, CellListing


def bandit(described: Description) -> wire.Bandit:
    return wire.Bandit(
        name=described.name,
        buckets=_buckets(described.buckets),
        settings=settings_message(described.settings),
        version=described.version,
        created_at=described.created_at,
    )


def _buckets(buckets: Buckets) -> wire.Buckets:
    if isinstance(buckets, Hashed):
        return wire.Buckets(hashed=wire.Hashed(**structs.asdict(buckets)))
    if isinstance(buckets, Features):
        return wire.Buckets(features=wire.Features(**structs.asdict(buckets)))
    return wire.Buckets(segments=wire.Segments(**structs.asdict(buckets)))


def write_decisions(message: wire.Decisions, served: Served, asked: Contexts) -> None:
    selection, located, count = served.selection, served.located, served.selection.count
    arms, ids, over_cap = selection.arms(), selection.ids, selection.over_cap()
    void = served.void_ids()
    message.arms.extend(arms)
    put_texts(message, "ids", ids[:count])
    if selection.lengths is not None:
        put_integers(message, "lengths", selection.lengths)
        put_texts(message, "page_ids", ids[count:])
    for index in void.tolist():
        if index < count:
            message.ids[index] = ""
        else:
            message.page_ids[index - count] = ""
    if located.segments is None and located.codes is None:
        put_integers(message, "hash_buckets", located.numbers)
    elif located.segments is not None and located.segments is not asked.segments:
        message.segments.extend(located.segments)
    put_integers(message, "control_rows", selection.control_rows())
    put_integers(message, "over_cap", over_cap)
    if served.probabilities is not None:
        message.probabilities.extend(served.probabilities.tolist())


def arms(listing: ArmListing) -> list[wire.Arm]:
    fields = listing.records.dtype.names or ()
    rows = [dict(zip(fields, values, strict=True)) for values in listing.records.tolist()]
    return [
        wire.Arm(
            name=name,
            state=row["state"],
            features=features,
            prior=wire.Prior(alpha=row["alpha"], beta=row["beta"]) if row["alpha"] else None,
            exposures=row["exposures"],
            trials=row["trials"],
            successes=row["successes"],
            pending=round(row["pending"]),
            alpha=terms[0] + terms[1] + row["successes"],
            beta=terms[2] + terms[3] + failures,
            **{
                field: row[field]
                for field in fields
                if field.endswith("_at") and row[field] < math.inf
            },
        )
        for name, row, terms, failures, features in zip(
            listing.names,
            rows,
            listing.priors.tolist(),
            listing.failures.tolist(),
            listing.features,
            strict=True,
        )
    ]


def posteriors(listing: CellListing) -> api.ListPosteriorsResponse:
    trials, successes, pending = listing.counts
    return api.ListPosteriorsResponse(
        segments=listing.segments,
        hash_buckets=None
        if listing.segments or listing.buckets is None
        else listing.buckets.tolist(),
        arms=listing.arms,
        alphas=listing.alphas.tolist(),
        betas=listing.betas.tolist(),
        trials=trials.tolist(),
        successes=successes.tolist(),
        pending=pending.astype(np.int64).tolist(),
        values=listing.value_sums[VALUES].tolist(),
        # Their sums were made in another order, so rounding could put one past the other.
        valued=list(map(min, listing.value_sums[REWARDS].tolist(), successes.tolist())),
        value_squares=listing.value_sums[VALUE_SQUARES].tolist(),
        mean_values=listing.mean_values.tolist(),
        next_page_token=listing.token,
    )
