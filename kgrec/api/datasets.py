"""Loading datasets, listing them and their runs, and removing what should go."""

from collections.abc import Sequence
from dataclasses import astuple, dataclass, field
from typing import Any

from kgrec.errors import KgrecError
from kgrec.graph.connection.database import Database, connect
from kgrec.graph.connection.leftovers import marked_datasets
from kgrec.graph.connection.lock import Lock
from kgrec.graph.connection.locking import locked
from kgrec.graph.datasets import (
    DEFAULT_MAX_EDGES,
    FORMAT,
    Dataset,
    existing_dataset,
    find_dataset,
    list_datasets,
    reading,
    save_dataset,
)
from kgrec.graph.publish.runs import RunNode, published_run, stored_runs
from kgrec.graph.read.lookup import unknown_user, user_id
from kgrec.graph.read.titles import Titles
from kgrec.graph.write import removal
from kgrec.graph.write.fingerprint import batch_digest
from kgrec.graph.write.forgotten import was_forgotten
from kgrec.graph.write.store import holds
from kgrec.graph.write.summary import Summary, summarize_graph, summarize_tables
from kgrec.ingestion import checks
from kgrec.ingestion.update import Confirm, Outcome, create, make_room, refuse_twin, update
from kgrec.names import check_name, safe_name
from kgrec.publishing.upkeep import changing, renew_stale, renewal
from kgrec.ratings import parse_scale
from kgrec.tables import FileAccount, Tables
from kgrec.training.store import RunInfo, delete_runs, delete_unfinished, list_runs, runs_with_users


@dataclass(frozen=True)
class Ingested(Summary):
    """The whole dataset as it now is, and what became of the rows that were read."""

    dataset: str
    outcome: Outcome
    accounts: list[FileAccount]
    notes: list[str]
    # Of a new load: `write` and `materialize`. The command adds `parse`.
    seconds: dict[str, float] = field(default_factory=dict, compare=False)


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
    events: int | None = None


@dataclass(frozen=True)
class RunListing:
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
    interactions: list[tuple[str, str]] = field(default_factory=list)


def ingest(
    tables: Tables,
    *,
    dataset: str | None = None,
    max_edges: int | None = None,
    append: bool = False,
    replace: bool = False,
    min_user: int = 0,
    min_item: int = 0,
    labels: bool | None = None,
    rating_scale: str | Sequence[float] | None = None,
    dry_run: bool = False,
    confirm: Confirm | None = None,
) -> Ingested:
    """Store tables as a dataset, whole or not at all. The same data twice changes nothing.

    `max_edges`, `labels` and `rating_scale`, such as "1-5", default to what the dataset has.
    `confirm` is asked before `replace` destroys anything.
    """
    if append and (replace or min_user or min_item):
        raise KgrecError(
            "--append goes with none of --replace, --min-user and --min-item. "
            "To filter, ingest all the rows again with --replace."
        )
    if max_edges is not None and not 0 <= max_edges < 2**63:
        raise KgrecError(f"--max-edges is {max_edges}. Give a number of edges, or 0 for none.")
    name = safe_name(tables.name) if dataset is None else check_name(dataset)
    stated = None if rating_scale is None else parse_scale(rating_scale)
    given = {"max_edges": max_edges, "rating_scale": stated}
    settings: dict[str, Any] = {key: value for key, value in given.items() if value is not None}

    tables = checks.prepared(tables, append)
    batches = (batch_digest(tables),)
    if min_user or min_item:
        tables = checks.dense(tables, min_user, min_item)
    if not append:
        checks.note_scale(tables, stated or ())

    def result(summary: Summary, outcome: Outcome, **seconds: float) -> Ingested:
        told = (name, outcome, tables.accounts, tables.notes, seconds)
        return Ingested(*astuple(summary) + told)

    if dry_run:
        return result(
            summarize_tables(tables, settings.get("max_edges", DEFAULT_MAX_EDGES)), "dry run"
        )

    make_room(tables, max_edges, append)
    with connect() as db:
        renew = None
        if append:
            target = find_dataset(db, dataset or (name if existing_dataset(db, name) else None))
            # A change of stock touches no list, and should not wait for torch.
            name, renew = target.name, renewal(target) if len(tables.interactions) else None
        refuse_twin(db, name)
        with locked(db, name) as lock:
            current = find_dataset(db, name) if append else existing_dataset(db, name)
            seconds = {}
            if current and (append or holds(db, current, tables, exactly=replace)):
                outcome = update(lock, current, tables, append, labels, settings, renew)
                summary = summarize_graph(db, find_dataset(db, name))
            elif current and not replace:
                raise KgrecError(
                    f"The dataset {name} exists and holds different data. Pass --replace to "
                    "replace it, --append to add to it, or --dataset with another name."
                )
            else:
                settings["batches"], outcome = batches, "replaced" if current else "created"
                seconds = create(lock, current, tables, labels, settings, confirm)
                summary = summarize_tables(tables, find_dataset(db, name).max_edges)
        if append and not renew:
            renew_stale(db, find_dataset(db, name), tables.notes)
    return result(summary, outcome, **seconds)


def datasets() -> list[DatasetInfo]:
    """Every dataset in the database, by name."""
    with connect() as db:
        return [_describe(db, dataset) for dataset in list_datasets(db)]


def runs(dataset: str | None = None) -> list[RunListing]:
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
    interactions: Sequence[tuple[str, str]] = (),
    dataset: str | None = None,
    confirm: Confirm | None = None,
) -> Forgotten:
    """Erase users, retire items, and remove all events of pairs of a user and an item.

    Items go by id or whole title. Doing it again changes nothing.
    """
    users, items = _each_once(users), _each_once(items)
    if not (users or items or interactions):
        raise KgrecError("Say what to forget, with --user, --item or --interaction.")
    if any(isinstance(pair, str) or len(pair) != 2 for pair in interactions):
        raise KgrecError("Give interactions as a list of pairs, each a user and an item.")
    with connect() as db:
        current = find_dataset(db, dataset)
        users = _each_once([user_id(db, current, user) for user in users])
        pairs = [(user_id(db, current, user), str(item)) for user, item in interactions]
        named = [*users, *(user for user, _ in pairs)]
        for user in set(named) - _nodes(db, current, "user", named).keys():
            if not was_forgotten(current, user) and not _is_in_runs(current, user):
                raise unknown_user(db, current, user)
        renew = renewal(current) if items or pairs else None
        with locked(db, current.name) as lock:
            current = find_dataset(db, current.name)
            if items or pairs:
                find = Titles.read(db, current).find_to_retire
                items, pairs = _each_once([*map(find, items)]), [(u, find(i)) for u, i in pairs]
            stored = db.one("lookup/pairs", load=current.load, pairs=pairs)["pairs"]
            erased, retired = _nodes(db, current, "user", users), _nodes(db, current, "item", items)
            nodes = [*erased.values(), *retired.values()]
            if confirm and (nodes or stored):
                lines = [
                    f"the user {id_}, with their history and recommendations" for id_ in erased
                ]
                lines += [
                    f"the item {id_}, from every history and recommendation" for id_ in retired
                ]
                lines += [
                    f"the events of the user {user} with the item {item}" for user, item in stored
                ]
                confirm("Forgetting", lines + removal.describe_outside_edges(db, current, nodes))
            forgotten = Forgotten(current.name, users, items, interactions=pairs)
            with changing(lock, renew, forgotten.notes) as transaction:
                if stored:
                    current = removal.erase_interactions(transaction, current, stored)
                for user in erased:
                    current = removal.erase_user(transaction, current, user)
                if retired:
                    removal.retire_items(transaction, current, list(retired))
                if nodes or stored:
                    save_dataset(transaction, current, erasures=current.erasures + 1)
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


def _runs(db: Database, name: str, dataset: Dataset | None) -> list[RunListing]:
    saved = {run.name: run for run in list_runs(name)}
    stored = stored_runs(db, dataset) if dataset else {}
    published = stored.get(dataset.published or "") if dataset else None
    in_graph = {run.name: run for run in stored.values()}
    known: list[RunInfo | RunNode] = [*saved.values()]
    known += [run for run in stored.values() if run.name not in saved]
    return [
        RunListing(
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
    lock: Lock, dataset: Dataset | None, known: list[RunListing], confirm: Confirm | None
) -> None:
    if confirm:
        lines = [f"the saved run {run.name}" for run in known if run.saved]
        lines += removal.describe_loss(lock.db, dataset) if dataset else []
        if lines:
            confirm(f"Dropping {lock.dataset}", lines)
    if dataset:
        removal.drop_dataset(lock, dataset)


def _drop_run(
    lock: Lock, dataset: Dataset | None, known: list[RunListing], name: str, confirm: Confirm | None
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
