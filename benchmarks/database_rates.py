"""kgrec's rates of writing and reading the graph, beside plain driver code on the same server.

    python -m benchmarks.database_rates [--data NAME] [--rounds N]

The plain code is what the driver's manual teaches: one session, batches of 10,000 row maps under
`UNWIND`, one self-join with `IN TRANSACTIONS`, and a read as rows or as a collected list for each
user. Both sides start from the same data frames, write the same graph and read into a data frame.
"""

import argparse
import json
import os
import secrets
import statistics
import time
from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace
from tempfile import TemporaryDirectory

import neo4j
import pandas as pd

from benchmarks.sources import real
from kgrec.api.datasets import ingest
from kgrec.graph.connection.database import connect
from kgrec.graph.datasets import DEFAULT_MAX_EDGES, find_dataset
from kgrec.graph.read.export import read_interactions
from kgrec.graph.write import budget
from kgrec.server import managed
from kgrec.tables import Tables

ROWS_PER_BATCH = 10_000
COLUMNS = ["item", "rating", "time", "count", "test", "seq"]

USERS = "UNWIND $rows AS r CREATE (:KgUser {load: $load, id: r.user, name: r.user})"
ITEMS = """UNWIND $rows AS r
CREATE (:KgItem {load: $load, id: r.id, name: r.name, year: r.year, text: r.text, seq: r.seq})"""
VALUES = """UNWIND $rows AS r
CREATE (:KgValue {load: $load, type: r.type, id: r.id, name: r.name})"""
MEMBERSHIPS = """UNWIND $rows AS r
MATCH (i:KgItem {load: $load, id: r.item})
MATCH (v:KgValue {load: $load, type: r.type, id: r.id})
CREATE (i)-[:HAS {seq: r.seq}]->(v)"""
INTERACTIONS = """UNWIND $rows AS r
MATCH (u:KgUser {load: $load, id: r.user})
MATCH (i:KgItem {load: $load, id: r.item})
CREATE (u)-[:INTERACTED {rating: r.rating, time: r.time, seq: r.seq, count: r.count}]->(i)"""
ALL_USERS = "MATCH (u:KgUser {load: $load}) WHERE u.id IS NOT NULL "
HISTORIES = f"""{ALL_USERS} CALL (u) {{
  SET u.history = COLLECT {{ MATCH (u)-[r:INTERACTED]->(i) RETURN i.id ORDER BY r.time, r.seq }}
}} IN TRANSACTIONS OF 500 ROWS"""
RELATE = """UNWIND $values AS key
MATCH (v:KgValue {load: $load, type: key[0], id: key[1]})
MATCH (a)-[x:HAS]->(v)<-[y:HAS]-(b) WHERE x.seq < y.seq
CALL (a, b, v) {
  CREATE (a)-[:RELATED {type: v.type, value: v.id, derived: true}]->(b)
} IN TRANSACTIONS OF 10000 ROWS"""
FIELDS = "i.id, r.rating, r.time, r.count, r.test, r.seq"
READ_ROWS = f"{ALL_USERS} MATCH (u)-[r:INTERACTED]->(i) RETURN u.id, {FIELDS}"
READ_LISTS = f"{ALL_USERS} MATCH (u)-[r:INTERACTED]->(i) RETURN u.id, collect([{FIELDS}])"


def measure(
    tables: Tables, *, rounds: int = 1, max_edges: int = DEFAULT_MAX_EDGES, warm_ups: int = 3
) -> dict[str, float]:
    """Interactions or derived edges a second, as medians. What is written stays in the database.

    A new JVM compiles for most of its first minute of work, so some small rounds go uncounted.
    """
    tables = tables.tidy()
    part = replace(tables, interactions=tables.interactions[:100_000])
    for side in (kgrec_rates, plain_rates) * warm_ups:
        side(part, min(max_edges, 100_000))
    rates = defaultdict(list)
    for number in range(rounds):
        for side in (plain_rates, kgrec_rates) if number % 2 else (kgrec_rates, plain_rates):
            for name, rate in side(tables, max_edges).items():
                rates[name].append(rate)
    return {name: statistics.median(values) for name, values in sorted(rates.items())}


def kgrec_rates(tables: Tables, max_edges: int) -> dict[str, float]:
    """`ingest` covers the whole call but materializing: checks, locks and the fingerprint too."""
    started = time.perf_counter()
    result = ingest(tables, dataset=secrets.token_hex(4), max_edges=max_edges, labels=False)
    seconds, materializing = time.perf_counter() - started, result.seconds["materialize"]
    with connect() as db:
        dataset = find_dataset(db, result.dataset)
        return {
            "ingest": result.interactions / (seconds - materializing),
            "materialize": (sum(result.related.values()) - len(tables.relations)) / materializing,
            "export": _read_rate(lambda: read_interactions(db, dataset), result.interactions),
        }


def plain_rates(tables: Tables, max_edges: int) -> dict[str, float]:
    """It relies on the constraints that an ingest has made."""
    load, rows = secrets.token_hex(4), len(tables.interactions)
    steps = budget.plan(budget.values_of(tables), max_edges).add
    with connect() as db, db._session() as session:
        started = time.perf_counter()
        _plain_ingest(session, load, tables)
        written = time.perf_counter()
        made = session.run(RELATE, load=load, values=[step[:2] for step in steps]).consume()
        materializing = time.perf_counter() - written
        assert made.counters.relationships_created == sum(step.edges for step in steps)

        def as_rows() -> pd.DataFrame:
            return session.run(READ_ROWS, load=load).to_df()

        def as_lists() -> pd.DataFrame:
            found = session.run(READ_LISTS, load=load)
            cells = [(user, *row) for user, own in found for row in own]
            return pd.DataFrame(cells, columns=["user", *COLUMNS])

        return {
            "plain ingest": rows / (written - started),
            "plain materialize": made.counters.relationships_created / materializing,
            "plain export": _read_rate(as_lists, rows),
            "plain export by rows": _read_rate(as_rows, rows, times=1),
        }


def _plain_ingest(session: neo4j.Session, load: str, tables: Tables) -> None:
    interactions = tables.interactions.drop(columns="test").astype({"time": "Int64"})
    for statement, frame in (
        (USERS, interactions[["user"]].drop_duplicates()),
        (ITEMS, tables.items),
        (VALUES, tables.values.drop_duplicates(["type", "id"])),
        (MEMBERSHIPS, tables.values.drop(columns="name")),
        (INTERACTIONS, interactions),
    ):
        frame = frame.assign(seq=range(len(frame)))
        for start in range(0, len(frame), ROWS_PER_BATCH):
            batch = frame[start : start + ROWS_PER_BATCH]
            rows = batch.astype(object).where(batch.notna(), None).to_dict("records")
            session.run(statement, load=load, rows=rows).consume()
    session.run(HISTORIES, load=load).consume()


def _read_rate(read: Callable[[], pd.DataFrame], rows: int, times: int = 3) -> float:
    seconds = []
    for _ in range(times):
        started = time.perf_counter()
        assert len(read()) == rows
        seconds.append(time.perf_counter() - started)
    return rows / statistics.median(seconds)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", default="ml-100k")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--max-edges", type=int, default=DEFAULT_MAX_EDGES)
    options = parser.parse_args()
    os.environ.pop("NEO4J_URI", None)
    with TemporaryDirectory() as os.environ["KGREC_HOME"]:
        try:
            tables = real(options.data).tables()
            rates = measure(tables, rounds=options.rounds, max_edges=options.max_edges)
        finally:
            managed.stop()
    print(json.dumps({name: round(rate) for name, rate in rates.items()}, indent=2))


if __name__ == "__main__":
    main()
