"""The tables and columns of NumPy, pandas, Polars and Arrow, as plain arrays and lists.

The client imports none but NumPy: a caller who holds such a column has imported its library.
Each library's own `to_numpy` makes floats of integers that have a gap, which would round ids.
"""

import sys
from collections.abc import Mapping
from typing import Any

import numpy as np

from betabucket._wire.scalars import refusal


def is_table(values: object) -> bool:
    # The type first, since asking a LazyFrame for its columns resolves its query.
    has_columns = hasattr(type(values), "columns") or hasattr(values, "columns")
    return has_columns or isinstance(values, Mapping) or _is_structured(values)


def named_columns(table: Any, field: str) -> list[tuple[Any, Any]]:
    if _is_a(table, "pyarrow", "Table", "RecordBatch"):
        return list(zip(table.schema.names, table.columns, strict=True))
    if _is_a(table, "polars", "LazyFrame"):
        raise refusal(field, "a LazyFrame has no rows yet; collect it")
    names = table.dtype.names if _is_structured(table) else getattr(table, "columns", table)
    return [(name, table[name]) for name in names]


def struct_fields(column: Any) -> list[tuple[Any, Any]] | None:
    """The columns inside a column of structs, or None if its type is another."""
    if _is_arrow_in_pandas(column):
        column = sys.modules["pyarrow"].array(column)
    if _is_a(column, "pyarrow", "Array", "ChunkedArray") and _is_a(
        column.type, "pyarrow", "StructType"
    ):
        return list(zip([field.name for field in column.type], column.flatten(), strict=True))
    if _is_a(column, "polars", "Series") and _is_a(column.dtype, "polars", "Struct"):
        return [(name, column.struct.field(name)) for name in column.struct.fields]
    return named_columns(column, "") if is_table(column) else None


def plain(column: Any) -> Any:
    """A column as an array, whose gaps are NaN, NaT or None, or as a list. Nothing is rounded.

    Times come as NumPy's, in UTC. What belongs to none of these libraries is left as it is.
    """
    if type(column) is list:
        return column
    if isinstance(column, np.ma.MaskedArray):
        return _with_gaps(np.ma.getdata(column), np.ma.getmaskarray(column))
    if _is_a(column, "pyarrow", "Array", "ChunkedArray"):
        return _from_arrow(column)
    if _is_a(column, "polars", "Series"):
        return _from_polars(column)
    if _is_a(column, "pandas", "Series", "Index") or _is_a(
        column, "pandas.api.extensions", "ExtensionArray"
    ):
        return _from_pandas(column)
    return column


def _from_arrow(column: Any) -> Any:
    arrow = sys.modules["pyarrow"]
    kind, types = column.type, arrow.types
    if types.is_dictionary(kind):
        if str(kind.value_type) == "string_view":  # as Polars exports it; Arrow cannot decode that
            return column.to_pylist()
        return _from_arrow(column.cast(kind.value_type))
    if types.is_integer(kind) and column.null_count:
        return _with_gaps(np.asarray(column.fill_null(0)), np.asarray(column.is_null()))
    if types.is_primitive(kind) or types.is_string(kind) or types.is_large_string(kind):
        return np.asarray(column)
    return column.to_pylist()


def _from_polars(column: Any) -> Any:
    polars, kind = sys.modules["polars"], column.dtype
    if kind.is_float() or kind in (polars.Datetime, polars.Date):
        return column.to_numpy()
    fits_numpy = kind == polars.Boolean or (kind.is_integer() and "128" not in str(kind))
    return column.to_numpy() if fits_numpy and not column.null_count() else column.to_list()


def _from_pandas(column: Any) -> Any:
    kind = column.dtype
    if isinstance(kind, np.dtype):
        return np.asarray(column)
    if _is_arrow_in_pandas(column):
        return _from_arrow(sys.modules["pyarrow"].array(column))
    if _is_a(kind, "pandas", "CategoricalDtype") and len(kind.categories):
        codes = np.asarray(getattr(column, "cat", column).codes)
        return _with_gaps(_as_array(_from_pandas(kind.categories))[codes], codes < 0)
    if kind.kind == "f":
        return column.to_numpy(kind.type, na_value=np.nan)
    if kind.kind == "M":
        return column.to_numpy("M8[us]")
    return column.to_numpy(object, na_value=None)


def _with_gaps(values: Any, gaps: Any) -> Any:
    if not gaps.any():
        return values
    filled = values.copy() if values.dtype.kind in "fMm" else values.astype(object)
    filled[gaps] = None  # which NumPy stores as NaN or NaT where the type has one
    return filled


def _as_array(column: Any) -> Any:
    return np.fromiter(column, object, len(column)) if type(column) is list else column


def _is_structured(values: object) -> bool:
    return isinstance(values, np.ndarray) and values.dtype.names is not None


def _is_arrow_in_pandas(column: object) -> bool:
    return _is_a(getattr(column, "dtype", None), "pandas", "ArrowDtype")


def _is_a(value: object, module: str, *classes: str) -> bool:
    library = sys.modules.get(module)
    return library is not None and any(
        isinstance(value, getattr(library, name, ())) for name in classes
    )
