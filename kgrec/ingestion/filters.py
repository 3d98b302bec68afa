"""Tables with some of their rows left out."""

from collections.abc import Collection, Mapping
from dataclasses import replace

import pandas as pd

from kgrec.tables import Tables


def without_items(tables: Tables, ids: Collection[str]) -> Tables:
    def without(frame: pd.DataFrame, *columns: str) -> pd.DataFrame:
        return frame[~frame[list(columns)].isin(list(ids)).any(axis=1)].reset_index(drop=True)

    return replace(
        tables,
        interactions=without(tables.interactions, "item"),
        items=without(tables.items, "id"),
        values=without(tables.values, "item"),
        properties=without(tables.properties, "item"),
        relations=without(tables.relations, "source", "target"),
    )


def without_rows_until(tables: Tables, until: Mapping[str, float]) -> Tables:
    """`until` has a time for some users."""
    rows = tables.interactions
    old = rows["time"] <= rows["user"].map(until).astype(float)
    return replace(tables, interactions=rows[~old].reset_index(drop=True))


def without_sparse(tables: Tables, min_user: int, min_item: int) -> Tables:
    """Leave out users and items with too few interactions, again and again until none is left."""
    rows = tables.interactions
    while True:
        dense = (rows.groupby("user")["item"].transform("size") >= min_user) & (
            rows.groupby("item")["user"].transform("size") >= min_item
        )
        if dense.all():
            break
        rows = rows[dense]
    tables = replace(tables, interactions=rows.reset_index(drop=True))
    ids = tables.items["id"]
    return without_items(tables, ids[~ids.isin(rows["item"])].tolist() if min_item else ())
