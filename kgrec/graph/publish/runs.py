"""The nodes of runs, and the switch from one published run to the next."""

import json
from dataclasses import dataclass
from itertools import count
from typing import Any

from neo4j import Record

from kgrec.graph.connection.database import Database
from kgrec.graph.connection.lock import Lock
from kgrec.graph.datasets import Dataset, save_dataset

KEPT_RUNS = 3  # the published one and those before it
CATALOGUE = "catalogue"  # in a run's config: the `catalogue_mark` when it was published


@dataclass(frozen=True)
class RunNode:
    name: str
    model: str
    config: dict[str, Any]
    metrics: dict[str, Any]


def catalogue_mark(dataset: Dataset) -> list[int]:
    """Rises when items or values are appended or changed."""
    return [dataset.next_item, dataset.next_value]


def published_run(db: Database, dataset: Dataset) -> RunNode | None:
    return stored_runs(db, dataset).get(dataset.published or "")


def stored_runs(db: Database, dataset: Dataset) -> dict[str, RunNode]:
    """The runs whose edges are in the graph, by key, latest first."""
    return {
        run["key"]: RunNode(
            run["name"], run["model"], json.loads(run["config"]), json.loads(run["metrics"])
        )
        for run in db.run("runs/list", load=dataset.load)
    }


def switch_to(
    db: Database, lock: Lock, dataset: Dataset, key: str, run: RunNode, earlier: list[Record]
) -> Dataset:
    db.run(
        "runs/create",
        load=dataset.load,
        key=key,
        name=run.name,
        model=run.model,
        config=json.dumps(run.config),
        metrics=json.dumps(run.metrics),
        number=earlier[0]["number"] + 1 if earlier else 1,
    )
    lock.unmark(db, dataset.load, key)
    kept = [stored for stored in earlier if stored["name"] != run.name][: KEPT_RUNS - 1]
    discard_runs(db, lock, dataset, [old for old in earlier if old not in kept])
    return save_dataset(db, dataset, published=key)


def discard_runs(db: Database, lock: Lock, dataset: Dataset, runs: list[Record]) -> None:
    """Remove these runs' nodes, and leave their edges to the clearing of leftovers."""
    if runs:
        db.run("remove/nodes", load=dataset.load, nodes=[run["node"] for run in runs], erase=False)
    for run in runs:
        lock.mark(db, dataset.load, run["key"])


def unused_key(name: str, used: set[str]) -> str:
    keys = (name if number == 1 else f"{name}~{number}" for number in count(1))
    return next(key for key in keys if key not in used)
