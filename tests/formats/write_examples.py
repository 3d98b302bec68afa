"""Write the stored examples beside this file anew, as a new format version needs."""

import json
import os
import shutil
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import kgrec
from kgrec.graph.connection.database import connect
from kgrec.home import runs_dir
from kgrec.server import managed

HERE = Path(__file__).parent
TINY = {"dim": 4, "attention_dim": 4, "epochs": 2}
_NODES = "MATCH (n) RETURN id(n) AS id, labels(n) AS labels, properties(n) AS properties"
_EDGES = """MATCH (a)-[r]->(b)
    RETURN id(a) AS source, id(b) AS target, type(r) AS type, properties(r) AS properties"""


def write():
    sys.path.insert(0, str(HERE.parent))
    from synthetic import small_tables

    kgrec.ingest(small_tables(users=5, items=15))
    kgrec.export(out=HERE / "snapshot.safetensors")
    kgrec.train(run="example", settings=TINY)
    shutil.rmtree(HERE / "run", ignore_errors=True)
    shutil.copytree(runs_dir() / "small" / "example", HERE / "run")
    with connect() as db:
        rows = [record.data() for query in (_NODES, _EDGES) for record in db.run_text(query, {})]
    (HERE / "graph.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))


if __name__ == "__main__":
    with TemporaryDirectory() as home:
        os.environ.pop("NEO4J_URI", None)
        os.environ["KGREC_HOME"] = home
        try:
            write()
        finally:
            managed.stop()
