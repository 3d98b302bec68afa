"""kgrec's rates of writing and reading the graph, beside plain driver code on the same server.

The plain code is what the driver's manual teaches: one session, batches of 10,000 row maps under
`UNWIND`, one self-join with `IN TRANSACTIONS`, and a read as a collected list for each user.
Both sides start from the same data frames, write the same graph and read into a data frame.
"""

import secrets
import statistics
import time
from collections.abc import Callable
from dataclasses import replace

import neo4j
import pandas as pd

from benchmarks.datasets import source
from benchmarks.timing import print_table, scratch_home, timed
from kgrec.api.datasets import ingest
from kgrec.graph.connection.database import connect
from kgrec.graph.datasets import find_dataset
from kgrec.graph.read.export import read_interactions
from kgrec.graph.write import budget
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
READ_LISTS = f"{ALL_USERS} MATCH (u)-[r:INTERACTED]->(i) RETURN u.id, collect([{FIELDS}])"


def database(dataset: str, rounds: int = 3, max_edges: int = 200_000) -> None:
    """Edges written and read in a second by kgrec and by plain driver code, as medians."""
    tables, rates = source(dataset).tables(), []
    sides = {"kgrec": kgrec_rates, "plain": plain_rates}
    with scratch_home():
        # A new JVM compiles for most of its first minute of work, so small rounds go first.
        for side in [*sides.values()] * 3:
            side(replace(tables, interactions=tables.interactions[:100_000]), 100_000)
        for number in range(rounds):
            for name in sorted(sides, reverse=bool(number % 2)):
                rates.append({"side": name} | sides[name](tables, max_edges))
    medians = pd.DataFrame(rates).groupby("side").median()
    print_table(f"Edges a second, {dataset}", medians.to_dict("index"))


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
    with connect() as db, db._session(neo4j.WRITE_ACCESS) as session:
        started = time.perf_counter()
        _plain_ingest(session, load, tables)
        written = time.perf_counter()
        made = session.run(RELATE, load=load, values=[step[:2] for step in steps]).consume()
        materializing = time.perf_counter() - written
        assert made.counters.relationships_created == sum(step.edges for step in steps)

        def as_lists() -> pd.DataFrame:
            found = session.run(READ_LISTS, load=load)
            cells = [(user, *row) for user, own in found for row in own]
            return pd.DataFrame(cells, columns=["user", *COLUMNS])

        return {
            "ingest": rows / (written - started),
            "materialize": made.counters.relationships_created / materializing,
            "export": _read_rate(as_lists, rows),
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


def _read_rate(read: Callable[[], pd.DataFrame], rows: int) -> float:
    return rows / statistics.median(timed(read)[1] for _ in range(3))
