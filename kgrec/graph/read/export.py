"""The graph read back as data frames."""

from collections.abc import Sequence
from itertools import chain

import numpy as np
import pandas as pd
import pyarrow as pa

from kgrec.errors import KgrecError
from kgrec.events import EVENT, PAIR, with_whole_counts
from kgrec.graph.connection.database import Database
from kgrec.graph.connection.pipeline import batches, pipelined
from kgrec.graph.datasets import Dataset, find_dataset, reading
from kgrec.graph.read.edges import read_edges
from kgrec.memory import check_export
from kgrec.properties import DTYPES
from kgrec.tables import COLUMNS, PARENT, Tables

_TYPES = {
    table: {column: dtype for column, (dtype, _) in columns.items()}
    for table, columns in COLUMNS.items()
}
_INTERACTED = {
    "rating": pa.float64(),
    "time": pa.float64(),
    "count": pa.float64(),
    "test": pa.bool_(),
    "valid": pa.bool_(),
    "seq": pa.float64(),
}
_USERS_PER_BATCH = 500
_CLASSES: dict[str, list[type]] = {"number": [int, float], "flag": [bool], "text": [str]}
_RELATED = {"type": pa.string(), "value": pa.string(), "derived": pa.bool_()}


def read_tables(db: Database, dataset: Dataset, *, derived: bool) -> Tables:
    """The whole dataset, with the edges added by hand, and the derived ones if asked for.

    Interactions are in `seq` order and items in catalogue order. Values and relations are sorted by
    their items' places, so their order does not depend on how or when they were loaded.
    """
    check_export(dataset.next_interaction)
    with reading(db, dataset):
        interactions = read_interactions(db, dataset).drop(columns="seq")
        repeating = db.one("export/repeating_users", load=dataset.load)["users"]
        repeats = read_repeats(db, dataset, sorted(repeating))
        users = read_properties(db, dataset, "user")
        items = read_items(db, dataset)
        values = read_values(db, dataset)
        relations = read_relations(db, dataset, derived=derived, by_hand=True)
    now = find_dataset(db, dataset.name)
    if now.fingerprint != dataset.fingerprint or (dataset.committing and not now.committing):
        raise KgrecError(
            f"{dataset.name} was changed by another command while it was being read. "
            "Run this command again."
        )
    catalogue = pd.Index(items["id"])
    return Tables(
        dataset.name,
        interactions,
        items,
        _sorted(values, ["item", "type", "id"], catalogue),
        _sorted(relations, ["derived", "source", "target", "type", "value"], catalogue),
        ordered=dataset.ordered,
        domain=dataset.domain,
        repeats=repeats[EVENT],
        users=users,
        goal=dataset.goal,
    )


def list_users(db: Database, dataset: Dataset) -> list[str]:
    return list(db.one("export/users", load=dataset.load)["users"])


def read_interactions(
    db: Database, dataset: Dataset, users: Sequence[str] | None = None
) -> pd.DataFrame:
    """The interactions of these users, or of all, with their `seq` and in that order."""
    nodes = db.one("export/user_nodes", load=dataset.load, users=users)
    defaults = {"count": 1, "test": False, "valid": False}
    kinds = bool(dataset.kinds)
    columns = _INTERACTED | ({"kind": pa.string()} if kinds else {})
    rows = read_edges(
        db, dataset.load, "export/interactions", nodes, columns, defaults, kinds=kinds
    )
    rows = rows.reindex(columns=[*_TYPES["interactions"], "seq"]).astype({"kind": "str"})
    # Edges added by hand have no `seq`. Only they can tie, and a stable sort is ten times slower.
    order = ["seq", "user", "item"] if rows["seq"].hasnans else "seq"
    return with_whole_counts(rows.sort_values(order, ignore_index=True))


def read_repeats(db: Database, dataset: Dataset, users: Sequence[str]) -> pd.DataFrame:
    """The events of these users' pairs that have several, with their `seq`."""
    asked = ({"load": dataset.load, "users": batch} for batch in batches(users, _USERS_PER_BATCH))
    records = [record for (record,) in pipelined(db, "export/events", asked)]
    lists = {
        name: [cell for record in records for cell in record[name]] for name in (*EVENT, "seq")
    }
    sizes = np.array([len(times) for times in lists["time"]], int)
    ids = {name: pd.array(lists.pop(name), "str").repeat(sizes) for name in PAIR}
    kind = pd.Series([*chain(*lists.pop("kind"))], dtype="str")
    numbers = {name: np.fromiter(chain(*cells), float) for name, cells in lists.items()}
    return pd.DataFrame({**ids, **numbers, "kind": kind.mask(kind == "")})


def read_items(db: Database, dataset: Dataset, ids: Sequence[str] | None = None) -> pd.DataFrame:
    rows = db.one("export/items", load=dataset.load, items=ids)["rows"]
    return pd.DataFrame(rows, columns=list(_TYPES["items"]), dtype=object).astype(_TYPES["items"])


def read_properties(db: Database, dataset: Dataset, owner: str) -> pd.DataFrame:
    """Of each "item" or "user". One that Cypher has set to another type counts as empty."""
    types, rows = dataset.properties_of(owner), []
    if types:
        rows = db.one(f"export/{owner}_properties", load=dataset.load, names=[*types])["rows"]
    found = pd.DataFrame(rows, columns=[owner, *types], dtype=object).astype({owner: "str"})
    for name, type_ in types.items():
        fits = found[name].map(type).isin(_CLASSES[type_])
        found[name] = found[name].where(fits).astype(DTYPES[type_])
    return found


def read_values(db: Database, dataset: Dataset) -> pd.DataFrame:
    nodes = db.one("export/value_nodes", load=dataset.load)
    rows = read_edges(db, dataset.load, "export/values", nodes, {}, {})
    return rows[list(_TYPES["values"])].drop_duplicates(ignore_index=True)


def read_parents(db: Database, dataset: Dataset) -> pd.DataFrame:
    return pd.DataFrame(
        db.one("export/parents", load=dataset.load)["rows"], columns=PARENT, dtype="str"
    )


def read_relations(db: Database, dataset: Dataset, *, derived: bool, by_hand: bool) -> pd.DataFrame:
    nodes = db.one("export/item_nodes", load=dataset.load)
    defaults = {"type": "related", "derived": False}
    wanted = {"derived": derived, "by_hand": by_hand}
    rows = read_edges(db, dataset.load, "export/relations", nodes, _RELATED, defaults, **wanted)
    rows["value"] = rows["value"].mask(rows["value"] == "").astype("str")
    return rows.rename(columns={"item": "target"}).drop_duplicates(ignore_index=True)


def _sorted(rows: pd.DataFrame, columns: list[str], catalogue: pd.Index) -> pd.DataFrame:
    def place_of_items(column: pd.Series) -> pd.Series:
        if column.name not in ("item", "source", "target"):
            return column
        return pd.Series(catalogue.get_indexer(pd.Index(column)))

    return rows.sort_values(columns, key=place_of_items, ignore_index=True)
