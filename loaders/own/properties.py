"""Columns that keep their type: the items' properties, and the users' attributes."""

from collections.abc import Mapping

import pandas as pd

from kgrec.errors import KgrecError
from kgrec.properties import DTYPES, FLAGS, WANTED, Type

from ..cells.numerals import NOTHING, parse_numbers
from ..cells.values import decoded
from ..reading.columns import key
from ..reading.rows import LIST_MARK, Rows, shortened

_CURRENCY = r"^[$€£¥₹]\s*|\s*[$€£¥₹]$"
_CODE = r"0\d+|\d{16,}"  # a number would lose some of its digits


def typed_columns(
    rows: Rows,
    owner: str,
    columns: Mapping[str, str],
    known: Mapping[str, Type],
    decimal: str | None,
) -> pd.DataFrame:
    """`columns` has a name for each column to take, and `known` the types that are settled."""
    frame = rows.frame
    if "time" in frame:  # in a file of interactions, an item's latest row counts
        frame = frame.sort_values("time", kind="stable", na_position="first")
    types, found = {key(name): type_ for name, type_ in known.items()}, {owner: frame[owner]}
    for column, name in columns.items():
        cells = frame[column][~frame[column].str.lower().isin(NOTHING)]
        found[name] = _typed(rows.name, name, cells, types.get(key(name)), decimal, owner)
    return pd.DataFrame(found, frame.index).groupby(owner, sort=False).last().reset_index()


def _typed(
    file: str, name: str, cells: pd.Series, type_: Type | None, decimal: str | None, owner: str
) -> pd.Series:
    words = cells.str.lower()
    read = {
        "flag": words.map(FLAGS),
        "text": decoded(cells.str.replace(LIST_MARK, " ").str.strip()),
    }
    if type_ in (None, "number"):
        amounts = Rows(file, frame=cells.str.replace(_CURRENCY, "", regex=True).to_frame(name))
        parse_numbers(amounts, name, decimal)
        read["number"] = amounts[name].reindex(cells.index)
    remedy = "Correct it"
    if type_ is None:
        # A stray word among prices is a mistake. Among users' attributes it would not matter.
        least = 0.8 if owner == "item" else 1
        has_codes = cells.str.fullmatch(_CODE).any()
        is_number = not has_codes and read["number"].notna().mean() >= least
        is_flag = read["flag"].notna().mean() >= least
        type_ = "number" if is_number else "flag" if is_flag else "text"
        remedy += f" or, to keep the column as text, pass --property {name}:text"
    if len(bad := cells[read[type_].isna()]):
        raise KgrecError(
            f"{file}, line {bad.index[0]}: {name} is {shortened(bad.iloc[0])!r}, and must be "
            f"{WANTED[type_]}. {remedy}."
        )
    typed: pd.Series = read[type_].astype(DTYPES[type_])
    return typed
