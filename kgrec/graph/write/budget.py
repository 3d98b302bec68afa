"""Derived RELATED edges, under the edge budget."""

from collections.abc import Iterable, Iterator
from itertools import chain, zip_longest
from math import isqrt
from typing import NamedTuple

from kgrec.graph.connection.database import Database
from kgrec.graph.connection.pipeline import WIDTH, pipelined
from kgrec.graph.datasets import Dataset
from kgrec.tables import Tables
from kgrec.terminal import progress

_EDGES_PER_BATCH = 10_000


class Value(NamedTuple):
    type: str
    id: str
    size: int  # its number of items
    paired: int = 0  # the first so many of them are joined


class Step(NamedTuple):
    """The edges that lead to a value's members from place `low` up to `high`."""

    type: str
    id: str
    low: int
    high: int

    @property
    def edges(self) -> int:
        return pairs(self.high) - pairs(self.low)


class Plan(NamedTuple):
    remove: list[Step]
    add: list[Step]

    @property
    def edges(self) -> int:
        return sum(step.edges for step in self.remove + self.add)


def pairs(members: int) -> int:
    return members * (members - 1) // 2


def stored_values(db: Database, dataset: Dataset) -> list[Value]:
    rows = db.one("materialize/value_sizes", load=dataset.load)["values"]
    return [Value(*row) for row in rows]


def values_of(tables: Tables) -> list[Value]:
    sizes = tables.values.groupby(["type", "id"], as_index=False).size()
    return list(map(Value, *(column.tolist() for _, column in sizes.items())))


def plan(values: Iterable[Value], max_edges: int) -> Plan:
    """What to change so that the rarest values that fit the budget are joined, and no others."""
    steps = Plan([], [])
    spent = 0
    for value in sorted(values, key=lambda value: (value.size, value.type, value.id)):
        spent += pairs(value.size)
        if spent > max_edges and value.paired:
            steps.remove.append(Step(value.type, value.id, 0, value.paired))
        elif spent <= max_edges and value.paired < value.size and value.size > 1:
            steps.add.append(Step(value.type, value.id, value.paired, value.size))
    return steps


def materialize(db: Database, dataset: Dataset, steps: Plan) -> None:
    with progress("Relating items", steps.edges) as advance:
        # Members leave from the end, so that the joined ones are always the first.
        for batch in reversed(list(_batched(steps.remove))):
            db.run("materialize/unrelate", load=dataset.load, steps=[*map(tuple, batch[::-1])])
            advance(sum(step.edges for step in batch))
        work = list(_batched(steps.add)) if db.in_transaction else _interleaved(steps.add)
        asked = ({"load": dataset.load, "steps": [*map(tuple, batch)]} for batch in work)
        for batch, _ in zip(work, pipelined(db, "materialize/relate", asked), strict=True):
            advance(sum(step.edges for step in batch))


def _interleaved(steps: list[Step]) -> list[list[Step]]:
    """Batches for the pipeline. Those of one value lie `WIDTH` apart, so they commit in order."""
    lanes: list[list[Step]] = [[] for _ in range(WIDTH)]
    work = [0] * WIDTH
    for step in sorted(steps, key=lambda step: -step.edges):
        lane = work.index(min(work))
        lanes[lane].append(step)
        work[lane] += step.edges
    idle: list[Step] = []
    return list(chain.from_iterable(zip_longest(*map(_batched, lanes), fillvalue=idle)))


def _batched(steps: list[Step]) -> Iterator[list[Step]]:
    """Batches of about equal work, with large steps cut. None holds a value twice."""
    batch: list[Step] = []
    room = _EDGES_PER_BATCH
    for step in steps:
        while step.edges > room:
            cut = max(step.low + 1, isqrt(2 * (pairs(step.low) + room)))
            yield [*batch, step._replace(high=cut)]
            batch, room, step = [], _EDGES_PER_BATCH, step._replace(low=cut)
        batch.append(step)
        room -= step.edges
    if batch:
        yield batch
