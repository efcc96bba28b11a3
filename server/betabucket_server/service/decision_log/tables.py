"""The log's tables. An *entry* is one call's rows: a line of JSON that holds them as columns.

Each table is the fields of its entries, and the query that makes rows of them. Lists that are
unnested side by side are zipped, and one that is missing gives nulls.
"""

from typing import NamedTuple


class Table(NamedTuple):
    name: str
    fields: dict[str, str]
    query: str


def _typed(**names_by_type: str) -> dict[str, str]:
    """`double_list="a b"` makes a and b lists of doubles."""
    types = {kind: kind.replace("_list", "[]") for kind in names_by_type}
    return {name: types[kind] for kind, names in names_by_type.items() for name in names.split()}


DECISIONS = Table(
    "decisions",
    _typed(
        varchar="ids source request_id",
        double="time window_ends_at exploration_ratio",
        boolean="silence_fails",
        varchar_list="arms segments feature_names number_names candidates excluded",
        varchar_list_list="features own_candidates own_excluded",
        double_list="probabilities",
        double_list_list="numbers",
        integer_list="positions eligible request_rows",
        bigint_list="hash_buckets",
        boolean_list="in_control",
    ),
    """
    SELECT
        id, to_timestamp(time) AS time, nullif(arm, '') AS arm, probability,
        if(is_control, 'control', source) AS source, position, segment, hash_bucket,
        map(feature_names, texts) AS features, map(number_names, amounts) AS numbers,
        coalesce(own_candidates, candidates) AS candidates,
        coalesce(own_excluded, excluded) AS excluded,
        if(is_control, NULL, eligible) AS eligible,
        exploration_ratio, silence_fails, to_timestamp(window_ends_at) AS window_ends_at,
        if(request_row IS NULL, NULL, request_id) AS request_id, request_row
    FROM (
        SELECT
            time, source, feature_names, number_names, candidates, excluded, exploration_ratio,
            silence_fails, window_ends_at, request_id,
            unnest(string_split(ids, ' ')) AS id, unnest(arms) AS arm,
            unnest(probabilities) AS probability, unnest(in_control) AS is_control,
            unnest(positions) AS position, unnest(segments) AS segment,
            unnest(hash_buckets) AS hash_bucket, unnest(features) AS texts,
            unnest(numbers) AS amounts, unnest(own_candidates) AS own_candidates,
            unnest(own_excluded) AS own_excluded, unnest(eligible) AS eligible,
            unnest(request_rows) AS request_row
        FROM entries
    )
    """,
)

OUTCOMES = Table(
    "outcomes",
    _typed(
        varchar="ids",
        double="time",
        bigint="sequence",
        boolean="retracted",
        double_list="rewards totals",
    ),
    """
    SELECT
        unnest(string_split(ids, ' ')) AS id, to_timestamp(time) AS time, sequence,
        unnest(rewards) AS reward, unnest(totals) AS value, retracted
    FROM entries
    """,
)

WITHDRAWALS = Table(
    "withdrawals",
    _typed(varchar="request_id", double="time", integer_list="request_rows"),
    """
    SELECT to_timestamp(time) AS time, request_id, unnest(request_rows) AS request_row FROM entries
    """,
)

DROPPED = Table(
    "dropped",
    _typed(varchar="kind", double="time until", bigint="rows"),
    "SELECT to_timestamp(time) AS time, to_timestamp(until) AS until, kind, rows FROM entries",
)

TABLES = {table.name: table for table in (DECISIONS, OUTCOMES, WITHDRAWALS, DROPPED)}
