"""Changing items' properties and users' attributes in place. No score depends on the first."""

import json

import pandas as pd

from kgrec.graph.connection.database import Database
from kgrec.graph.datasets import FORMAT, Dataset, save_dataset
from kgrec.graph.publish.recommendations import withdraw_recommendations
from kgrec.graph.read.export import read_properties
from kgrec.graph.write.forgotten import was_forgotten
from kgrec.graph.write.writer import Writer
from kgrec.properties import types_of
from kgrec.tables import Tables


def holds_properties(db: Database, dataset: Dataset, tables: Tables) -> bool:
    """Whether the dataset has just those of the tables."""

    def content(rows: pd.DataFrame) -> str:
        return rows.set_index(rows.columns[0]).dropna(how="all").sort_index().to_csv()

    return all(
        content(read_properties(db, dataset, owner)) == content(rows)
        for owner, rows in (("item", tables.properties), ("user", tables.users))
    )


def update_properties(db: Database, dataset: Dataset, tables: Tables) -> tuple[Dataset, int, int]:
    """Within the caller's transaction. Returns how many items and how many users changed."""
    write = Writer(db, dataset)
    if len(items := _changed(db, dataset, "item", tables.properties)):
        write.properties("item", items)
        types = json.dumps(dataset.properties_of("item") | types_of(items))
        changes = {"item_properties": types, "revision": dataset.revision + 1}
        dataset = save_dataset(db, dataset, format=FORMAT, **changes)
    if len(users := _changed(db, dataset, "user", tables.users)):
        ids = users["user"]
        new = ids[~ids.isin(db.one("export/user_nodes", load=dataset.load, users=[*ids])["user"])]
        gone = [user for user in new if dataset.forgotten and was_forgotten(dataset, user)]
        write.users(new[~new.isin(gone)])
        write.properties("user", users := users[~ids.isin(gone)])
        write.histories(new.tolist())
        without_history = db.one("lookup/without_history", load=dataset.load, users=[*ids])
        withdraw_recommendations(db, dataset, without_history["users"])
        types = json.dumps(dataset.properties_of("user") | types_of(users))
        dataset = save_dataset(db, dataset, format=FORMAT, user_properties=types)
    return dataset, len(items), len(users)


def _changed(db: Database, dataset: Dataset, owner: str, rows: pd.DataFrame) -> pd.DataFrame:
    given = rows.set_index(owner)
    if given.empty:
        return rows[:0]
    stored = read_properties(db, dataset, owner).set_index(owner)
    stored = stored.reindex(given.index, columns=given.columns).astype(given.dtypes)
    differs = given.notna() & (stored.isna() | given.ne(stored).fillna(True))
    return rows[differs.any(axis="columns").to_numpy(bool)]
