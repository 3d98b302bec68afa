"""Loading datasets, listing them and their runs, and removing what should go."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from kgrec.api.ingest import Confirm, recommend_anew
from kgrec.api.ingest import Ingested as Ingested
from kgrec.api.ingest import ingest as ingest
from kgrec.errors import KgrecError
from kgrec.graph import removal
from kgrec.graph.database import Database, connect
from kgrec.graph.datasets import (
    FORMAT,
    Dataset,
    existing_dataset,
    find_dataset,
    list_datasets,
    reading,
)
from kgrec.graph.forgotten import was_forgotten
from kgrec.graph.leftovers import marked_datasets
from kgrec.graph.locking import Lock, locked
from kgrec.graph.lookup import Titles, unknown_user, user_id
from kgrec.graph.runs import RunRecord, published_run, stored_runs
from kgrec.graph.upkeep import changing
from kgrec.training.store import RunInfo, delete_runs, delete_unfinished, list_runs, runs_with_users


@dataclass(frozen=True)
class DatasetInfo:
    name: str
    format: int
    # Unknown where the format is newer than this kgrec's.
    domain: str | None = None
    ordered: bool | None = None
    users: int | None = None
    items: int | None = None
    interactions: int | None = None
    published: str | None = None  # the run's name


@dataclass(frozen=True)
class RunStatus:
    name: str
    model: str
    metrics: dict[str, Any]
    published: bool
    in_graph: bool  # its recommendations are stored, if only for comparison
    saved: bool  # its files are on this machine


@dataclass(frozen=True)
class Dropped:
    dataset: str
    run: str | None = None


@dataclass(frozen=True)
class Forgotten:
    dataset: str
    users: list[str]
    items: list[str]
    notes: list[str] = field(default_factory=list)


def datasets() -> list[DatasetInfo]:
    """Every dataset in the database, by name."""
    with connect() as db:
        return [_describe(db, dataset) for dataset in list_datasets(db)]


def runs(dataset: str | None = None) -> list[RunStatus]:
    """A dataset's runs: those saved on this machine, then those that only the graph holds."""
    with connect() as db:
        name = _name_of(db, dataset)
        return _runs(db, name, existing_dataset(db, name))


def drop(
    dataset: str | None = None, *, run: str | None = None, confirm: Confirm | None = None
) -> Dropped:
    """Remove a dataset with all its runs, or one run, from the graph and from this machine."""
    with connect() as db:
        name = _name_of(db, dataset)
        with locked(db, name) as lock:
            current = existing_dataset(db, name)
            known = _runs(db, name, current)
            if run is None:
                _drop_dataset(lock, current, known, confirm)
            else:
                _drop_run(lock, current, known, run, confirm)
            delete_runs(name, run)
    return Dropped(name, run)


def forget(
    *,
    users: Sequence[str] = (),
    items: Sequence[str] = (),
    dataset: str | None = None,
    confirm: Confirm | None = None,
) -> Forgotten:
    """Erase users and retire items, by id or whole title. Doing it again changes nothing."""
    users, items = _each_once(users), _each_once(items)
    if not users and not items:
        raise KgrecError("Say what to forget, with --user or --item.")
    with connect() as db, locked(db, find_dataset(db, dataset).name) as lock:
        current = find_dataset(db, lock.dataset)
        users = _each_once([user_id(db, current, user) for user in users])
        items = _each_once([*map(Titles(db, current).find_to_retire, items)]) if items else []
        user_nodes = _nodes(db, current, "user", users)
        item_nodes = _nodes(db, current, "item", items)
        for user in users:
            if not (
                user in user_nodes or was_forgotten(current, user) or _is_in_runs(current, user)
            ):
                raise unknown_user(db, current, user)
        if confirm and (nodes := [*user_nodes.values(), *item_nodes.values()]):
            lines = [
                f"the user {user}, with their history and recommendations" for user in user_nodes
            ]
            lines += [
                f"the item {item}, from every history and recommendation" for item in item_nodes
            ]
            confirm("Forgetting", lines + removal.describe_outside_edges(db, current, nodes))
        forgotten = Forgotten(current.name, users, items)
        with changing(lock, recommend_anew, forgotten.notes) as transaction:
            for user in user_nodes:
                current = removal.erase_user(transaction, current, user)
            if item_nodes:
                removal.retire_items(transaction, current, list(item_nodes))
    if users:
        _erase_from_runs(current, users)
    return forgotten


def _nodes(db: Database, dataset: Dataset, kind: str, ids: list[str]) -> dict[str, str]:
    """The element ids of those that are in the graph."""
    found = {id_: db.run(f"lookup/{kind}", load=dataset.load, id=id_) for id_ in ids}
    return {id_: records[0]["node"] for id_, records in found.items() if records}


def _is_in_runs(dataset: Dataset, user: str) -> bool:
    for folder in runs_with_users(dataset.name):
        from kgrec.training.run import users_in  # imports torch

        if user in users_in(folder):
            return True
    return False


def _erase_from_runs(dataset: Dataset, users: list[str]) -> None:
    delete_unfinished(dataset.name)
    for folder in runs_with_users(dataset.name):
        from kgrec.training.run import forget_in  # imports torch

        forget_in(folder, set(users))


def _describe(db: Database, dataset: Dataset) -> DatasetInfo:
    if dataset.format > FORMAT:
        return DatasetInfo(dataset.name, dataset.format)
    with reading(db, dataset):
        run, size = published_run(db, dataset), db.one("datasets/size", load=dataset.load)
    return DatasetInfo(
        dataset.name,
        dataset.format,
        dataset.domain,
        dataset.ordered,
        **size.data(),
        published=run.name if run else None,
    )


def _name_of(db: Database, dataset: str | None) -> str:
    """A dataset may be gone from the graph and still have saved runs, or half a drop behind it."""
    unfinished = sorted(marked_datasets(db))
    if dataset is None and len(unfinished) == 1 and not list_datasets(db):
        return unfinished[0]
    if dataset is not None and (list_runs(dataset) or dataset in unfinished):
        return dataset
    return find_dataset(db, dataset).name


def _runs(db: Database, name: str, dataset: Dataset | None) -> list[RunStatus]:
    saved = {run.name: run for run in list_runs(name)}
    stored = stored_runs(db, dataset) if dataset else {}
    published = stored.get(dataset.published or "") if dataset else None
    in_graph = {run.name: run for run in stored.values()}
    known: list[RunInfo | RunRecord] = [*saved.values()]
    known += [run for run in stored.values() if run.name not in saved]
    return [
        RunStatus(
            run.name,
            run.model,
            run.metrics,
            published=published is not None and run.name == published.name,
            in_graph=run.name in in_graph,
            saved=run.name in saved,
        )
        for run in known
    ]


def _drop_dataset(
    lock: Lock, dataset: Dataset | None, known: list[RunStatus], confirm: Confirm | None
) -> None:
    if confirm:
        lines = [f"the saved run {run.name}" for run in known if run.saved]
        lines += removal.describe_loss(lock.db, dataset) if dataset else []
        if lines:
            confirm(f"Dropping {lock.dataset}", lines)
    if dataset:
        removal.drop_dataset(lock, dataset)


def _drop_run(
    lock: Lock, dataset: Dataset | None, known: list[RunStatus], name: str, confirm: Confirm | None
) -> None:
    run = next((run for run in known if run.name == name), None)
    if run is None:
        raise KgrecError(f"{lock.dataset} has no run {name!r}. `kgrec runs` lists them.")
    if confirm:
        lines = ["its saved files"] if run.saved else []
        if run.in_graph:
            published = ", which are the published ones" if run.published else ""
            lines.append(f"its recommendations in the graph{published}")
        confirm(f"Dropping the run {name} of {lock.dataset}", lines)
    if dataset:
        removal.drop_run(lock, dataset, name)


def _each_once(ids: Sequence[str]) -> list[str]:
    return [ids] if isinstance(ids, str) else list(dict.fromkeys(map(str, ids)))
