"""Cells that list several values, turned into one row for each item and value."""

import ast
import json
import re
import warnings
from collections.abc import Sequence
from dataclasses import dataclass

import pandas as pd

from kgrec.ids import LONGEST_ID

from .rows import Rows

# Starts each element where a list from JSON, Parquet or a data frame is held as text.
LIST_MARK = "\x1f"

# What sources write for "none". Items that share one of these have nothing in common.
NO_VALUE = ["", "-", "n/a", "#n/a", "nan", "null", "\\n", "unknown", "(no genres listed)"]

# A comma, unless it is inside brackets or belongs to a name such as "Sammy Davis, Jr."
LISTING_COMMA = r",(?![^()]*\))(?!\s*(?i:jr|sr|ii|iii|inc|ltd|llc|co)\.?\s*(?:[,|;/]|$))"


def split_at(cells: pd.Series, pattern: str) -> pd.Series:
    """One entry for each part of each cell, under the cell's index."""
    parts = cells.str.split(pattern, regex=True).explode().astype("str").str.strip()
    return parts[~parts.str.lower().isin(NO_VALUE)]


@dataclass(frozen=True)
class Lists:
    """How a column writes lists, such as `a|b`, `a; b`, `a, b` and `['a', 'b']`.

    They are taken to share one `mark`. Where that is not the comma, a comma splits a cell only into
    parts that the column knows, so that "Earth, Wind & Fire" stays whole.
    """

    separator: str | None = None  # the user's own, which alone splits
    mark: str = ""  # "" where the column has shown no list

    @classmethod
    def of(cls, cells: pd.Series, separator: str | None, before: "Lists | None" = None) -> "Lists":
        """`before` is what the column's earlier rows showed."""
        if separator is None and before:
            separator = before.separator
        if separator is not None:
            return cls(separator)
        texts = cells[~cells.str.match(rf"(?s){LIST_MARK}|\[.*\]$")]
        for mark in "|;\n":
            if (before and before.mark == mark) or texts.str.contains(mark, regex=False).any():
                return cls(mark=mark)
        return before or cls(mark="," if texts.str.contains(LISTING_COMMA).any() else "")

    def split(self, cells: pd.Series, known: Sequence[str] = ()) -> pd.Series:
        cells = cells.mask(cells.str.startswith("["), cells[cells.str.startswith("[")].map(_marked))
        listed = cells.str.startswith(LIST_MARK)
        elements, texts = split_at(cells[listed], LIST_MARK), cells[~listed]
        if self.separator is not None:
            parts = split_at(texts, re.escape(self.separator or LIST_MARK))
        elif self.mark == ",":
            parts = split_at(texts, LISTING_COMMA)
        else:
            marked = texts.str.contains(self.mark or LIST_MARK, regex=False)
            parts, rest = split_at(texts[marked], re.escape(self.mark or LIST_MARK)), texts[~marked]
            pieces = split_at(rest, f";|{LISTING_COMMA}")
            is_known = pieces.isin(pd.concat([elements, parts, rest])) | pieces.isin(known)
            has_known = is_known.groupby(level=0).any()
            whole = has_known.index[~has_known]
            parts = pd.concat([parts, pieces.drop(whole), rest[whole]])
        together: pd.Series = pd.concat([elements, parts])
        return together.sort_index(kind="stable")


def split_lists(cells: pd.Series, separator: str | None = None) -> pd.Series:
    return Lists.of(cells, separator).split(cells)


def value_table(rows: Rows, item: str, parts: dict[str, pd.Series]) -> pd.DataFrame:
    """Rows of Tables.values from each type's values, which are indexed like `rows`."""
    for kind, values in parts.items():
        too_long = rows.frame.index.isin(values.index[values.str.len() > LONGEST_ID])
        reason = f"a value of {kind} is longer than the limit of {LONGEST_ID:,} characters"
        rows.reject(pd.Series(too_long, rows.frame.index), reason)
    tables = [
        pd.DataFrame({"item": rows[item].reindex(values.index), "type": kind, "id": values})
        for kind, values in parts.items()
    ]
    return pd.concat(tables).dropna(subset="item") if tables else pd.DataFrame()


def as_list_cell(elements: list[str]) -> str:
    return LIST_MARK + LIST_MARK.join(elements) if elements else ""


def _marked(cell: str) -> str:
    """A list written in JSON or Python, or `[a, b]`, as a list cell. Any other cell is kept."""
    if not cell.endswith("]") or len(cell) > 100 * LONGEST_ID:
        return cell
    if "'" not in cell and '"' not in cell:
        return as_list_cell(cell[1:-1].split(",")) if cell.count("[") == 1 else cell
    # NumPy prints a list with no commas, which Python would read as one string.
    python = re.sub(r"(?<=[^,\[\s]')\s+(?=')", ", ", cell)
    for parse, text in ((json.loads, cell), (ast.literal_eval, python)):
        try:
            with warnings.catch_warnings(action="ignore"):
                parsed = parse(text)
        except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            continue
        if isinstance(parsed, list):
            return as_list_cell([element_text(each) for each in parsed])
    return cell


def element_text(element: object) -> str:
    """A list's element as text. Lists of records, as TMDB gives them, are lists of their names."""
    if isinstance(element, dict):
        element = element.get("name", element.get("id"))
    return "" if element is None else str(element).encode(errors="replace").decode()
