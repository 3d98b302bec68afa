"""A data frame's typed cells as text, the same as a clean CSV would give."""

import datetime
import json
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from .limits import check_row, check_width
from .rows import as_list_cell

_EXACT_FLOATS = 1e15  # whole numbers from here on may have lost digits, and keep their exponent
_MOST_FIELDS = 50  # objects with more keys between them are maps, and stay in one column


def frame_as_text(frame: pd.DataFrame, name: str) -> pd.DataFrame:
    """Rows are numbered from 1. An index that has a name is a column like the others."""
    named = [level for level in frame.index.names if level is not None and level not in frame]
    frame = frame.reset_index(named).reset_index(drop=True)
    check_width(name, frame.shape[1])
    columns = [_as_text(field) for _, column in frame.items() for field in _fields(column)]
    check_row(name, max((column.str.len().max() for column in columns), default=0))
    text = pd.concat(columns, axis="columns") if columns else pd.DataFrame()
    return text.set_axis(pd.RangeIndex(1, len(text) + 1))


def _fields(column: pd.Series, depth: int = 3) -> Iterator[pd.Series]:
    """A column of objects gives one for each key, as `labels.topics`. `brand.name` is `brand`."""
    objects = column.dropna() if column.dtype == object and depth else ()
    if len(objects) and all(isinstance(each, dict) for each in objects):
        keys = dict.fromkeys(key for each in objects for key in each)
        for key in keys if len(keys) <= _MOST_FIELDS else ():
            name = column.name if key == "name" else f"{column.name}.{value_as_text(key)}"
            cells = [each.get(key) if isinstance(each, dict) else None for each in column]
            yield from _fields(pd.Series(cells, dtype=object, name=name), depth - 1)
        if len(keys) <= _MOST_FIELDS:
            return
    yield column


def _as_text(column: pd.Series) -> pd.Series:
    if pd.api.types.is_datetime64_any_dtype(column):
        instants = pa.array(pd.to_datetime(column, utc=True).dt.tz_localize(None))
        column = pd.Series(instants.cast(pa.large_string()), dtype="str", name=column.name)
    elif column.dtype == object:
        if pd.api.types.infer_dtype(column) == "string":
            with suppress(UnicodeError):  # half of a surrogate pair
                return _as_text(column.astype("str"))
        return column.map(value_as_text).astype("str")
    elif not (pd.api.types.is_integer_dtype(column) or column.dtype == "str"):
        codes, found = column.factorize()
        texts = pd.array([*map(value_as_text, np.asarray(found)), ""], "str")
        return pd.Series(texts.take(codes), name=column.name)  # a missing cell's code is -1
    return column.astype("str").fillna("").str.strip()


def value_as_text(value: Any) -> str:
    if isinstance(value, str):
        return value.strip() if value.isascii() else value.encode(errors="replace").decode().strip()
    if isinstance(value, dict | list | tuple | set | np.ndarray):
        if isinstance(value, dict) or any(isinstance(each, dict) for each in value):
            return json.dumps(value if isinstance(value, dict) else list(value), default=str)
        return as_list_cell([value_as_text(each) for each in value])
    if pd.isna(value):
        return ""
    if isinstance(value, float | np.floating):
        if abs(float(value)) >= (2**24 if isinstance(value, np.float32) else _EXACT_FLOATS):
            return f"{value:.15E}"
        return str(int(value)) if float(value).is_integer() else str(value)
    if isinstance(value, datetime.date):
        return value.isoformat()
    return value.decode(errors="backslashreplace") if isinstance(value, bytes) else str(value)
