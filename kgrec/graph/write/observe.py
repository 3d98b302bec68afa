"""One interaction into the graph, with the list that follows from it."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

from kgrec.graph.connection.database import Database
from kgrec.graph.connection.failures import DatabaseError
from kgrec.graph.datasets import FORMAT, Dataset
from kgrec.graph.publish.recommendations import write_recommendations
from kgrec.graph.read.lookup import find_histories
from kgrec.graph.write.labels import USER_LABEL
from kgrec.request import History
from kgrec.results.explanation import Recommendations

_WAIT_SECONDS = 120


@contextmanager
def holding_rows(db: Database, dataset: str) -> Iterator[Database]:
    """A transaction beside which nothing else changes the dataset's interactions or lists."""
    with db.transaction(timeout=_WAIT_SECONDS) as transaction:
        try:
            transaction.run("runs/hold_rows", dataset=dataset)
        except DatabaseError as error:
            if ".Transaction." not in error.code:
                raise
            raise DatabaseError(
                f"Another kgrec command is changing {dataset}, so nothing was stored. "
                "Try again when it is done.",
                error.code,
            ) from error
        yield transaction


def store(
    db: Database, dataset: Dataset, user: str, item: str, rating: float | None
) -> tuple[bool, History]:
    """Make the item the user's latest. Returns whether the user is new, and their history."""
    (new,) = db.one(
        "runs/observe",
        dataset=dataset.name,
        load=dataset.load,
        user=user,
        item=item,
        rating=rating,
        now=int(time.time()) if dataset.timed else None,
        seq=dataset.next_interaction,
        format=FORMAT,
        labels=[label for label in dataset.labels if label == USER_LABEL],
    )
    db.run("materialize/histories", load=dataset.load, users=[user])
    return new, find_histories(db, dataset, [user])[user]


def renew(db: Database, dataset: Dataset, user: str, top: Recommendations | None) -> None:
    """Take back what every run says of the user. Without a new list, the published one owes it."""
    stale = None if top else dataset.published
    db.run("runs/withdraw", load=dataset.load, users=[user], run=None, stale=stale)
    if top and dataset.published:
        write_recommendations(db, dataset, dataset.published, [top])
