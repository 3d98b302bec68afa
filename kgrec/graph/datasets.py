"""The node from which every query starts."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, fields, replace
from typing import Any

from kgrec.errors import KgrecError
from kgrec.files import check_format
from kgrec.graph.connection.database import Database
from kgrec.graph.connection.failures import DatabaseError
from kgrec.properties import Type

FORMAT = 2  # 1 lacks the lists of events, so each of its edges reads as one event
DEFAULT_MAX_EDGES = 1_000_000


@dataclass(frozen=True)
class Dataset:
    name: str
    load: str
    published: str | None = None  # the key of the published run
    ordered: bool = False
    domain: str = "item"
    fingerprint: str = ""  # of the content as it is now
    origin: str = ""  # the fingerprint before anything was appended or forgotten
    max_edges: int = DEFAULT_MAX_EDGES
    retired: tuple[str, ...] = ()
    retired_titles: tuple[str, ...] = ()  # each a retired item's id, name and year, as JSON
    forgotten: tuple[str, ...] = ()  # see forgotten.py
    erasures: int = 0  # rises with each `forget`
    item_changes: int = 0  # rises with each append that changes items, values or given edges
    rating_scale: tuple[float, ...] = ()  # the lowest and the highest, if the user stated them
    choices: str = "{}"  # `Tables.choices`, as JSON
    wording: str = ""  # its own sentences, as TOML
    kinds: tuple[str, ...] = ()  # of event, the goal first
    # As JSON: the type of each of the items' properties, and of the users' attributes.
    item_properties: str = "{}"
    user_properties: str = "{}"
    revision: int = 0  # rises when items' properties change, and again after that commit
    labels: tuple[str, ...] = ()  # the plain labels that its nodes carry
    timed: bool = False
    observed: bool = False  # whether `observe` has recorded anything
    batches: tuple[str, ...] = ()  # a digest of each batch of interactions that it has taken
    # Set by a change and cleared after its commit, of which a reader may see a part. Whoever keeps
    # what they read then knows to read it again.
    committing: bool = False
    # The next `seq` in each table.
    next_interaction: int = 0
    next_item: int = 0
    next_value: int = 0
    format: int = FORMAT

    @property
    def goal(self) -> str:
        return self.kinds[0] if self.kinds else ""

    @property
    def lineage(self) -> str:
        """Stays the same for as long as the dataset only gains rows."""
        return f"{self.load}/{self.erasures}"

    def properties_of(self, owner: str) -> dict[str, Type]:
        """`owner` is "item" or "user"."""
        return dict(json.loads(getattr(self, f"{owner}_properties")))


def list_datasets(db: Database) -> list[Dataset]:
    """All datasets by name, those of a newer format too."""
    return [_dataset(record["properties"]) for record in db.run("datasets/list")]


def existing_dataset(db: Database, name: str) -> Dataset | None:
    return next((_readable(found) for found in list_datasets(db) if found.name == name), None)


def find_dataset(db: Database, name: str | None = None) -> Dataset:
    """The dataset of this name or, without a name, the only one."""
    datasets = list_datasets(db)
    if not datasets:
        raise KgrecError(
            "The database holds no dataset. Load one with `kgrec ingest`, or try `kgrec demo`."
        )
    matches = [dataset for dataset in datasets if name in (None, dataset.name)]
    if len(matches) == 1:
        return _readable(matches[0])
    cause = "There are several datasets" if name is None else f"There is no dataset {name!r}"
    names = ", ".join(dataset.name for dataset in datasets)
    raise KgrecError(f"{cause}. Pass --dataset with one of: {names}.")


@contextmanager
def reading(db: Database, *datasets: Dataset) -> Iterator[None]:
    """Whatever the block reads of these datasets is whole, or else it ends in an error.

    Neo4j has no snapshots. But a load is deleted only after its dataset has let go of it.
    """

    def check() -> None:
        loads = {dataset.load for dataset in list_datasets(db)}
        for gone in (dataset for dataset in datasets if dataset.load not in loads):
            raise DatabaseError(f"{gone.name} was replaced or dropped just now. Try again.")

    try:
        yield
    except Exception:  # half a load can make anything fail
        check()
        raise
    check()


def save_dataset(db: Database, dataset: Dataset, **changes: Any) -> Dataset:
    """Write these changes, and no others, to the dataset's node. The caller holds its lock."""
    db.run("datasets/save", name=dataset.name, properties=changes)
    return replace(dataset, **changes)


def _dataset(properties: dict[str, Any]) -> Dataset:
    known = {field.name for field in fields(Dataset)}
    stored = {
        key: tuple(value) if isinstance(value, list) else value
        for key, value in properties.items()
        if key in known
    }
    # A dataset without `batches` has the fingerprints of its first and its latest ingest.
    batches = tuple(filter(None, map(properties.get, ("origin", "last_append"))))
    arguments: dict[str, Any] = {"load": "", "batches": batches, **stored}
    return Dataset(**arguments)


def _readable(dataset: Dataset) -> Dataset:
    check_format(f"The graph of dataset {dataset.name!r}", dataset.format, FORMAT)
    return dataset
