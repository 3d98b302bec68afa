"""Kill commands, and the server under them, at seeded random moments.

    python tests/faults.py [--kills 100] [--server-kills 4] [--seed 0]

A dataset goes round the steps of `life`: once undisturbed, which records each step's result, and
then with a kill in every step. After a kill, readers must see all that they saw before the step or
all that they see after it, and other data must be as it was. The step is then run again, and must
leave just what the undisturbed one left.

A moment is a statement of the command and a delay after its start, so it falls inside the command
however busy the machine is. Commands are forked from this process, which spares them their imports.
"""

import argparse
import json
import multiprocessing
import os
import random
import signal
import sys
import threading
import time
from collections import Counter
from contextlib import ExitStack
from dataclasses import dataclass
from itertools import cycle, islice
from pathlib import Path
from tempfile import TemporaryDirectory, TemporaryFile

import fault_checks as checks
import numpy as np
import pandas as pd
from fault_checks import DATASET

import kgrec.api.training  # noqa: F401  imported once, for every fork
from kgrec.cli.main import main as kgrec_main
from kgrec.graph.connection import leftovers
from kgrec.graph.connection.database import Database, connect
from kgrec.graph.publish import runs
from kgrec.graph.write import budget, edge_batches
from kgrec.home import home_dir
from kgrec.server import managed

LONGEST_DELAY = 0.03  # seconds, which is about what one statement takes
LONGEST_COMMAND = 600


@dataclass(frozen=True)
class Kill:
    statement: int
    delay: float
    server: int | None  # its process id, or None to kill the command


@dataclass(frozen=True)
class Ended:
    code: int | None
    statements: int
    output: str


@dataclass(frozen=True)
class Step:
    name: str
    arguments: list[str]
    statements: int
    before: checks.View
    after: checks.View
    census: checks.Census


def life(folder: Path) -> dict[str, list[str]]:
    """Each step's command. They end with no dataset, as they began."""
    rng = np.random.default_rng(0)
    for name, users, items, rows in (("a", 24, 30, 260), ("b", 27, 34, 40), ("c", 20, 25, 200)):
        drawn = {"user": users, "item": items, "time": 1000, "rating": 5}
        cells = {column: 1 + rng.integers(most, size=rows) for column, most in drawn.items()}
        pd.DataFrame(cells).to_csv(folder / f"{name}.csv", index=False)
        ids = np.arange(1, items + 1)
        values = pd.DataFrame({"item": ids, "genre": ids % 3, "director": ids % 7})
        values = values.melt("item", var_name="type").astype(str)
        values.to_csv(folder / f"{name}-values.csv", index=False)

    def ingest(name: str, dataset: str = DATASET) -> list[str]:
        files = ["--interactions", f"{folder / name}.csv"]
        files += ["--attributes", f"{folder / name}-values.csv"]
        return ["ingest", "table", *files, "--dataset", dataset]

    _succeed(ingest("c", checks.BYSTANDER))
    _succeed(ingest("a"))
    for model in ("ease", "popular"):
        _succeed(["train", "--model", model, "--run", model, "--dataset", DATASET, "--no-publish"])
        (home_dir() / "runs" / DATASET / model).rename(folder / model)
    _succeed(["drop", DATASET, "--yes"])
    return {
        "ingest": ingest("a"),
        "publish": ["publish", str(folder / "popular")],
        "publish another": ["publish", str(folder / "ease")],
        "append": [*ingest("b"), "--append"],
        "publish again": ["publish", str(folder / "ease")],
        "replace": [*ingest("c"), "--replace", "--yes"],
        "drop": ["drop", DATASET, "--yes"],
    }


def run(folder: Path, kills: int, server_kills: int, seed: int) -> dict[str, dict[str, int]]:
    """For each kind of kill, how often it left the old state and how often the new."""
    # So that each kind of write takes several transactions, as it does with real data.
    edge_batches._EDGES_PER_BATCH = budget._EDGES_PER_BATCH = 150
    leftovers._EDGES_PER_BATCH = 300
    runs.USERS_PER_BATCH = leftovers._USERS_PER_BATCH = 12
    with connect() as db:
        checks.add_foreign_graph(db)
    steps = [_rehearse(name, arguments) for name, arguments in life(folder).items()]

    rng = random.Random(seed)
    under_server = rng.sample(range(kills), server_kills)
    outcomes: dict[str, Counter[str]] = {}
    for number, step in enumerate(islice(cycle(steps), kills)):
        server = managed.status().pid if number in under_server else None
        kill = Kill(rng.randrange(step.statements), rng.uniform(0, LONGEST_DELAY), server)
        kind = f"server under {step.name}" if server else step.name
        print(f"{number + 1}: {kind}, at {kill.statement} of {step.statements}", file=sys.stderr)
        outcomes.setdefault(kind, Counter())[_disturb(step, kill)] += 1
    return {kind: dict(counts) for kind, counts in sorted(outcomes.items())}


def _rehearse(name: str, arguments: list[str]) -> Step:
    with connect() as db:
        before = checks.view(db)
        statements = _succeed(arguments).statements
        return Step(name, arguments, statements, before, checks.view(db), checks.census(db))


def _disturb(step: Step, kill: Kill) -> str:
    with connect() as db:
        checks.link_foreign_graph(db)
        others = checks.other_data(db)
    ended = _command(step.arguments, kill)
    if kill.server:
        assert ended.code in (0, 1) and "Traceback" not in ended.output, ended.output
        while managed.status().running:
            time.sleep(0.05)
    else:
        assert ended.code == -signal.SIGKILL, ended.output
    with connect() as db:
        checks.settle(db)
        seen = checks.view(db)
        assert seen in (step.before, step.after), checks.describe(seen, step.before, step.after)
        assert checks.other_data(db) == others, "The kill changed other data."

        again = _command(step.arguments)
        # A drop that had finished has nothing left to drop, and says so.
        assert again.code == 0 or (step.name == "drop" and seen == step.after), again.output
        assert (final := checks.view(db)) == step.after, checks.describe(final, step.after)
        assert (left := checks.census(db)) == step.census, f"{left} should be {step.census}"
        assert checks.other_data(db) == others, "Running it again changed other data."
    return "alike" if step.before == step.after else "old" if seen == step.before else "new"


def _succeed(arguments: list[str]) -> Ended:
    ended = _command(arguments)
    assert ended.code == 0, ended.output
    return ended


def _command(arguments: list[str], kill: Kill | None = None) -> Ended:
    forks = multiprocessing.get_context("fork")
    statements = forks.RawValue("i", 0)  # a shared lock could die with the command
    with TemporaryFile("w+") as output:
        process = forks.Process(target=_forked, args=(arguments, kill, statements, output))
        process.start()
        process.join(LONGEST_COMMAND)
        code = process.exitcode
        process.kill()
        output.seek(0)
        return Ended(code, statements.value, output.read())


def _forked(arguments: list[str], kill: Kill | None, statements, output) -> None:
    for stream in (1, 2):
        os.dup2(output.fileno(), stream)
    run_text, one_thread = Database.run_text, threading.Lock()
    timer = kill and threading.Timer(
        kill.delay, os.kill, (kill.server or os.getpid(), signal.SIGKILL)
    )

    def counted(*given):
        with one_thread:
            if kill and statements.value == kill.statement:
                timer.start()
            statements.value += 1
        return run_text(*given)

    Database.run_text = counted
    sys.argv = ["kgrec", *arguments]
    try:
        kgrec_main()
    finally:
        if kill:  # a moment that falls after the end is the end
            timer.cancel()
            os.kill(*timer.args)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=100)
    parser.add_argument("--server-kills", type=int, default=4, help="how many of those")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--home", help="a scratch KGREC_HOME with an empty graph, left running")
    options = parser.parse_args()
    os.environ.pop("NEO4J_URI", None)
    with ExitStack() as stack:
        folder = Path(stack.enter_context(TemporaryDirectory()))
        os.environ["KGREC_HOME"] = options.home or str(folder / "home")
        if not options.home:
            stack.callback(managed.stop)
        print(json.dumps(run(folder, options.kills, options.server_kills, options.seed), indent=2))


if __name__ == "__main__":
    main()
