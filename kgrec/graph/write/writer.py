"""Data frames into nodes and edges, in column-shaped batches."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from neo4j import Record

from kgrec.domains import DOMAINS, LATENT
from kgrec.events import PAIR
from kgrec.graph.connection.database import Database
from kgrec.graph.connection.pipeline import Batch, batches, pipelined
from kgrec.graph.datasets import Dataset
from kgrec.graph.write.edge_batches import interaction_batches, membership_batches
from kgrec.graph.write.labels import USER_LABEL, TypeNames
from kgrec.terminal import progress

_ROWS_PER_BATCH = 2_500
_HISTORIES_PER_BATCH = 200


@dataclass(frozen=True)
class Writer:
    """Adds rows that the load does not hold yet. Items, values and interactions carry a `seq`."""

    db: Database
    dataset: Dataset

    def types(self, value_types: dict[str, TypeNames], relations: pd.DataFrame) -> None:
        types: list[dict[str, Any]] = [{"name": LATENT}]
        types += [{"name": name, **vars(names)} for name, names in value_types.items()]
        types += [{"name": name, "given": True} for name in relations["type"].unique()]
        self.db.run("write/types", load=self.dataset.load, types=types)

    def items(self, items: pd.DataFrame) -> None:
        labels = self._labels(DOMAINS[self.dataset.domain].label)
        self.rows("write/items", items, labels=labels)

    def users(self, ids: pd.Series) -> None:
        self.rows("write/users", ids.to_frame("id"), labels=self._labels(USER_LABEL))

    def values(
        self, nodes: pd.DataFrame, memberships: pd.DataFrame, types: dict[str, TypeNames]
    ) -> None:
        created = (
            _column_batches(rows, type=type_, labels=self._labels(types[str(type_)].label))
            for type_, rows in nodes[["id", "name"]].groupby(nodes["type"])
        )
        self._run("write/values", chain.from_iterable(created))
        edge_types = {type_: names.edge for type_, names in types.items()}
        self._run("write/memberships", membership_batches(memberships, edge_types))

    def parents(self, parents: pd.DataFrame) -> None:
        if len(parents):
            grouped = parents.groupby(["type", "id", "parent_type"])["parent"].agg(list)
            self.rows("write/parents", grouped.reset_index(name="parents"))

    def relations(self, relations: pd.DataFrame) -> None:
        self.rows("write/relations", relations.drop(columns="derived"))

    def interactions(self, interactions: pd.DataFrame) -> None:
        self._run("write/interactions", interaction_batches(interactions, self._find))

    def repeats(self, interactions: pd.DataFrame) -> None:
        """Change interactions that are stored already."""
        self._run("write/repeats", interaction_batches(interactions, self._find))

    def events(self, repeats: pd.DataFrame) -> None:
        """All events of some stored interactions, oldest first."""
        types = {"rating": "float64", "time": "float64", "count": "float64", "seq": "int64"}
        types["kind"] = "str"
        table = pa.Table.from_pandas(repeats[[*PAIR, *types]].astype(types).fillna({"kind": ""}))
        lists = table.group_by(PAIR, use_threads=False).aggregate([(c, "list") for c in types])
        self.rows(
            "write/events", lists.to_pandas().rename(columns=lambda c: c.removesuffix("_list"))
        )

    def properties(self, owner: str, rows: pd.DataFrame) -> None:
        """Of stored items or users. An empty cell changes nothing."""
        records = pa.Table.from_pandas(rows, preserve_index=False).to_pylist()
        changes = (
            [row.pop(owner), {name: cell for name, cell in row.items() if cell is not None}]
            for row in records
        )
        pieces = ({"changes": batch} for batch in batches(changes, _ROWS_PER_BATCH))
        self._run(f"write/{owner}_properties", pieces)

    def histories(self, users: Sequence[str]) -> None:
        pieces = ({"users": batch} for batch in batches(users, _HISTORIES_PER_BATCH))
        self._run("materialize/histories", pieces)

    def rows(self, statement: str, frame: pd.DataFrame, **constants: Any) -> None:
        self._run(statement, _column_batches(frame, **constants))

    def _find(self, kind: str, ids: list[str]) -> np.ndarray:
        pieces = ({"id": batch} for batch in batches(ids, _ROWS_PER_BATCH))
        results = self._run(f"write/find_{kind}", pieces)
        found = dict(chain.from_iterable(record["nodes"] for (record,) in results))
        return np.array([found[id_] for id_ in ids], dtype=object)

    def _run(self, statement: str, pieces: Iterable[Batch]) -> list[list[Record]]:
        load = {"load": self.dataset.load}
        return list(pipelined(self.db, statement, (piece | load for piece in pieces)))

    def _labels(self, label: str) -> list[str]:
        return [label] if label in self.dataset.labels else []


def numbered(frame: pd.DataFrame, first: int = 0) -> pd.DataFrame:
    return frame.assign(seq=np.arange(first, first + len(frame)))


def _column_batches(frame: pd.DataFrame, **constants: Any) -> Iterator[Batch]:
    with progress("Writing the catalogue", len(frame)) as advance:
        for start in range(0, len(frame), _ROWS_PER_BATCH):
            rows = frame.iloc[start : start + _ROWS_PER_BATCH]
            yield constants | pa.Table.from_pandas(rows, preserve_index=False).to_pydict()
            advance(_ROWS_PER_BATCH)
