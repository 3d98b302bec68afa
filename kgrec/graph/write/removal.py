"""Taking a dataset, a run, a user, an item or an interaction out of the graph."""

import json

from kgrec.graph.connection.database import Database
from kgrec.graph.connection.lock import Lock
from kgrec.graph.connection.pipeline import batches, pipelined
from kgrec.graph.datasets import Dataset, save_dataset
from kgrec.graph.publish.recommendations import withdraw_recommendations
from kgrec.graph.publish.runs import discard_runs
from kgrec.graph.read import export
from kgrec.graph.read.lookup import require_user
from kgrec.graph.write.fingerprint import amended
from kgrec.graph.write.forgotten import with_forgotten
from kgrec.graph.write.writer import Writer

_NODES_PER_BATCH = 500


def describe_loss(db: Database, dataset: Dataset) -> list[str]:
    """What goes with a dataset's nodes, one line for each kind of thing."""
    users, items, interactions, _ = db.one("datasets/size", load=dataset.load)
    lines = [f"{users:,} users, {items:,} items and {interactions:,} interactions"]
    if dataset.fingerprint != dataset.origin:
        lines.append("every change since it was first ingested, such as appended rows")
    if dataset.revision:
        lines.append("the changes to its items' properties")
    if dataset.observed:
        (observed,) = db.one("datasets/count_observed", load=dataset.load)
        lines.append(f"interactions that `observe` recorded ({observed:,})")
    if dataset.retired:
        lines.append(f"the list of retired items ({len(dataset.retired):,})")
    if dataset.forgotten:
        lines.append(f"what keeps forgotten users' old rows out ({len(dataset.forgotten):,})")
    if runs := db.run("runs/list", load=dataset.load):
        lines.append(f"the recommendations of: {', '.join(run['name'] for run in runs)}")
    nodes = db.one("remove/list_nodes", load=dataset.load)["nodes"]
    return lines + describe_outside_edges(db, dataset, nodes)


def describe_outside_edges(db: Database, dataset: Dataset, nodes: list[str]) -> list[str]:
    by_hand, foreign = set(), set()
    asked = ({"load": dataset.load, "nodes": batch} for batch in batches(nodes, _NODES_PER_BATCH))
    for (found,) in pipelined(db, "remove/outside_edges", asked):
        by_hand.update(found["by_hand"])
        foreign.update(found["foreign"])
    lines = [f"edges that were added by hand ({len(by_hand):,})"] if by_hand else []
    if foreign:
        lines.append(
            f"but not the links with your own nodes ({len(foreign):,}): "
            "kgrec's end of each stays, labelled FormerKgNode"
        )
    return lines


def drop_dataset(lock: Lock, dataset: Dataset) -> None:
    with lock.transaction() as db:
        node = db.one("datasets/node", name=dataset.name)["node"]
        db.run("remove/nodes", load=dataset.load, nodes=[node], erase=False)
        lock.mark(db, dataset.load)


def drop_run(lock: Lock, dataset: Dataset, name: str) -> None:
    with lock.transaction() as db:
        runs = [run for run in db.run("runs/list", load=dataset.load) if run["name"] == name]
        discard_runs(db, lock, dataset, runs)
        if any(run["key"] == dataset.published for run in runs):
            save_dataset(db, dataset, published=None)


def erase_user(db: Database, dataset: Dataset, user: str) -> Dataset:
    rows = export.read_interactions(db, dataset, [user])
    db.run("remove/nodes", load=dataset.load, nodes=[require_user(db, dataset, user)], erase=True)
    return save_dataset(
        db,
        dataset,
        fingerprint=amended(dataset.fingerprint, removed=(rows,)),
        forgotten=with_forgotten(dataset, user, rows["time"].dropna()),
    )


def erase_interactions(db: Database, dataset: Dataset, pairs: list[list[str]]) -> Dataset:
    """Each is a user and an item. Both stay, and the user's lists are made anew."""
    users = sorted({user for user, _ in pairs})
    before = export.read_interactions(db, dataset, users)
    withdraw_recommendations(db, dataset, users)
    db.run("remove/interactions", load=dataset.load, pairs=pairs)
    Writer(db, dataset).histories(users)
    after = export.read_interactions(db, dataset, users)
    changed = amended(dataset.fingerprint, added=(after,), removed=(before,))
    return save_dataset(db, dataset, fingerprint=changed)


def retire_items(db: Database, dataset: Dataset, ids: list[str]) -> Dataset:
    """Delete items with every edge and stored reason that names them."""
    load = dataset.load
    audience, offered = db.one("remove/users_of_items", load=load, items=ids)
    before = export.read_interactions(db, dataset, audience)
    items = export.read_items(db, dataset, ids)
    values = export.read_values(db, dataset)
    relations = export.read_relations(db, dataset, derived=False, by_hand=False)
    fingerprint = amended(
        dataset.fingerprint,
        added=(before[~before["item"].isin(ids)],),
        removed=(
            before,
            items,
            values[values["item"].isin(ids)],
            relations[relations["source"].isin(ids) | relations["target"].isin(ids)],
        ),
    )
    # Only a history item can be a reason, so its audience holds every stored reason that names it.
    withdraw_recommendations(db, dataset, list({*audience, *offered}))
    for item in ids:
        orphans = db.one("remove/item_from_values", load=load, item=item)["nodes"]
        node = db.one("lookup/item", load=load, id=item)["node"]
        db.run("remove/nodes", load=load, nodes=[node, *orphans], erase=False)
    Writer(db, dataset).histories(audience)
    titles = items[["id", "name", "year"]].to_json(orient="values")
    return save_dataset(
        db,
        dataset,
        fingerprint=fingerprint,
        retired=(*dataset.retired, *ids),
        retired_titles=(*dataset.retired_titles, *map(json.dumps, json.loads(titles))),
    )
