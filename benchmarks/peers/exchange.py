"""The harness's end of the exchange with a peer's process."""

import json
import os
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch_geometric.data import HeteroData

from benchmarks.peers.environments import python_for
from benchmarks.peers.settings import Peer
from benchmarks.peers.workers.protocol import HISTORIES_FILE, PROBLEM_FILE, SCORES_FILE, SEED
from kgrec.data.histories import Histories
from kgrec.data.layout import HAS
from kgrec.errors import KgrecError
from kgrec.evaluation.holdout import Holdout, Split
from kgrec.evaluation.ranking import rank_holdout
from kgrec.models.hybrid.content import era_of
from kgrec.text.vectors import text_vectors
from kgrec.text.vocabulary import words_of

ROOT = Path(__file__).parents[2]
THREAD_COUNTS = (
    "OMP_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "MKL_NUM_THREADS",
    "TF_NUM_INTRAOP_THREADS",
)


class Worker:
    def __init__(
        self, process: subprocess.Popen[str], folder: Path, ordered: bool, test: Holdout
    ) -> None:
        self._process, self._folder, self._ordered, self._test = process, folder, ordered, test
        self._spent = 0.0
        self.package = ""

    def cpu_seconds(self) -> float:
        """A clock that runs with the CPU time of both processes."""
        return self._spent + time.process_time()

    def call(self, name: str, **arguments: Any) -> None:
        assert self._process.stdin and self._process.stdout
        print(json.dumps({"call": name, **arguments}), file=self._process.stdin, flush=True)
        line = self._process.stdout.readline()
        if not line:
            raise KgrecError(f"The peer's process ended during `{name}`. See its message above.")
        reply = json.loads(line)
        self._spent += reply["cpu_seconds"]
        self.package = reply["package"]

    def outcomes(self, holdout: Holdout) -> Tensor:
        """Each target's rank, or each rating's error. The peer sees no target or rating."""
        histories = holdout.histories
        np.savez(self._folder / HISTORIES_FILE, **_arrays(histories, self._ordered))
        self.call("score")
        scores = torch.from_numpy(np.load(self._folder / SCORES_FILE))
        if holdout.protocol.rates:  # the validation pairs come first
            truth = holdout.asked.rating.double()
            return (
                scores[-len(truth) :] if holdout is self._test else scores[: len(truth)]
            ) - truth
        row_of_user = torch.zeros(int(histories.user.max()) + 1, dtype=torch.long)
        row_of_user[histories.user] = torch.arange(len(histories))
        return rank_holdout(lambda block: scores[row_of_user[block.user]], holdout).rank


@contextmanager
def start_worker(
    command: list[str], data: HeteroData, split: Split, threads: int = 1, on_gpu: bool = False
) -> Iterator[Worker]:
    """Run `command` on the training histories and the items' values."""
    # A peer keeps OpenMP's own policy, under which waiting threads spin.
    environment = {key: value for key, value in os.environ.items() if key != "OMP_WAIT_POLICY"}
    environment |= dict.fromkeys(THREAD_COUNTS, str(threads))
    environment |= {"PYTHONPATH": str(ROOT), "TQDM_DISABLE": "1"}
    environment |= {} if on_gpu else {"CUDA_VISIBLE_DEVICES": ""}
    problem = (rating_problem if split.test.protocol.rates else _ranking_problem)(data, split)
    with tempfile.TemporaryDirectory(prefix="kgrec-peer-") as folder:
        np.savez(Path(folder, PROBLEM_FILE), **problem)
        with subprocess.Popen(
            [*command, folder],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
            cwd=folder,  # packages write logs where they stand
            env=environment,
        ) as process:
            yield Worker(process, Path(folder), data.ordered, split.test)


def worker_command(peer: Peer) -> list[str]:
    return [
        str(python_for(peer.environment)),
        "-m",
        f"benchmarks.peers.workers.{peer.worker}_models",
    ]


def _ranking_problem(data: HeteroData, split: Split) -> dict[str, Any]:
    about = {"items": data["item"].num_nodes, "ordered": data.ordered, "triples": _triples(data)}
    return _arrays(split.train, data.ordered) | about


def rating_problem(data: HeteroData, split: Split) -> dict[str, Any]:
    train = split.train.where(split.train.rating.isfinite())
    asked = [split.validation.asked, split.test.asked]
    values = _triples(data)
    return {
        "users": len(train),
        "items": data["item"].num_nodes,
        "user": train.row,
        "item": train.item,
        "rating": train.rating.double(),
        "asked_user": torch.cat([part.user[part.row] for part in asked]),
        "asked_item": torch.cat([part.item for part in asked]),
        "values": values[torch.bincount(values[:, 2])[values[:, 2]] > 1],
        "era": era_of(data["item"].year),
        "text": text_vectors(data["item"].text),
        "words": [" ".join(words_of(text)) for text in data["item"].text],
    }


def _triples(data: HeteroData) -> Tensor:
    item, value = data[HAS].edge_index
    return torch.stack([item, data["value"].type[value], value], dim=1)


def _arrays(histories: Histories, ordered: bool) -> dict[str, Any]:
    if not ordered:
        generator = torch.Generator().manual_seed(SEED)
        histories = histories.sorted_by(torch.rand(len(histories.item), generator=generator))
    return {name: getattr(histories, name).numpy() for name in ("user", "ptr", "item", "time")}
