"""Events into the graph as they happen, and the lists that follow from them."""

import math
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from kgrec.graph.connection.database import Database
from kgrec.graph.connection.failures import DatabaseError
from kgrec.graph.datasets import FORMAT, Dataset, save_dataset
from kgrec.graph.publish.recommendations import write_recommendations
from kgrec.graph.write.forgotten import forgotten_until
from kgrec.graph.write.labels import USER_LABEL
from kgrec.observations import Observation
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
    db: Database, dataset: Dataset, events: Sequence[Observation]
) -> tuple[Dataset, list[Observation], list[str]]:
    """Store those that are new. Their users' lists count as stale until they are renewed.

    Returns the dataset after that, the events that were stored, and the users who are new.
    """
    new, first = _not_yet_stored(db, dataset, events), dataset.next_interaction
    if not new:
        return dataset, [], []
    # Where the dataset has no times, they give only the order within the batch.
    new.sort(key=lambda event: math.inf if event.time is None else event.time)
    untimed = {} if dataset.timed else {"time": None}
    (new_users,) = db.one(
        "runs/observe",
        load=dataset.load,
        events=[vars(event) | untimed | {"seq": seq} for seq, event in enumerate(new, first)],
        now=int(time.time()) if dataset.timed else None,
        stale=dataset.published,
        labels=[label for label in dataset.labels if label == USER_LABEL],
    )
    db.run("materialize/histories", load=dataset.load, users=users_of(new))
    changes = {"next_interaction": first + len(new), "observed": True, "format": FORMAT}
    return save_dataset(db, dataset, **changes), new, new_users


def users_of(events: Sequence[Observation]) -> list[str]:
    return [*dict.fromkeys(event.user for event in events)]


def renew(
    db: Database, dataset: Dataset, users: Sequence[str], lists: Sequence[Recommendations]
) -> None:
    """Take back what every run says of the users. Without lists, the published one owes them."""
    stale = None if lists else dataset.published
    db.run("runs/withdraw", load=dataset.load, users=users, run=None, stale=stale)
    if lists and dataset.published:
        write_recommendations(db, dataset, dataset.published, lists)


def _not_yet_stored(
    db: Database, dataset: Dataset, events: Sequence[Observation]
) -> list[Observation]:
    """Nor those that were forgotten with their user."""
    keys = [(event.user, event.item, event.id) for event in events if event.id]
    stored = db.one("lookup/event_ids", load=dataset.load, events=keys)["events"] if keys else ()
    known, new = set(map(tuple, stored)), []
    erased_until = forgotten_until(dataset, {event.user for event in events})
    for event in events:
        key = event.user, event.item, event.id
        is_erased = event.time is not None and event.time <= erased_until.get(event.user, -1)
        if not (is_erased or (event.id and key in known)):
            known.add(key)
            new.append(event)
    return new
