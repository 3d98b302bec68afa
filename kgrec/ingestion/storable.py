"""Tables exactly as the graph will hold them."""

from dataclasses import replace

import numpy as np
import pandas as pd

from kgrec.domains import DOMAINS, LATENT
from kgrec.errors import KgrecError
from kgrec.ids import LONGEST_ID
from kgrec.tables import Tables, with_one_name_each

MOST_TYPES = 200
_KEYS = {
    "interactions": ("user", "item"),
    "values": ("item", "type", "id"),
    "relations": ("source", "target", "type"),
    "items": ("id",),
}


def storable(tables: Tables) -> Tables:
    """The tables exactly as the graph will hold them. Refuses what it cannot hold."""
    if tables.domain not in DOMAINS:
        raise KgrecError(f"{tables.domain!r} is no domain. Use one of: {', '.join(DOMAINS)}.")
    if "item" not in tables.properties or "user" not in tables.users:
        raise KgrecError("The properties need a column `item`, and the users a column `user`.")
    try:
        tables = _trimmed(tables.tidy())
    except (TypeError, ValueError) as error:
        raise KgrecError(f"A column holds the wrong kind of value: {error}.") from error
    for table, columns in _KEYS.items():
        for column in columns:
            _check_ids(getattr(tables, table)[column], f"column {column!r} of the {table}")
    if np.isinf(tables.interactions[["rating", "time"]]).any(axis=None):
        raise KgrecError("A rating or a time is infinite. Correct or remove that row.")
    types = {*tables.values["type"].unique(), *tables.relations["type"].unique()}
    if LATENT in types:
        raise KgrecError(f"The relation type {LATENT!r} is the model's own. Rename yours.")
    if len(types) > MOST_TYPES:
        raise KgrecError(
            f"There are {len(types):,} relation types, and the limit is {MOST_TYPES}. "
            "Check that the columns for the type and the value are not swapped."
        )
    given = tables.relations[~tables.relations["derived"]]
    given = given.assign(value=given["value"].mask(given["value"] == ""))
    return replace(
        tables,
        values=with_one_name_each(tables.values),
        relations=given.drop_duplicates(ignore_index=True),
    )


def _trimmed(tables: Tables) -> Tables:
    """As `clean_id` has it. Loaders trim their cells, but a caller's own frames may not be."""
    changed = {}
    for table, columns in _KEYS.items():
        frame = getattr(tables, table)
        ids = {column: frame[column].str.strip() for column in columns}
        if not all(frame[column].equals(trimmed) for column, trimmed in ids.items()):
            changed[table] = frame.assign(**ids)
    return replace(tables, **changed).tidy() if changed else tables


def _check_ids(ids: pd.Series, where: str) -> None:
    lengths = ids.str.len().fillna(0)
    if empty := int((lengths == 0).sum()):
        raise KgrecError(f"The {where} is empty in {empty:,} rows. Fill in or remove them.")
    if len(odd := ids[ids.str.contains("\0", regex=False)]):
        raise KgrecError(f"The {where} holds {odd.iloc[0][:40]!r}, with a NUL. Correct that id.")
    if len(long := ids[lengths > LONGEST_ID]):
        raise KgrecError(
            f"The {where} holds {long.iloc[0][:40]!r}…, which is longer than the limit of "
            f"{LONGEST_ID:,} characters for an id. Check that this is the right column."
        )
