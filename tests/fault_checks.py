"""What benchmarks/faults.py looks at between its kills."""

import re
import time

from kgrec.errors import KgrecError
from kgrec.graph.connection.database import Database
from kgrec.graph.connection.statements import statement, statement_names
from kgrec.graph.datasets import existing_dataset
from kgrec.graph.read.export import read_tables
from kgrec.home import home_dir
from kgrec.tables import COLUMNS

DATASET, BYSTANDER = "shop", "bystander"

View = dict[str, str]
Census = dict[str, int]

_ASKED = {"dataset": DATASET, "user": "1", "item": "1", "other": "4"}
_USERS = """MATCH (d:KgDataset {name: $dataset}) MATCH (u:KgUser {load: d.load})
RETURN u.id, u.history, COLLECT {
  MATCH (u)-[r:RECOMMENDED {run: d.published}]->(i)
  RETURN [i.id, round(r.score, 4), r.reason_items] ORDER BY r.rank
}"""
_CENSUS = """MATCH (n) UNWIND labels(n) AS label WITH n, label WHERE label STARTS WITH 'Kg'
UNWIND [label] + [(n)-[r]->() | type(r)] AS kind RETURN kind, count(*)"""
_OTHERS = """MATCH (d:KgDataset {name: $dataset})
MATCH (n) WHERE n.load = d.load OR n:User|Movie
RETURN elementId(n), labels(n), properties(n), COLLECT {
  MATCH (n)-[r]-() RETURN [elementId(r), properties(r)] ORDER BY elementId(r)
}"""
_BUSY = "SHOW TRANSACTIONS YIELD database WHERE database = 'neo4j' RETURN count(*)"


def view(db: Database) -> View:
    """All that readers see of the dataset: through every shipped query, and as exported."""
    texts = {name: statement(f"browser/{name}") for name in statement_names("browser")}
    seen = {}
    for name, text in (texts | {"users": _USERS}).items():
        parameters = dict.fromkeys(re.findall(r"\$(\w+)", text)) | _ASKED
        if name == "why":
            parameters["item"] = None
        # The pictures hold load keys, and a run that is published again gets a suffix.
        seen[name] = re.sub(r"~\d+", "", _rows(db, text, without="paths", **parameters))
    if dataset := existing_dataset(db, DATASET):
        tables = read_tables(db, dataset, derived=True)
        seen |= {table: getattr(tables, table).to_csv() for table in COLUMNS}
    return seen


def describe(seen: View, *expected: View) -> str:
    return "\n".join(
        f"{name}: {seen.get(name)}\n  instead of {state.get(name)}"
        for state in expected
        for name in seen.keys() | state.keys()
        if seen.get(name) != state.get(name)
    )


def census(db: Database) -> Census:
    """The numbers of kgrec's nodes, edges and saved files, whether readers see them or not."""
    files = sum(path.is_file() for path in (home_dir() / "runs").rglob("*"))
    return dict(map(tuple, db.run_text(_CENSUS, {}))) | {"files": files}


def other_data(db: Database) -> str:
    return _rows(db, _OTHERS, dataset=BYSTANDER)


def add_foreign_graph(db: Database) -> None:
    if db.run_text("MATCH (n) RETURN n LIMIT 1", {}):
        raise KgrecError("The graph is not empty. Give a scratch home.")
    db.run_text("CREATE (:User {id: '1'})-[:RATED {stars: 5}]->(:Movie {id: '1'})", {})


def link_foreign_graph(db: Database) -> None:
    link = """MATCH (d:KgDataset {name: $dataset}), (m:Movie), (i:KgItem {load: d.load, id: '1'})
    MERGE (m)-[:SAME_AS]->(i)"""
    db.run_text(link, {"dataset": DATASET})


def settle(db: Database) -> None:
    """Wait for a commit that was under way, since a view takes many queries."""
    while db.run_text(_BUSY, {})[0][0] > 1:
        time.sleep(0.02)


def _rows(db: Database, text: str, without: str = "", **parameters: object) -> str:
    rows = (
        [
            (key, round(value, 4) if isinstance(value, float) else value)
            for key, value in record.items()
            if key != without
        ]
        for record in db.run_text(text, parameters)
    )
    return "\n".join(sorted(map(repr, rows)))
