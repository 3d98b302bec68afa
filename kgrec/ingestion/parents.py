"""An item has its values' parents as values too, so that paths, filters and steering reach them."""

from dataclasses import replace

import pandas as pd

from kgrec.errors import KgrecError
from kgrec.tables import PARENT, Tables, rows_among

_KEY, _KIND = ["item", "type", "id"], ["type", "id", "parent_type"]
_DEEPEST = 20


def with_parents(
    tables: Tables, stored: pd.DataFrame | None = None, known: pd.DataFrame | None = None
) -> Tables:
    """For an append, `stored` holds the dataset's values and `known` its parents."""
    if tables.parents.empty and (known is None or known.empty):
        return tables
    stored = tables.values[:0] if stored is None else stored
    given = tables.parents.reindex(columns=PARENT).astype("str")
    known = given[:0] if known is None else known
    inherited = _inherited(stored, known)
    replaced = inherited[["item", "type"]]
    own = stored[~rows_among(stored, inherited, _KEY)]
    if tables.replaced is not None:
        own = own[~rows_among(own, tables.replaced, ["item", "type"])]
        replaced = pd.concat([replaced, tables.replaced])
    own = pd.concat([own, tables.values])

    given = _by_ids(given, pd.concat([stored, tables.values]))
    parents = pd.concat([known[~rows_among(known, given, _KIND)], given])
    values = pd.concat([own, _inherited(own, parents)], ignore_index=True).drop_duplicates(_KEY)
    idle = given[~rows_among(given, values, ["type", "id"])].drop_duplicates(["type", "id"])
    if len(idle):
        example = f"such as the {idle['type'].iloc[0]} {idle['id'].iloc[0][:80]!r}"
        if len(idle) == len(given.drop_duplicates(["type", "id"])):
            types = ", ".join(own["type"].unique()) or "none"
            raise KgrecError(
                f"No item has any value of the parents, {example}. The items' types are: {types}."
            )
        tables.notes.append(
            f"Values whose parents were not used, as no item has them: {len(idle):,}, {example}."
        )
    return replace(tables, values=values, parents=parents, replaced=replaced)


def _by_ids(parents: pd.DataFrame, values: pd.DataFrame) -> pd.DataFrame:
    """A value may be given by its name, and in any case. Namesakes all get the parent."""
    named = parents[["parent_type", "parent"]].set_axis(["type", "id"], axis="columns")
    nodes = pd.concat([values[["type", "id", "name"]], named]).drop_duplicates(["type", "id"])
    spelled = pd.concat(nodes.assign(key=nodes[c].str.casefold()) for c in ("name", "id"))
    spelled = spelled[["type", "key", "id"]].dropna().drop_duplicates()

    def found(rows: pd.DataFrame, type_: str, column: str, among: pd.DataFrame) -> pd.DataFrame:
        among = among.set_axis([type_, "key", "found"], axis="columns")
        rows = rows.assign(key=rows[column].str.casefold()).merge(among, how="left")
        return rows.assign(**{column: rows["found"].fillna(rows[column])})[PARENT]

    first = spelled.drop_duplicates(["type", "key"])
    is_id = rows_among(parents, values, ["type", "id"])
    parents = pd.concat([parents[is_id], found(parents[~is_id], "type", "id", spelled)])
    return found(parents, "parent_type", "parent", first).drop_duplicates()


def _inherited(values: pd.DataFrame, parents: pd.DataFrame) -> pd.DataFrame:
    found, level = values[_KEY][:0], values[_KEY]
    for _ in range(_DEEPEST):
        above = level.merge(parents)[["item", "parent_type", "parent"]].set_axis(
            _KEY, axis="columns"
        )
        level = above[~rows_among(above, found, _KEY)].drop_duplicates()
        if level.empty:
            return found.assign(name=found["id"])
        found = pd.concat([found, level])
    raise KgrecError(f"The parents go more than {_DEEPEST} levels up. Check their columns.")
