"""Publishing a run, whole or not at all."""

from collections import deque
from collections.abc import Callable, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace

from kgrec.errors import KgrecError
from kgrec.graph.connection.database import Database
from kgrec.graph.connection.lock import Lock
from kgrec.graph.connection.locking import locked
from kgrec.graph.connection.pipeline import batches
from kgrec.graph.datasets import Dataset, find_dataset
from kgrec.graph.publish.recommendations import (
    USERS_PER_BATCH,
    read_recommendations,
    replace_recommendations,
    write_recommendations,
)
from kgrec.graph.publish.runs import CATALOGUE, RunNode, catalogue_mark, switch_to, unused_key
from kgrec.graph.read.export import list_users
from kgrec.results.explanation import Recommendations
from kgrec.serving.loading import ranker_of, recommend_users
from kgrec.training.run import Run

_BATCHES_AHEAD = 3

Lists = Callable[[Database, list[str]], Iterable[Recommendations]]  # for these users


def publish_run(db: Database, dataset: Dataset, run: Run) -> None:
    """Write every user's top items with their reasons, and make them the published ones."""
    ranker, info = ranker_of(db, dataset, run), run.info
    about = info.model_dump(mode="json", include={"seed", "protocol", "created", "digest", "given"})
    config = info.settings | about | {CATALOGUE: catalogue_mark(dataset)}
    node = RunNode(info.name, info.model, config, info.metrics)
    published = publish(
        db, dataset, node, lambda db, ids: recommend_users(db, dataset, ranker, ids)
    )
    # Neo4j plans the query now, and not during the first `recommend`.
    for user in db.run("lookup/some_users", load=dataset.load)[:1]:
        read_recommendations(db, published, user["id"], 1)


def publish(db: Database, dataset: Dataset, run: RunNode, lists: Lists) -> Dataset:
    """Write all lists under a new key, then point the dataset at them. Returns its new state.

    Observations go on meanwhile, and those users' lists are written again.
    """
    with locked(db, dataset.name, observable=True) as lock:
        current = find_dataset(db, dataset.name)
        if (current.load, current.fingerprint) != (dataset.load, dataset.fingerprint):
            raise KgrecError(
                f"{dataset.name} was changed by another command meanwhile, so nothing was "
                f"published. Run `kgrec publish {run.name}`."
            )
        earlier = db.run("runs/list", load=current.load)
        key = unused_key(run.name, {stored["key"] for stored in earlier})
        lock.mark(lock.db, current.load, key)
        everyone = lists(db, list_users(db, current))
        _write(lock, everyone, lambda db, batch: write_recommendations(db, current, key, batch))

        def rewrite(db: Database, results: Iterable[Recommendations]) -> None:
            replace_recommendations(db, replace(current, published=key), results)

        while True:
            with lock.transaction() as switch:
                since, current = current.next_interaction, find_dataset(switch, dataset.name)
                late = switch.one("runs/observed_users", load=current.load, since=since)["users"]
                if len(late) <= USERS_PER_BATCH:
                    rewrite(switch, lists(switch, late))
                    return switch_to(switch, lock, current, key, run, earlier)
            _write(lock, lists(db, late), rewrite)


def _write(
    lock: Lock,
    results: Iterable[Recommendations],
    write: Callable[[Database, list[Recommendations]], None],
) -> None:
    """The server writes one batch while the next is being worked out."""

    def write_alone(batch: list[Recommendations]) -> None:
        with lock.transaction() as db:
            write(db, batch)

    with ThreadPoolExecutor(1) as writer:
        pending: deque[Future[None]] = deque()
        for batch in batches(results, USERS_PER_BATCH):
            pending.append(writer.submit(write_alone, batch))
            if len(pending) > _BATCHES_AHEAD:
                pending.popleft().result()
        for written in pending:
            written.result()
