"""Items' properties and users' attributes, each of one type, under a dataset's names for them."""

from collections.abc import Collection, Mapping
from dataclasses import replace

import numpy as np
import pandas as pd

from kgrec.errors import KgrecError
from kgrec.ids import LONGEST_ID, is_text
from kgrec.properties import DTYPES, MOST_PROPERTIES, RESERVED, WANTED, Type, key
from kgrec.tables import Tables

_INFERRED: dict[str, Type] = {"boolean": "flag", "string": "text"}
_INFERRED |= dict.fromkeys(("integer", "floating", "mixed-integer-float", "decimal"), "number")
_SHARED_BY = 5  # users, for a text to be a group and not a name or an address
_LONGEST_NAME = 100


def with_typed_properties(
    tables: Tables,
    of_items: Mapping[str, Type],
    of_users: Mapping[str, Type],
    relation_types: Collection[str] = (),
) -> Tables:
    """`of_items`, `of_users` and `relation_types` are those that the dataset has already."""
    properties = _typed(tables.properties, "item", of_items)
    types = {*relation_types, *tables.values["type"].unique(), *tables.relations["type"].unique()}
    for name in (*properties.columns[1:], *of_items):
        if key(name) in map(key, types):
            raise KgrecError(
                f"{name!r} cannot be both a property and a relation. Rename one of the two."
            )
    users = _typed(_grouping(tables.users, of_users, tables.notes), "user", of_users)
    return replace(tables, properties=properties, users=users)


def _grouping(users: pd.DataFrame, known: Mapping[str, Type], notes: list[str]) -> pd.DataFrame:
    """Only the columns that put users into groups. Any other may be personal, and is of no use."""

    def groups(name: str) -> bool:
        cells = users[name].dropna()
        if key(name) in {*map(key, known), *RESERVED["user"]}:
            return key(name) not in RESERVED["user"]
        sizes = cells.map(cells.value_counts())
        is_measure = _type_of(cells) == "number" and not (cells % 1 == 0).all()
        return bool(is_measure or 2 * (sizes >= _SHARED_BY).sum() > len(cells))

    names = users.columns.drop("user")
    if unused := [name for name in names if not groups(str(name))]:
        notes.append(f"Users' columns that form no groups, and are not kept: {str(unused)[1:-1]}.")
    return users.drop(columns=unused)


def _typed(rows: pd.DataFrame, owner: str, known: Mapping[str, Type]) -> pd.DataFrame:
    ids, names = rows[owner].astype("str").str.strip(), {key(name): name for name in known}
    if not ids.str.len().between(1, LONGEST_ID).all() or ids.str.contains("\0").any():
        raise KgrecError(f"A row of properties has no {owner} id that can be stored. Correct it.")
    columns = {owner: ids}
    for given, cells in rows.drop(columns=owner).items():
        name = names.setdefault(key(str(given)), str(given).strip())
        if key(name) in {"", owner, *RESERVED[owner]} or len(name) > _LONGEST_NAME:
            taken = ", ".join(sorted(RESERVED[owner]))
            raise KgrecError(f"{name[:100]!r} cannot name a property. kgrec itself keeps: {taken}.")
        if cells.notna().any():
            columns[name] = _checked(name, cells, known.get(name))
    if len(names) > MOST_PROPERTIES:
        raise KgrecError(f"There are {len(names):,} properties. The limit is {MOST_PROPERTIES}.")
    # Of several rows for one id, the last to give a property counts.
    typed = pd.DataFrame(columns).groupby(owner, sort=False).last().reset_index()
    return typed if len(columns) > 1 else typed[:0]


def _checked(name: str, cells: pd.Series, wanted: Type | None) -> pd.Series:
    filled = cells.dropna()
    if (found := _type_of(filled)) is None or wanted not in (None, found):
        allowed = WANTED[wanted] if wanted else "all numbers, all true or false, or all texts"
        raise KgrecError(f"The property {name!r} must be {allowed}. Correct its column.")
    if found == "number" and np.isinf(filled.astype(float)).any():
        raise KgrecError(f"The property {name!r} is infinite in some row. Correct that.")
    if found == "text" and not all(len(t) <= LONGEST_ID and is_text(t) for t in filled.unique()):
        raise KgrecError(
            f"The property {name!r} takes up to {LONGEST_ID:,} characters, with no NUL."
        )
    return cells.astype(DTYPES[found])


def _type_of(cells: pd.Series) -> Type | None:
    return _INFERRED.get(pd.api.types.infer_dtype(cells.astype(object)))
