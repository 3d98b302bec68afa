"""How much a dataset holds."""

from collections import Counter
from dataclasses import dataclass

from kgrec.events import PAIR, repeats_of
from kgrec.graph.connection.database import Database
from kgrec.graph.datasets import Dataset
from kgrec.graph.write import budget
from kgrec.tables import Tables


@dataclass(frozen=True)
class Summary:
    users: int
    items: int
    interactions: int  # pairs of a user and an item
    events: int
    values: dict[str, int]  # distinct values by type
    related: dict[str, int]  # RELATED edges by type, derived or given by the source
    beyond_budget: int  # values that are left as two-hop paths


def summarize_graph(db: Database, dataset: Dataset) -> Summary:
    values = budget.stored_values(db, dataset)
    related = Counter[str](dict(map(tuple, db.run("datasets/count_given", load=dataset.load))))
    for value in values:
        related[value.type] += budget.pairs(value.paired)
    beyond = sum(value.size > max(value.paired, 1) for value in values)
    size = db.one("datasets/size", load=dataset.load)
    types = Counter(value.type for value in values)
    return Summary(
        **size.data(), values=_by_name(types), related=_by_name(related), beyond_budget=beyond
    )


def summarize_tables(tables: Tables, max_edges: int) -> Summary:
    """What `summarize_graph` would say after ingesting these."""
    values = budget.values_of(tables)
    steps = budget.plan(values, max_edges).add
    related = Counter(tables.relations["type"].tolist())
    for step in steps:
        related[step.type] += step.edges
    return Summary(
        users=len(tables.user_ids),
        items=len(tables.items),
        interactions=len(tables.interactions),
        events=count_events(tables),
        values=_by_name(Counter(value.type for value in values)),
        related=_by_name(related),
        beyond_budget=sum(value.size > 1 for value in values) - len(steps),
    )


def count_events(tables: Tables) -> int:
    repeats = repeats_of(tables.interactions, tables.repeats)
    return len(tables.interactions) + (int(repeats.duplicated(PAIR).sum()) if len(repeats) else 0)


def _by_name(counts: Counter[str]) -> dict[str, int]:
    return dict(sorted((+counts).items()))
