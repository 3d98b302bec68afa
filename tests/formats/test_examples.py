"""What an earlier kgrec stored still opens, and what a later one stores is refused by name."""

import json
import shutil
from pathlib import Path

import pytest

import kgrec
from kgrec.home import runs_dir
from kgrec.training.run import digest_of

HERE = Path(__file__).parent
ROWS = [json.loads(line) for line in (HERE / "graph.jsonl").read_text().splitlines()]
NODES = {row["id"]: row for row in ROWS if "labels" in row}
EDGES = [row for row in ROWS if "type" in row]
CREATE = """
UNWIND $nodes AS row
CREATE (n:$(row.labels)) SET n = row.properties
WITH collect(n) AS nodes
UNWIND $edges AS row
WITH row, nodes[row.source] AS a, nodes[row.target] AS b
CREATE (a)-[r:$(row.type)]->(b) SET r = row.properties
"""


@pytest.fixture
def stored(database):
    place = {node: at for at, node in enumerate(NODES)}
    edges = [edge | {end: place[edge[end]] for end in ("source", "target")} for edge in EDGES]
    database.run_text(CREATE, {"nodes": list(NODES.values()), "edges": edges})
    return shutil.copytree(HERE / "run", runs_dir() / "small" / "example")


def test_the_run_gives_the_scores_that_the_graph_holds(stored):
    published = [edge for edge in EDGES if edge["type"] == "RECOMMENDED"][::7]
    assert published
    for edge in published:
        user, item = (NODES[edge[end]]["properties"]["id"] for end in ("source", "target"))
        assert kgrec.why(user, item).score == pytest.approx(edge["properties"]["score"], abs=1e-4)
    assert len(kgrec.query("why", user=user)) > 0


def test_the_snapshot_is_what_the_graph_exports(stored, tmp_path):
    snapshot = kgrec.load_snapshot(HERE / "snapshot.safetensors")
    kgrec.export(out=tmp_path / "now")
    exported = kgrec.load_snapshot(tmp_path / "now")
    assert snapshot["item"].ids == exported["item"].ids
    assert digest_of(snapshot) == digest_of(exported)


def test_a_newer_run_is_refused_by_name(stored, cli):
    (stored / "run.json").write_text(json.dumps({"format": 99, "all": "new"}))
    exit_code, _, stderr = cli("why", "u0", "i1")
    assert exit_code == 1
    assert "Run example has format 99, and this kgrec reads up to 2" in stderr
