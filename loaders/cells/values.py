"""Cells that list several values, turned into one row for each item and value."""

import ast
import html
import json
import re
import warnings
from html.entities import html5

import numpy as np
import pandas as pd

from kgrec.ids import LONGEST_ID

from ..reading.rows import Rows, as_list_cell

_CUT_OFF = "\x01"  # the one element of a list that cannot be read

# What sources write for "none". Items that share one of these have nothing in common.
NO_VALUE = ["", "-", "n/a", "#n/a", "nan", "null", "\\n", "unknown", "(no genres listed)"]
_ID_TYPE, _CODE = (
    r"(?:.*_)?(?:ids?|codes?|sku|asin|key)|(?:artist|author|brand|person)ids?",
    r"[\w./-]*\d[\w./-]*",
)


def split_at(cells: pd.Series, pattern: str) -> pd.Series:
    """One entry for each part of each cell, under the cell's index."""
    parts = cells.str.split(pattern, regex=True).explode().astype("str").str.strip()
    return parts[~parts.str.lower().isin(NO_VALUE)]


def unpacked(cells: pd.Series, job: str = "") -> pd.Series:
    """Lists in brackets become list cells, and entities such as `&amp;` their characters.

    Of a list of objects, only those with this `job` count, if one is given.
    """
    bracketed = cells.str.match(r"[\[{]")
    cells = cells.mask(bracketed, cells[bracketed].map(lambda cell: _as_list(cell, job)))
    return decoded(cells)


def decoded(cells: pd.Series) -> pd.Series:
    coded = cells.str.contains("&", regex=False)
    plain = cells[coded].str.replace(r"&(?:amp;)*(#?\w{1,30};)", _character, regex=True)
    return cells.mask(coded, plain)


def _character(entity: re.Match[str]) -> str:
    """Unlike `html.unescape` alone, which would find an entity in "Q&notes;"."""
    name = entity[1]
    return html.unescape(f"&{name}") if name in html5 or name[0] == "#" else f"&{name}"


def one_spelling(values: pd.DataFrame, known: pd.DataFrame | None = None) -> pd.DataFrame:
    """Names that differ only in case become the `known` or else the commonest one. Ids stay."""
    if values.empty:
        return values
    key = ["type", "id"]
    names = values[key].value_counts(sort=False).reset_index()
    stored = names[:0] if known is None else known[key].drop_duplicates().assign(count=np.inf)
    names = pd.concat([stored, names]).drop_duplicates(key)
    names = names[~names["type"].str.fullmatch(_ID_TYPE) & ~names["id"].str.fullmatch(_CODE)]
    names["mixed"] = ~names["id"].str.islower() & ~names["id"].str.isupper()
    names = names.sort_values(["count", "mixed", "id"], ascending=False, ignore_index=True)
    best = names.groupby(["type", names["id"].str.casefold()])["id"].transform("first")
    names["best"] = best.where(names["count"] < np.inf)
    spelt = values[key].merge(names, how="left")["best"].set_axis(values.index)
    is_name = values["name"].isna() if "name" in values else True
    return values.assign(id=spelt.where(spelt.notna() & is_name, values["id"].array))


def value_table(rows: Rows, item: str, parts: dict[str, pd.Series]) -> pd.DataFrame:
    """Rows of Tables.values from each type's values, which are indexed like `rows`."""
    too_long = f"has a value that is longer than the limit of {LONGEST_ID:,} characters"
    for kind, values in parts.items():
        problems = {too_long: values.str.len() > LONGEST_ID, "is cut off": values == _CUT_OFF}
        for problem, bad in problems.items():
            lines = rows.frame.index.to_series().isin(values.index[bad])
            rows.reject(lines, f"the list of {kind} {problem}")
    tables = [
        pd.DataFrame({"item": rows[item].reindex(values.index), "type": kind, "id": values})
        for kind, values in parts.items()
    ]
    return pd.concat(tables).dropna(subset="item") if tables else pd.DataFrame()


def _as_list(cell: str, job: str) -> str:
    """From JSON, Python, `[a, b]` or `{a,b}`. Other text in brackets is kept."""
    if re.fullmatch(r"\[[^\[\]]*\]|\{[^{}]*\}", cell) and not re.search(r"""[\[{,] *["'{]""", cell):
        return as_list_cell(cell[1:-1].split(","))
    # NumPy prints a list with no commas, which Python would read as one string.
    python = re.sub(r"(?<=[^,:\[{\s]')\s+(?=')", ", ", cell)
    for parse, text in ((json.loads, cell), (ast.literal_eval, python)):
        try:
            with warnings.catch_warnings(action="ignore"):
                parsed = parse(text)
        except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            continue
        return as_list_cell(_names(parsed, job))
    is_list = re.match(r"""[\[{]\s*["'{]|[^\]}]*$""", cell)
    return as_list_cell([_CUT_OFF]) if is_list else cell


def _names(parsed: object, job: str) -> list[str]:
    """Objects, as TMDB gives them, stand for their names, in their `order`."""
    if isinstance(parsed, dict) and not parsed.keys() & {"name", "id"}:
        return _names(list(parsed.values()), job)
    listed = sorted(parsed, key=str) if isinstance(parsed, set) else parsed
    objects = [
        each if isinstance(each, dict) else {"name": each, "job": job}
        for each in (listed if isinstance(listed, list | tuple) else [listed])
    ]
    objects.sort(key=lambda each: str(each.get("order", "")).zfill(9))
    chosen = (each for each in objects if not job or str(each.get("job")).lower() == job)
    names = (each.get("name", each.get("id")) for each in chosen)
    return [str(name).encode(errors="replace").decode() for name in names if name is not None]
