"""The user's file of values' parents: a director's country, a product type's category."""

import pandas as pd

from kgrec.errors import KgrecError
from kgrec.tables import PARENT

from ..cells.lists import Lists
from ..cells.values import NO_VALUE, decoded, unpacked
from ..reading.columns import Role, listing, relation_type, take_roles
from ..reading.rows import Rows
from ..reading.sources import ReadOptions, Source, read_table
from .items import check_types

_TYPE = Role("type", ("type valuetype childtype",))
_VALUE = Role("value", ("value valueid child childid", "id name"))
_PARENT_TYPE = Role("parent type", ("parenttype",))
_PARENT = Role("parent", ("parent parentid parentvalue", "parentname"))
_LONG = [_TYPE, _VALUE, _PARENT_TYPE, _PARENT]


def read_parents(source: Source, reading: ReadOptions) -> tuple[Rows, pd.DataFrame]:
    """From the columns type, value, parent_type and parent, or from columns named by the types."""
    rows = read_table(source, _LONG, reading, "parents")
    columns = list(rows.frame.columns)
    parts: list[tuple[pd.Series | str, ...]]
    if all(role.candidates(columns) for role in (_TYPE, _VALUE, _PARENT)):
        take_roles(rows, _LONG)
        kind = rows["type"].map(relation_type)
        above = rows["parent type"].map(relation_type) if "parent type" in rows.frame else kind
        parts = [(kind, rows["value"], above, rows["parent"])]
    elif len(columns) > 1 and not _PARENT.candidates(columns):
        child, *others = columns
        parts = [(relation_type(child), rows[child], relation_type(o), rows[o]) for o in others]
    else:
        raise KgrecError(
            f"{rows.name} has the columns {listing(columns)}. Call them type, value, parent_type "
            "and parent, or name them by their types, as in director and country."
        )
    pairs = pd.concat(_pairs(pd.DataFrame(dict(zip(PARENT, part, strict=True)))) for part in parts)
    rows.skip(~rows.frame.index.to_series().isin(pairs.index), "no value or no parent")
    check_types(rows, {*pairs["type"], *pairs["parent_type"]})
    return rows, pairs.reset_index(drop=True)


def _pairs(rows: pd.DataFrame) -> pd.DataFrame:
    cells = unpacked(rows.pop("parent"))
    parents = (Lists.of(cells, "parent") or Lists()).split(cells)
    pairs = rows.assign(id=decoded(rows["id"])).join(parents.rename("parent"), how="inner")
    is_empty = pairs["id"].str.lower().isin(NO_VALUE) | pairs["parent"].str.lower().isin(NO_VALUE)
    return pairs[~is_empty].astype("str")
