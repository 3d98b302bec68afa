"""Writing checked tables: as a new load beside a dataset, or into the dataset in place."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, Literal

from kgrec.errors import KgrecError
from kgrec.graph.connection.database import Database
from kgrec.graph.connection.lock import Lock
from kgrec.graph.datasets import (
    DEFAULT_MAX_EDGES,
    Dataset,
    list_datasets,
    save_dataset,
)
from kgrec.graph.write import append as appending
from kgrec.graph.write.budget import plan, values_of
from kgrec.graph.write.labels import relabel, stored_types
from kgrec.graph.write.properties import update_properties
from kgrec.graph.write.removal import describe_loss
from kgrec.graph.write.store import choose_labels, store
from kgrec.ingestion.checks import account_of, as_dataset_has_them, new_rows
from kgrec.publishing.upkeep import Renew, changing
from kgrec.server import managed
from kgrec.tables import Tables

Outcome = Literal["created", "replaced", "appended", "unchanged", "adjusted", "dry run"]
# Given what would be destroyed, it returns to go on and raises to stop.
Confirm = Callable[[str, list[str]], None]


def make_room(tables: Tables, max_edges: int | None, append: bool) -> None:
    """Tell the managed server what is coming, so that its start can size its memory."""
    if managed.is_in_use():
        nodes = tables.interactions["user"].nunique() + len(tables.items) + len(tables.values)
        edges = len(tables.interactions) + len(tables.values) + len(tables.relations)
        if not append:
            limit = DEFAULT_MAX_EDGES if max_edges is None else max_edges
            edges += plan(values_of(tables), limit).edges
        managed.make_room(nodes, edges, at_once=append)


def create(
    lock: Lock,
    former: Dataset | None,
    tables: Tables,
    labels: bool | None,
    settings: dict[str, Any],
    confirm: Confirm | None,
) -> dict[str, float]:
    """Write a new load and switch to it, keeping the choices that were made for a `former` one."""
    if former:
        if confirm:
            confirm(f"Replacing {former.name}", describe_loss(lock.db, former))
        if labels is None and bool(former.labels) != lock.db.server.managed:  # not the default
            labels = bool(former.labels)
        settings = {"max_edges": former.max_edges, "wording": former.wording} | settings
    return store(lock, tables, replacing=former, labels=labels, **settings)


def update(
    lock: Lock,
    dataset: Dataset,
    tables: Tables,
    append: bool,
    labels: bool | None,
    settings: dict[str, Any],
    renew: Renew | None,
) -> Outcome:
    """Change a dataset in place: its labels, properties and fields, and any appended rows."""
    outcome: Outcome = "unchanged"
    types, wanted = stored_types(lock.db, dataset), dataset.labels
    if append:
        rows, batches = new_rows(lock.db, replace(dataset, **settings), tables)
        types, wanted = appending.extended_types(lock.db, dataset, rows)
    else:
        rows = as_dataset_has_them(lock.db, dataset, tables)
    if labels is not None:
        wanted = choose_labels(lock.db, dataset.domain, types, labels)

    with changing(lock, renew, tables.notes) as db:
        if set(wanted) != set(dataset.labels) or replace(dataset, **settings) != dataset:
            if labels is not None:
                relabel(db, dataset, wanted)
            dataset = save_dataset(db, dataset, labels=wanted, **settings)
            outcome = "adjusted"
        if append:
            appended = appending.append(db, dataset, rows, types)
            save_dataset(db, appended.dataset, batches=batches)
            if account := account_of(tables, len(rows.interactions)):
                account.loaded -= appended.merged
                account.merged += appended.merged
            if appended.changed_items:
                tables.notes.append(f"Known items that changed: {appended.changed_items:,}.")
            if appended.dataset.fingerprint != dataset.fingerprint:
                outcome = "appended"
            dataset = appended.dataset
        _, items, users = update_properties(db, dataset, rows)
        changes = {"Items whose properties": items, "Users whose attributes": users}
        tables.notes += [
            f"{whose} changed: {count:,}." for whose, count in changes.items() if count
        ]
        if (items or users) and outcome != "appended":
            outcome = "appended" if append else "adjusted"
    return outcome


def refuse_twin(db: Database, name: str) -> None:
    """Two such datasets would share a folder of runs on most Macs and on Windows."""
    for other in list_datasets(db):
        if other.name != name and other.name.casefold() == name.casefold():
            raise KgrecError(
                f"The name {name} differs only in case from the dataset {other.name}. "
                "Pass --dataset with that name or another."
            )
