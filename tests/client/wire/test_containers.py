"""Columns as NumPy, pandas, Polars and Arrow hold them. The last two are left out if absent."""

from datetime import UTC, date, datetime, timedelta, timezone
from decimal import Decimal
from importlib.util import find_spec

import numpy as np
import pandas as pd
import pytest

from betabucket import Features, Hashed, InvalidRequestError
from betabucket._wire import columns
from betabucket._wire.contexts import context_columns
from tests.client.zones import in_tokyo

if HAS_ARROW_AND_POLARS := bool(find_spec("pyarrow") and find_spec("polars")):
    import polars as pl
    import pyarrow as pa

ID = 2**60 + 1


def in_every_container(values, numpy_type):
    """`values` ends with None."""
    masked = np.ma.array(np.array([*values[:-1], values[0]], numpy_type))
    masked[-1] = np.ma.masked
    series = pd.Series(pd.array(masked.data))
    series[len(values) - 1] = None
    found = [masked, series, series.array, pd.Index(series)]
    found.append(pd.Categorical.from_codes([*range(len(values) - 1), -1], masked.data[:-1]))
    if HAS_ARROW_AND_POLARS:
        array = pa.array(masked.data, mask=masked.mask)
        found += [array, pa.chunked_array([array[:1], array[1:]]), array.dictionary_encode()]
        found += [pa.chunked_array([part.dictionary_encode() for part in (array[:1], array[1:])])]
        found += [pl.Series(array), pd.Series(pd.arrays.ArrowExtensionArray(array))]
    return found


@pytest.mark.parametrize(
    ("values", "numpy_type", "expected"),
    [
        ([ID, 14, None], "i8", [str(ID), "14", ""]),
        ([14.0, 2.0**53 - 1, None], "f8", ["14", str(2**53 - 1), ""]),
        ([14.0, 2.0**24 - 1, None], "f4", ["14", "16777215", ""]),
        ([True, False, None], "?", ["true", "false", ""]),
        (["NA", "None", "\\N", "1.5e+06", None], "U7", ["NA", "None", "", "1.5e+06", ""]),
        ([1e18, -2.5e17, None], "f8", [str(10**18), str(-25 * 10**16), ""]),
    ],
)
def test_a_value_has_one_text_in_every_container(values, numpy_type, expected):
    for column in [values, *in_every_container(values, numpy_type)]:
        assert columns.keys(column, "units") == expected, column


@pytest.mark.parametrize(
    ("rounded", "numpy_type"),
    [(2.0**53, "f8"), (-(2.0**24), "f4"), ("1.23457E+18", "U11"), ("1.23e+18", "U8")],
)
def test_an_id_that_may_be_rounded_is_refused_by_its_row(rounded, numpy_type):
    as_scalars = list(np.array([1, rounded], numpy_type))
    for column in [as_scalars, *in_every_container([*as_scalars, None], numpy_type)]:
        with pytest.raises(InvalidRequestError, match=r"^units\[1\]: .* rounded id"):
            columns.keys(column, "units")


def test_a_decimal_is_whole_unless_it_has_lost_digits():
    whole = [Decimal("14.00"), Decimal(ID), Decimal("1E+2")]
    assert columns.keys(whole, "units") == ["14", str(ID), "100"]
    for unfit in ("1.23457E+18", "1.5", "Infinity", "1E+999999"):
        with pytest.raises(InvalidRequestError, match=r"units\[0\]"):
            columns.keys([Decimal(unfit)], "units")


def test_every_mark_of_a_missing_value_is_missing():
    marks = [None, np.nan, np.float32("nan"), pd.NA, pd.NaT, np.datetime64("NaT", "s")]
    marks += [np.ma.masked, Decimal("NaN"), "\\N", "#N/A", "<NA>"]
    assert set(columns.keys(marks, "units")) == {""}
    assert np.isnan(columns.feature_numbers(marks, "age")).all()


@pytest.mark.parametrize("numpy_type", ["i8", "f4"])
def test_a_gap_among_numbers_is_a_missing_feature_and_no_reward(feed, numpy_type):
    for column in in_every_container([1, None], numpy_type):
        np.testing.assert_array_equal(columns.feature_numbers(column, "age"), [1, np.nan])
        with pytest.raises(InvalidRequestError, match=r"^rewards\[1\]"):
            feed.update_batch(["x", "y"], column)


@in_tokyo()
def test_a_time_with_no_zone_is_utc_in_every_container():
    noon = datetime(2026, 7, 1, 12)
    instant = noon.replace(tzinfo=UTC)
    zoned = instant.astimezone(timezone(timedelta(hours=-4)))
    given = [*in_every_container([noon, None], "M8[us]"), [pd.Timestamp(noon), pd.NaT]]
    given += [[zoned, None], pd.Series([zoned, None])]
    if HAS_ARROW_AND_POLARS:
        given += [pa.array([zoned, None]), pl.Series([zoned, None])]
    for column in given:
        assert columns.moments(column, "at", 2).tolist() == [instant.timestamp(), 0], column
    assert columns.moments(date(2026, 7, 1), "at", 1) == instant.timestamp() - 12 * 3600


@in_tokyo()
def test_a_plain_datetime_with_no_zone_is_local_time():
    noon, instant = datetime(2026, 7, 1, 12), datetime(2026, 7, 1, 3, tzinfo=UTC)
    for given in (noon, [noon]):
        assert columns.moments(given, "at", 1) == instant.timestamp()
    with pytest.raises(InvalidRequestError, match="not a time since 1970"):
        columns.moments(datetime.min, "at", 1)


@pytest.mark.parametrize("buckets", [Hashed(["user.id"], 9), Features(["user.id"])])
def test_what_is_inside_a_missing_value_is_missing(buckets):
    for contexts in ([{"user": None}, {"user": {}}], {"user": [None, {}]}, {"user": [None] * 2}):
        batch = context_columns(contexts, buckets)
        assert (batch.rows, batch.features) == (2, {"user.id": ["", ""]})


@pytest.mark.parametrize(
    ("contexts", "message"),
    [
        ([{}, {"user": {"id": 1}, "user.id": 2}], r"contexts\[1\]: 'user.id' is given twice"),
        ([{}, {"user": {"di": 1}}], r"contexts\[1\]: 'user.di' is not one of the features"),
        ({"user": [{"id": 1}, "x"]}, "'user' is not one of the features"),
        ({"user": [{"id": 1}, {"id": 0.5}]}, r"user.id\[1\]: 0.5 is not a whole number"),
        (pd.DataFrame([[1, 2]], columns=["user.id"] * 2), "'user.id' is given twice"),
    ],
)
def test_a_mistake_in_nesting_is_named(contexts, message):
    with pytest.raises(InvalidRequestError, match=message):
        context_columns(contexts, Hashed(["user.id"], 9))


def test_polars_categories_are_read_in_polars_and_in_arrow():
    if not HAS_ARROW_AND_POLARS:
        pytest.skip("Polars and Arrow are not installed")
    for kind in (pl.String, pl.Categorical, pl.Enum(["NA", "DE"])):
        series = pl.Series(["DE", None, "NA"], dtype=kind)
        for column in (series, series.to_arrow(), pa.chunked_array(series)):
            assert columns.keys(column, "country") == ["DE", "", "NA"]
    with pytest.raises(InvalidRequestError, match="collect it"):
        context_columns(pl.LazyFrame({"id": [1]}), Hashed(["id"], 9))
