"""What a dataset takes of a loader's tables, with an account of every row that it does not."""

import json
from collections.abc import Sequence
from copy import deepcopy
from dataclasses import replace

from kgrec.errors import KgrecError
from kgrec.graph.connection.database import Database
from kgrec.graph.datasets import Dataset
from kgrec.graph.read.export import read_parents, read_values
from kgrec.graph.read.lookup import stored_ratings
from kgrec.graph.write.fingerprint import batch_digest, fingerprint
from kgrec.graph.write.forgotten import forgotten_until
from kgrec.graph.write.labels import stored_types
from kgrec.ingestion.filters import without_items, without_rows_until, without_sparse
from kgrec.ingestion.parents import with_parents
from kgrec.ingestion.properties import with_typed_properties
from kgrec.ingestion.storable import storable
from kgrec.kinds import clean_kind, is_purchase, with_goal_first
from kgrec.memory import check_ingest
from kgrec.properties import RESERVED
from kgrec.ratings import Scale, checked_rating, read_scale
from kgrec.tables import FileAccount, Skipped, Tables

_TAKEN = "these very rows were ingested before"


def prepared(tables: Tables, append: bool) -> Tables:
    """A storable copy, to whose accounts and notes the ingest may add."""
    check_ingest(len(tables.interactions))
    tables = storable(tables)
    tables.accounts, tables.notes = deepcopy(tables.accounts), list(tables.notes)
    if len(tables.parents) and not append:
        tables = storable(with_parents(tables))
    if tables.interactions.empty and not append:
        raise KgrecError(
            "There are no interactions to load. Check the file and its columns or, to change a "
            "dataset's items or users, pass --append."
        )
    tables.goal = clean_kind(tables.goal)
    if append:
        return tables
    if tables.only_to_append:
        raise KgrecError(tables.only_to_append)
    if kinds := with_goal_first(tables.kinds, tables.goal):
        if kinds[0] not in tables.kinds and tables.interactions["kind"].notna().all():
            raise KgrecError(f"No event is of the kind {kinds[0]!r}. Try: {', '.join(kinds[1:])}.")
        tables.goal = kinds[0]
        if tables.domain == "item" and is_purchase(tables.goal):
            tables.domain = "product"
        tables.notes.append(f"Kinds of event: {', '.join(kinds)}. The first is the goal.")
    return with_typed_properties(tables, {}, {})


def dense(tables: Tables, min_user: int, min_item: int) -> Tables:
    kept = without_sparse(tables, min_user, min_item)
    if kept.interactions.empty:
        raise KgrecError("No interaction is left after --min-user and --min-item. Lower them.")
    return account_for(tables, kept, "below --min-user or --min-item")


def note_scale(tables: Tables, stated: Sequence[float]) -> None:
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


def new_rows(db: Database, dataset: Dataset, tables: Tables) -> tuple[Tables, tuple[str, ...]]:
    """What the dataset is to take of the tables, and its `batches` after that."""
    _check_fit(dataset, tables)
    batch, rows = batch_digest(tables), tables
    if tables.reread:
        typed = {f"{owner} properties": dataset.properties_of(owner) for owner in RESERVED}
        earlier = json.loads(dataset.choices) | typed
        rows = storable(tables.reread(tables, earlier, read_values(db, dataset)))
        tables.notes[:], rows.notes = rows.notes, tables.notes
    if len(known := read_parents(db, dataset)) or len(rows.parents):
        rows = storable(with_parents(rows, read_values(db, dataset), known))
    rows = as_dataset_has_them(db, dataset, rows)
    if not {batch, fingerprint(tables)}.isdisjoint(dataset.batches):
        rows = account_for(rows, replace(rows, interactions=rows.interactions[:0]), _TAKEN)
    rows = account_for(rows, without_items(rows, dataset.retired), "the item was retired")
    until = forgotten_until(dataset, rows.interactions["user"].unique())
    rows = account_for(rows, without_rows_until(rows, until), "the user was forgotten")
    ratings = stored_ratings(db, dataset)
    if dataset.rating_scale:  # then only the mark for "not rated" is read from them
        ratings += rows.interactions["rating"].unique().tolist()
    _check_ratings(rows, read_scale(ratings, dataset.rating_scale))
    taken = [batch] if len(tables.interactions) else []
    return rows, tuple(dict.fromkeys([*dataset.batches, *taken]))


def as_dataset_has_them(db: Database, dataset: Dataset, tables: Tables) -> Tables:
    """The tables, with their properties under the dataset's names and of its types."""
    known = dataset.properties_of("item"), dataset.properties_of("user")
    return with_typed_properties(tables, *known, stored_types(db, dataset))


def _check_fit(dataset: Dataset, tables: Tables) -> None:
    if "item" not in (dataset.domain, tables.domain) and dataset.domain != tables.domain:
        raise KgrecError(
            f"{dataset.name} holds the domain {dataset.domain!r}, and these rows are of "
            f"{tables.domain!r}. Pass --dataset with the one to append to."
        )
    if dataset.timed and len(tables.interactions) and not tables.interactions["time"].count():
        raise KgrecError(
            f"The interactions of {dataset.name} have times, and the new rows have none, so their "
            "place in a history is unknown. Add a time column."
        )
    if dataset.kinds[1:] and len(tables.interactions) and not tables.kinds:
        raise KgrecError(
            f"The events of {dataset.name} have kinds, and the new rows have none. Add a column "
            "of kinds, and name it with --event-col."
        )


def account_of(tables: Tables, rows: int) -> FileAccount | None:
    """The account of the file that gave the interactions, if it can be told."""
    return next((account for account in tables.accounts if account.loaded == rows), None)


def account_for(tables: Tables, kept: Tables, reason: str) -> Tables:
    """Returns `kept`, which shares its accounts and notes with `tables`."""
    if rows := len(tables.interactions) - len(kept.interactions):
        if account := account_of(tables, len(tables.interactions)):
            account.loaded -= rows
            account.skipped.append(Skipped(reason, rows, []))
        else:
            tables.notes.append(f"Interactions skipped ({reason}): {rows:,}.")
    return kept
