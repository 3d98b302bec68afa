"""Loading tables into the graph: anew, in place of a dataset, or on top of one."""

from collections.abc import Callable, Iterable, Sequence
from copy import deepcopy
from dataclasses import dataclass, field, replace
from typing import Any, Literal

from kgrec.errors import KgrecError
from kgrec.explain.explanation import Recommendations
from kgrec.graph import append as appending
from kgrec.graph.budget import plan, values_of
from kgrec.graph.content import batch_digest, fingerprint, storable
from kgrec.graph.database import Database, connect, uses_managed_server
from kgrec.graph.datasets import (
    DEFAULT_MAX_EDGES,
    Dataset,
    existing_dataset,
    find_dataset,
    list_datasets,
    save_dataset,
)
from kgrec.graph.filters import without_items, without_sparse
from kgrec.graph.forgotten import without_forgotten
from kgrec.graph.ingest import choose_labels, holds, store
from kgrec.graph.labels import relabel, stored_types
from kgrec.graph.locking import Lock, locked
from kgrec.graph.lookup import stored_ratings
from kgrec.graph.removal import describe_loss
from kgrec.graph.summary import Summary, summarize_graph, summarize_tables
from kgrec.graph.upkeep import changing
from kgrec.memory import check_ingest
from kgrec.names import check_name, safe_name
from kgrec.ratings import Scale, checked_rating, parse_scale, read_scale
from kgrec.server.managed import make_room
from kgrec.tables import FileAccount, Skipped, Tables

_TAKEN = "these very rows were ingested before"
Outcome = Literal["created", "replaced", "appended", "unchanged", "adjusted", "dry run"]
# Given what would be destroyed, it returns to go on and raises to stop.
Confirm = Callable[[str, list[str]], None]


@dataclass(frozen=True)
class Ingested(Summary):
    """The whole dataset as it now is, and what became of the rows that were read."""

    dataset: str
    outcome: Outcome
    accounts: list[FileAccount]
    notes: list[str]
    # Of a new load: `write` and `materialize`. The command adds `parse`.
    seconds: dict[str, float] = field(default_factory=dict, compare=False)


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
    stated = () if rating_scale is None else parse_scale(rating_scale)
    tables = _prepared(tables, append)
    batch = batch_digest(tables)
    if min_user or min_item:
        tables = _dense(tables, min_user, min_item)
    if not append:
        _note_scale(tables, stated)
    if dry_run:
        summary = summarize_tables(tables, DEFAULT_MAX_EDGES if max_edges is None else max_edges)
        return _result(summary, name, "dry run", tables)

    _make_room(tables, max_edges, append)
    with connect() as db:
        if append:
            own_name = dataset or (name if existing_dataset(db, name) else None)
            name = find_dataset(db, own_name).name
        _refuse_twin(db, name)
        with locked(db, name) as lock:
            current = find_dataset(db, name) if append else existing_dataset(db, name)
            if current and (append or _is_kept(current, tables, replace)):
                given = {"max_edges": max_edges, "rating_scale": stated or None}
                settings: dict[str, Any] = {
                    key: value for key, value in given.items() if value is not None
                }
                outcome = _update(lock, current, tables, append, labels, settings)
                return _result(summarize_graph(db, find_dataset(db, name)), name, outcome, tables)
            if current:
                _allow_replacing(db, current, replace, confirm)
                labels = _labels_after(db, current) if labels is None else labels
            if max_edges is None:
                max_edges = current.max_edges if current else DEFAULT_MAX_EDGES
            settings = {"max_edges": max_edges, "rating_scale": stated, "batches": (batch,)}
            seconds = store(lock, tables, replacing=current, labels=labels, **settings)
    summary = summarize_tables(tables, max_edges)
    result = _result(summary, name, "replaced" if current else "created", tables)
    result.seconds.update(seconds)
    return result


def recommend_anew(db: Database, dataset: Dataset, users: list[str]) -> Iterable[Recommendations]:
    from kgrec.api.serving import recommend_for_users  # imports torch

    return recommend_for_users(db, dataset, users)


def _prepared(tables: Tables, append: bool) -> Tables:
    """A storable copy, to whose accounts and notes the ingest may add."""
    check_ingest(len(tables.interactions))
    tables = storable(tables)
    tables.accounts, tables.notes = deepcopy(tables.accounts), list(tables.notes)
    if tables.interactions.empty and not append:
        raise KgrecError("There are no interactions to load. Check the file and its columns.")
    if tables.only_to_append and not append:
        raise KgrecError(tables.only_to_append)
    return tables


def _dense(tables: Tables, min_user: int, min_item: int) -> Tables:
    dense = without_sparse(tables, min_user, min_item)
    if dense.interactions.empty:
        raise KgrecError("No interaction is left after --min-user and --min-item. Lower them.")
    return _account_for(tables, dense, "below --min-user or --min-item")


def _note_scale(tables: Tables, stated: Sequence[float]) -> None:
    ratings = tables.interactions["rating"].dropna()
    scale = read_scale(ratings, stated)
    if scale is None:
        notes = ["The ratings look like amounts, so none counts as a dislike."] * (len(ratings) > 0)
    elif stated:
        _check_ratings(tables, scale)
        notes = [scale.describe()]
    else:
        stray = int((~scale.holds(ratings) & (ratings != scale.unrated)).sum())
        notes = [scale.describe(), *[f"{stray:,} outside it count as not rated."] * bool(stray)]
    if notes:
        tables.notes.append(" ".join(notes + ["--rating-scale states a scale."] * (not stated)))


def _check_ratings(tables: Tables, scale: Scale | None) -> None:
    for rating in tables.interactions["rating"].dropna().unique():
        checked_rating(rating, scale)


def _make_room(tables: Tables, max_edges: int | None, append: bool) -> None:
    """Tell the managed server what is coming, so that its start can size its memory."""
    if uses_managed_server():
        nodes = tables.interactions["user"].nunique() + len(tables.items) + len(tables.values)
        edges = len(tables.interactions) + len(tables.values) + len(tables.relations)
        if not append:
            limit = DEFAULT_MAX_EDGES if max_edges is None else max_edges
            edges += plan(values_of(tables), limit).edges
        make_room(nodes, edges, at_once=append)


def _is_kept(dataset: Dataset, tables: Tables, replace: bool) -> bool:
    """The fingerprint does not cover what `observe` recorded, which only `replace` discards."""
    return not (replace and dataset.observed) and holds(dataset, tables)


def _update(
    lock: Lock,
    dataset: Dataset,
    tables: Tables,
    append: bool,
    labels: bool | None,
    settings: dict[str, Any],
) -> Outcome:
    """Change a dataset in place: its labels, other fields and, when appending, its rows."""
    outcome: Outcome = "unchanged"
    types, wanted = stored_types(lock.db, dataset), dataset.labels
    if append:
        rows, batches = _new_rows(lock.db, replace(dataset, **settings), tables)
        types, wanted = appending.extended_types(lock.db, dataset, rows)
    if labels is not None:
        wanted = choose_labels(lock.db, dataset.domain, types, labels)

    with changing(lock, recommend_anew, tables.notes) as db:
        if set(wanted) != set(dataset.labels) or replace(dataset, **settings) != dataset:
            if labels is not None:
                relabel(db, dataset, wanted)
            dataset = save_dataset(db, dataset, labels=wanted, **settings)
            outcome = "adjusted"
        if append:
            appended = appending.append(db, dataset, rows, types)
            save_dataset(db, appended.dataset, batches=batches)
            _account_for_append(tables, rows, appended)
            if appended.dataset.fingerprint != dataset.fingerprint:
                outcome = "appended"
    return outcome


def _new_rows(db: Database, dataset: Dataset, tables: Tables) -> tuple[Tables, tuple[str, ...]]:
    """What the dataset is to take of the tables, and its `batches` after that."""
    appending.check_fit(dataset, tables)
    batch, rows = batch_digest(tables), appending.as_the_dataset_reads(db, dataset, tables)
    tables.notes[:] = rows.notes
    rows.notes = tables.notes
    if not {batch, fingerprint(tables)}.isdisjoint(dataset.batches):
        rows = _account_for(rows, replace(rows, interactions=rows.interactions[:0]), _TAKEN)
    rows = _account_for(rows, without_items(rows, dataset.retired), "the item was retired")
    rows = _account_for(rows, without_forgotten(rows, dataset), "the user was forgotten")
    ratings = stored_ratings(db, dataset)
    if dataset.rating_scale:  # then only the mark for "not rated" is read from them
        ratings += rows.interactions["rating"].unique().tolist()
    _check_ratings(rows, read_scale(ratings, dataset.rating_scale))
    return rows, tuple(dict.fromkeys([*dataset.batches, batch]))


def _labels_after(db: Database, dataset: Dataset) -> bool | None:
    """The choice that was made for the dataset, or None where it had the server's default."""
    labelled = bool(dataset.labels)
    return None if labelled == db.server.managed else labelled


def _allow_replacing(
    db: Database, dataset: Dataset, replace: bool, confirm: Confirm | None
) -> None:
    if not replace:
        raise KgrecError(
            f"The dataset {dataset.name} exists and holds different data. Pass --replace to "
            "replace it, --append to add to it, or --dataset with another name."
        )
    if confirm:
        confirm(f"Replacing {dataset.name}", describe_loss(db, dataset))


def _refuse_twin(db: Database, name: str) -> None:
    """Two such datasets would share a folder of runs on most Macs and on Windows."""
    for other in list_datasets(db):
        if other.name != name and other.name.casefold() == name.casefold():
            raise KgrecError(
                f"The name {name} differs only in case from the dataset {other.name}. "
                "Pass --dataset with that name or another."
            )


def _account_of(tables: Tables, rows: int) -> FileAccount | None:
    """The account of the file that gave the interactions, if it can be told."""
    return next((account for account in tables.accounts if account.loaded == rows), None)


def _account_for(tables: Tables, kept: Tables, reason: str) -> Tables:
    """Returns `kept`, which shares its accounts and notes with `tables`."""
    if rows := len(tables.interactions) - len(kept.interactions):
        if account := _account_of(tables, len(tables.interactions)):
            account.loaded -= rows
            account.skipped.append(Skipped(reason, rows, []))
        else:
            tables.notes.append(f"Interactions skipped ({reason}): {rows:,}.")
    return kept


def _account_for_append(tables: Tables, rows: Tables, appended: appending.Appended) -> None:
    if account := _account_of(tables, len(rows.interactions)):
        account.loaded -= appended.merged
        account.merged += appended.merged
    if appended.changed_items:
        tables.notes.append(f"Known items that changed: {appended.changed_items:,}.")


def _result(summary: Summary, name: str, outcome: Outcome, tables: Tables) -> Ingested:
    return Ingested(
        **vars(summary), dataset=name, outcome=outcome, accounts=tables.accounts, notes=tables.notes
    )
