"""Bringing derived edges and published recommendations in line with a change to the data."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager

from kgrec.errors import KgrecError
from kgrec.graph.connection.database import Database
from kgrec.graph.connection.failures import DatabaseError
from kgrec.graph.connection.lock import Lock
from kgrec.graph.connection.locking import locked
from kgrec.graph.datasets import Dataset, find_dataset, save_dataset
from kgrec.graph.publish.recommendations import replace_recommendations
from kgrec.graph.write import budget
from kgrec.results.explanation import Recommendations

Renew = Callable[[Database, Dataset, list[str]], Iterable[Recommendations]]

# Up to here the upkeep joins the change's own transaction. More would not fit a small heap.
_EDGES_AT_ONCE = 100_000
_USERS_AT_ONCE = 1_000


def renewal(dataset: Dataset) -> Renew | None:
    """Lists from the published run. Call it before taking the lock, since it imports torch."""
    if dataset.published is None:
        return None
    from kgrec.serving.loading import ranker_for, recommend_users

    return lambda db, dataset, users: recommend_users(db, dataset, ranker_for(db, dataset), users)


def renew_stale(db: Database, dataset: Dataset, notes: list[str]) -> None:
    """For after a change that was made without a `renewal`."""
    if db.one("runs/stale_users", load=dataset.load, run=dataset.published)["users"]:
        renew = renewal(dataset)
        with locked(db, dataset.name) as lock, changing(lock, renew, notes):
            pass


@contextmanager
def changing(lock: Lock, renew: Renew | None, notes: list[str]) -> Iterator[Database]:
    """One transaction for a change in place, followed by its upkeep.

    The upkeep is worked out from the graph alone, so a later change finishes what one left undone.
    """
    with lock.transaction() as db:
        before = find_dataset(db, lock.dataset)
        yield db
        if (dataset := find_dataset(db, lock.dataset)).fingerprint != before.fingerprint:
            dataset = save_dataset(db, dataset, committing=True)
        steps = budget.plan(budget.stored_values(db, dataset), dataset.max_edges)
        stale = db.one("runs/stale_users", load=dataset.load, run=dataset.published)["users"]
        if relate_now := steps.edges <= _EDGES_AT_ONCE:
            budget.materialize(db, dataset, steps)
        if refresh_now := len(stale) <= _USERS_AT_ONCE:
            notes += _refresh(db, dataset, stale, renew)
    revision = dataset.revision + (dataset.revision != before.revision)
    dataset = save_dataset(lock.db, dataset, committing=False, revision=revision)
    if not refresh_now:
        notes += _refresh(lock.db, dataset, stale, renew)
    if not relate_now:
        budget.materialize(lock.db, dataset, steps)


def _refresh(db: Database, dataset: Dataset, users: list[str], renew: Renew | None) -> list[str]:
    if not users or renew is None:
        return []
    try:
        replace_recommendations(db, dataset, renew(db, dataset, users))
    except DatabaseError:
        raise
    except KgrecError as error:
        return [
            f"Users whose recommendations were withdrawn and not renewed: {len(users):,}. {error}"
        ]
    return [f"Users whose recommendations were renewed: {len(users):,}."]
