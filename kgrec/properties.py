"""Typed columns that are stored on items and users as they are, and are on no path."""

import re
from functools import lru_cache
from typing import TYPE_CHECKING, Any, Literal

if TYPE_CHECKING:
    import pandas as pd

Type = Literal["number", "flag", "text"]
Cell = float | bool | str

MOST_PROPERTIES = 100
FLAGS = dict.fromkeys(("true", "yes", "y", "t", "1"), True)
FLAGS |= dict.fromkeys(("false", "no", "n", "f", "0"), False)
DTYPES: dict[Type, Any] = {"number": "float64", "flag": "boolean", "text": "str"}
WANTED = {"number": "a number", "flag": "true or false", "text": "a text"}
# What kgrec itself keeps on their nodes.
RESERVED = {
    "item": {"load", "id", "name", "year", "text", "seq"},
    "user": {"load", "id", "name", "history", "repeats", "seq", "observed", "stale"},
}


@lru_cache(4096)
def key(name: str) -> str:
    """A name without its case, spaces and punctuation."""
    return re.sub(r"[\W_]+", "", name.casefold())


def types_of(rows: "pd.DataFrame") -> dict[str, Type]:
    """Of a typed table's columns, but for the first, which has the ids."""
    by_dtype = {dtype: type_ for type_, dtype in DTYPES.items()}
    return {str(name): by_dtype[str(dtype)] for name, dtype in rows.dtypes.iloc[1:].items()}
