"""Clearing what is half written or replaced.

Whatever is written under a new key is first marked as a leftover, and the transaction that switches
to it moves the mark to what it replaces. So a marked load or run is garbage to whoever holds its
dataset's lock.
"""

import time

from kgrec.graph.connection.database import Database
from kgrec.graph.connection.lock import Lock
from kgrec.graph.connection.pipeline import batches
from kgrec.terminal import progress

_NODES_PER_BATCH = 1_000
_EDGES_PER_BATCH = 10_000
_USERS_PER_BATCH = 250
_GRACE_SECONDS = 10


def marked_datasets(db: Database) -> set[str]:
    return {mark["dataset"] for mark in db.run("leftovers/list")}


def clear(lock: Lock) -> None:
    marks = [mark for mark in lock.db.run("leftovers/list") if mark["dataset"] == lock.dataset]
    still_read = bool(marks) and not _readers_finish(lock.db)
    for _, load, run in marks:
        if run is not None:  # its key may be used again, so it cannot wait
            _delete_run(lock, load, run)
        elif still_read:
            continue  # left to a later command
        else:
            _delete_load(lock.db, load)
        lock.unmark(lock.db, load, run)


def _readers_finish(db: Database) -> bool:
    """Neo4j has no snapshots: a query that began before the switch would see its data vanish."""

    def readers() -> set[str]:
        return {row["query"] for row in db.run("leftovers/readers", label="KgDataset")}

    deadline = time.monotonic() + _GRACE_SECONDS
    earlier = readers()
    while earlier and time.monotonic() < deadline:
        time.sleep(0.02)
        earlier &= readers()
    return not earlier


def _delete_load(db: Database, load: str) -> None:
    nodes = db.one("remove/list_nodes", load=load)["nodes"]
    with progress("Deleting", len(nodes)) as advance:
        for batch in batches(nodes, _NODES_PER_BATCH):
            deleted = _EDGES_PER_BATCH
            while deleted == _EDGES_PER_BATCH:
                (deleted,) = db.one("leftovers/delete_edges", load=load, nodes=batch, most=deleted)
            advance(len(batch))
    for batch in batches(nodes, _NODES_PER_BATCH):
        db.run("remove/nodes", load=load, nodes=batch, erase=False)


def _delete_run(lock: Lock, load: str, run: str) -> None:
    users = lock.db.one("export/users", load=load)["users"]
    for batch in batches(users, _USERS_PER_BATCH):
        with lock.transaction() as db:
            db.run("runs/withdraw_run", load=load, users=batch, run=run)
