"""Time cypher/browser/why.cypher on a dataset with a published run, as a client sees it.

python -m benchmarks.why_latency [--dataset NAME] [--queries N]
"""

import argparse
import json
import random
import statistics
import time

from kgrec.graph.connection.database import Database, connect
from kgrec.graph.datasets import find_dataset
from kgrec.graph.publish.recommendations import require_published

_PAIRS = """
MATCH (d:KgDataset {name: $dataset})
MATCH (user:KgUser {load: d.load})-[:RECOMMENDED {run: d.published}]->(item)
RETURN user.id AS user, item.id AS item ORDER BY user, item
"""


def milliseconds(db: Database, **parameters: str | None) -> float:
    """From opening the transaction to its end, with every row and path decoded."""
    start = time.perf_counter()
    rows = db.run("browser/why", **parameters)
    elapsed = time.perf_counter() - start
    assert rows, parameters
    return 1000 * elapsed


def summary(times: list[float]) -> dict[str, float]:
    percentiles = statistics.quantiles(times, n=100, method="inclusive")
    figures = {"p50_ms": percentiles[49], "p95_ms": percentiles[94], "max_ms": max(times)}
    return {name: round(value, 1) for name, value in figures.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--dataset")
    parser.add_argument("--queries", type=int, default=1000, help="timed, of each kind")
    parser.add_argument("--warm-up", type=int, default=500, help="untimed, before those")
    options = parser.parse_args()
    draw = random.Random(0)
    with connect() as db:
        dataset = find_dataset(db, options.dataset)
        require_published(dataset)
        pairs = db.run_text(_PAIRS, {"dataset": dataset.name})
        report: dict[str, object] = {"dataset": dataset.name, "queries": options.queries}
        for kind, by_item in (("user", False), ("user_and_item", True)):
            drawn = draw.choices(pairs, k=options.warm_up + options.queries)
            times = [
                milliseconds(db, dataset=dataset.name, user=user, item=item if by_item else None)
                for user, item in drawn
            ]
            report[kind] = {"first_ms": round(times[0], 1), **summary(times[options.warm_up :])}
    print(json.dumps(report, indent=2))


if __name__ == "__main__":
    main()
