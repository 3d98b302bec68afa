"""Adding rows to a dataset in place, so that it equals a fresh ingest of everything."""

import json
from dataclasses import dataclass

import pandas as pd

from kgrec.events import PAIR, all_events, merge_repeats, repeats_of
from kgrec.graph.connection.database import Database
from kgrec.graph.datasets import FORMAT, Dataset, save_dataset
from kgrec.graph.publish.recommendations import withdraw_recommendations
from kgrec.graph.read import export
from kgrec.graph.write.fingerprint import amended
from kgrec.graph.write.labels import TypeNames, name_types, stored_types, unclaimed
from kgrec.graph.write.writer import Writer, numbered
from kgrec.kinds import with_goal_first
from kgrec.tables import Tables, rows_among, with_one_name_each

_VALUE = ["type", "id"]


@dataclass(frozen=True)
class Appended:
    dataset: Dataset
    merged: int  # rows that repeat an interaction which was already stored
    changed_items: int  # known items whose name, year, text or values are others now


def extended_types(
    db: Database, dataset: Dataset, tables: Tables
) -> tuple[dict[str, TypeNames], tuple[str, ...]]:
    """The value types with those that the rows add, and the plain labels to go with them.

    This reads the schema, which a transaction that writes may not.
    """
    known = stored_types(db, dataset)
    types = name_types(tables.values["type"].unique(), dataset.domain, known)
    added = [names.label for type_, names in types.items() if type_ not in known]
    return types, dataset.labels + (unclaimed(db, added) if dataset.labels and added else ())


def append(db: Database, dataset: Dataset, tables: Tables, types: dict[str, TypeNames]) -> Appended:
    """Add storable tables within the caller's transaction."""
    write = Writer(db, dataset)
    write.types(types, tables.relations)
    items, former, described = _append_items(write, tables.items)
    values, gone = _append_values(write, tables, types)
    write.parents(tables.parents)
    relations = tables.relations
    if len(relations):
        stored = export.read_relations(db, dataset, derived=False, by_hand=False)
        relations = _absent(relations, stored, list(relations.columns))
        write.relations(relations)
    before, after = _append_interactions(write, tables)

    redated = not former["year"].equals(described["year"])
    of_items = items, described, values, gone, relations
    timed = bool(tables.interactions["time"].count())
    dataset = save_dataset(
        db,
        dataset,
        fingerprint=amended(
            dataset.fingerprint,
            added=(items, described, values, relations, after),
            removed=(former, gone, before),
        ),
        format=FORMAT,
        timed=dataset.timed or timed,
        kinds=with_goal_first(tables.kinds, tables.goal, dataset.kinds),
        next_interaction=dataset.next_interaction + len(tables.interactions),
        item_changes=dataset.item_changes + any(map(len, of_items)),
        next_item=dataset.next_item + len(items),
        # It rises with any change that moves scores, which is how stored lists are seen to be old.
        next_value=dataset.next_value + len(values) + len(gone) + redated,
        choices=json.dumps(json.loads(dataset.choices) | tables.choices),
    )
    changed = {*described["id"], *gone["item"], *values["item"]} - {*items["id"]}
    return Appended(dataset, len(before) + len(tables.interactions) - len(after), len(changed))


def _append_items(
    write: Writer, items: pd.DataFrame
) -> tuple[pd.DataFrame, pd.DataFrame, pd.DataFrame]:
    """Returns the new items, and the changed ones before and after. No detail is emptied."""
    former = export.read_items(write.db, write.dataset, items["id"].tolist())
    new = _absent(items, former, ["id"])
    write.items(numbered(new, write.dataset.next_item))

    given = former[["id"]].merge(items, how="left")
    given["name"] = given["name"].mask(given["name"] == given["id"])
    described = given.fillna(former)
    changed = ~rows_among(described, former, [*items])
    write.rows("write/item_details", described[changed])
    renamed = former["id"][former["name"] != described["name"]]
    _withdraw_citing(write, renamed, renamed)
    return new, former[changed], described[changed]


def _append_values(
    write: Writer, tables: Tables, types: dict[str, TypeNames]
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Returns the rows that came, and those that went."""
    values, replaced = tables.values, tables.replaced
    if values.empty and (replaced is None or replaced.empty):
        return values, values
    stored = export.read_values(write.db, write.dataset)
    new = _absent(values, stored, ["item", *_VALUE])
    new = with_one_name_each(pd.concat([stored, new], ignore_index=True)).iloc[len(stored) :]
    nodes = _absent(new, stored, _VALUE).drop_duplicates(_VALUE)
    write.values(nodes, numbered(new, write.dataset.next_value), types)
    outdated = (
        stored[:0] if replaced is None else stored[rows_among(stored, replaced, ["item", "type"])]
    )
    return new, _remove_values(write, _absent(outdated, values, ["item", *_VALUE]))


def _remove_values(write: Writer, values: pd.DataFrame) -> pd.DataFrame:
    if values.empty:
        return values
    db, load, columns = write.db, write.dataset.load, values.to_dict("list")
    asked = {"load": load} | {name: columns[name] for name in ("item", *_VALUE)}
    _withdraw_citing(write, values["item"], values["id"])
    rows, orphans = db.one("remove/memberships", **asked)
    db.run("remove/nodes", load=load, nodes=orphans, erase=False)
    return values.take(rows)


def _withdraw_citing(write: Writer, items: pd.Series, cited: pd.Series) -> None:
    """The stored lists that rest on one of these items and cite the id beside it."""
    if len(items):
        quoted = [json.dumps(id_, ensure_ascii=False) for id_ in cited]
        asked = {"item": items.tolist(), "id": cited.tolist(), "quoted": quoted}
        users = write.db.one("remove/users_of_reasons", load=write.dataset.load, **asked)["users"]
        withdraw_recommendations(write.db, write.dataset, users)


def _append_interactions(write: Writer, tables: Tables) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Returns all the rows of the touched users, before and after."""
    db, dataset = write.db, write.dataset
    rows = numbered(tables.interactions, dataset.next_interaction)
    users = rows["user"].drop_duplicates()
    known = db.one("export/user_nodes", load=dataset.load, users=users.tolist())["user"]
    before = export.read_interactions(db, dataset, known)
    stored = all_events(before, export.read_repeats(db, dataset, known))
    both = pd.concat([stored, all_events(rows, tables.repeats)], ignore_index=True)
    after, repeats = merge_repeats(both.fillna({"seq": dataset.next_interaction}))

    write.users(users[~users.isin(known)])
    touched = after[rows_among(after, rows, PAIR)]
    repeated = rows_among(touched, before, PAIR)
    write.repeats(touched[repeated])
    write.interactions(touched[~repeated])
    write.events(repeats_of(touched, repeats))
    write.histories(users.tolist())
    withdraw_recommendations(db, dataset, users.tolist())
    return before, after


def _absent(rows: pd.DataFrame, others: pd.DataFrame, key: list[str]) -> pd.DataFrame:
    return rows[~rows_among(rows, others, key)]
