"""The worker's end of the exchange: one JSON line for each request, and arrays in a folder."""

from __future__ import annotations

import json
import os
import sys
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from types import SimpleNamespace
from typing import Any, Protocol

import numpy as np

PROBLEM_FILE, HISTORIES_FILE, SCORES_FILE = "problem.npz", "histories.npz", "scores.npy"
SEED = 0

Settings = dict[str, Any]
Predictions = Iterator[np.ndarray]  # of the asked pairs, after each epoch


@dataclass(frozen=True)
class Sequences:
    """History h, of user `user[h]`, is the entries `ptr[h]:ptr[h + 1]`, oldest first."""

    user: np.ndarray
    ptr: np.ndarray
    item: np.ndarray
    time: np.ndarray  # NaN where absent

    @property
    def row(self) -> np.ndarray:
        return np.repeat(np.arange(len(self.user)), np.diff(self.ptr))


@dataclass(frozen=True)
class Problem:
    train: Sequences  # one for each user
    items: int
    ordered: bool
    triples: np.ndarray  # [edges, 3]: item, relation type, value


class Model(Protocol):
    def train_epoch(self) -> None: ...

    def scores(self, histories: Sequences) -> np.ndarray:
        """[histories, items], higher is better."""

    def snapshot(self) -> Any: ...

    def restore(self, snapshot: Any) -> None: ...


def read_problem(folder: Path) -> Problem:
    arrays = dict(np.load(folder / PROBLEM_FILE))
    items, ordered, triples = (arrays.pop(name) for name in ("items", "ordered", "triples"))
    return Problem(Sequences(**arrays), int(items), bool(ordered), triples)


class Rater:
    """A rating peer as a `Model`. It is told which pairs to predict, and never their ratings."""

    def __init__(self, problem: Any, epochs: Predictions) -> None:
        self.scale, self.epochs = (problem.rating.min(), problem.rating.max()), epochs
        self.predictions = None

    def train_epoch(self) -> None:
        self.predictions = next(self.epochs, self.predictions)

    def scores(self, histories: Sequences) -> np.ndarray:
        return np.clip(self.predictions, *self.scale)

    def snapshot(self) -> Any:
        return self.predictions

    def restore(self, snapshot: Any) -> None:
        self.predictions = snapshot


def serve_ratings(package: str, fit: Callable[..., Predictions]) -> None:
    serve(
        package,
        lambda problem, settings: Rater(problem, fit(problem, **settings)),
        lambda folder: SimpleNamespace(**np.load(folder / PROBLEM_FILE)),
    )


def serve(
    package: str,
    build: Callable[[Any, Settings], Model],
    read: Callable[[Path], Any] = read_problem,
) -> None:
    """Answer the harness until it closes the pipe. The folder is the first argument."""
    folder = Path(sys.argv[1])
    # Whatever a package prints must stay out of the replies.
    replies = os.fdopen(os.dup(sys.stdout.fileno()), "w")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
    problem = read(folder)
    release = f"{package} {version(package)}"
    for line in sys.stdin:
        request, started = json.loads(line), time.process_time()
        match request["call"]:
            case "ready":  # answered once the imports are done
                pass
            case "start":
                model = build(problem, request["settings"])
            case "train":
                model.train_epoch()
            case "score":
                histories = Sequences(**np.load(folder / HISTORIES_FILE))
                np.save(
                    folder / SCORES_FILE, model.scores(histories).astype(np.float32, copy=False)
                )
            case "keep":
                kept = model.snapshot()
            case "restore":
                model.restore(kept)
        reply = {"package": release, "cpu_seconds": time.process_time() - started}
        print(json.dumps(reply), file=replies, flush=True)
