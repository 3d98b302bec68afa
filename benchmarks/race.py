"""The wall time to reach a tuned peer's best validation NDCG@10, both sides in one run.

A clock starts once the imports are done and the split is in memory, and stops after the validation
that reaches the figure. So it counts set-up, training and every validation.
"""

from collections.abc import Iterator
from itertools import islice
from unittest.mock import patch

import torch

from benchmarks.bench import leave_one_out
from benchmarks.datasets import load
from benchmarks.peers.exchange import Worker, start_worker, worker_command
from benchmarks.peers.settings import PEERS
from benchmarks.peers.tuning import Record, validate
from benchmarks.timing import Figures, print_table, timed
from kgrec.evaluation.holdout import Holdout
from kgrec.evaluation.metrics import HEADLINE
from kgrec.models.rcf.model import Rcf
from kgrec.models.registry import settings_for
from kgrec.training.devices import pick_device
from kgrec.training.trainer import train_model

_HEAT = 2  # epochs by which a peer's number of threads is chosen


def race(
    dataset: str,
    peer: str,
    budget: float = 270,
    seeds: int = 3,
    validate_every: float = 0.5,
    device: str = "cpu",
) -> None:
    """Race rcf against a peer, which is first tuned for `budget` CPU seconds."""
    bench, on_gpu = leave_one_out(load(dataset)), device != "cpu"
    record, split = bench.tuned(peer, budget, on_gpu), bench.split
    trial = record["trials"][record["chosen"]]

    def repeat(threads: int, epochs: int | None = None) -> Figures:
        command = worker_command(PEERS[peer])
        with start_worker(command, bench.data, split, threads, on_gpu) as worker:
            worker.call("ready")
            curve, seconds = timed(list, islice(to_best(worker, split.validation, trial), epochs))
        return {"seconds": seconds, "epochs": len(curve), HEADLINE: max(curve), "threads": threads}

    # More threads can make a small model slower.
    threads = min({1, torch.get_num_threads()}, key=lambda count: repeat(count, _HEAT)["seconds"])
    rows, goal = {peer: repeat(threads)}, max(trial["curve"])
    settings = settings_for(
        "rcf", {"validate_every": validate_every, "patience": 12, "visit_steps": 0}
    )
    for seed in range(seeds):
        given = (settings, bench.data, split.train, split.validation, seed, pick_device(device))
        # These two come after the last validation.
        with patch.object(Rcf, "supplement"), patch.object(Rcf, "calibrate"):
            (_, fit), seconds = timed(train_model, "rcf", *given, until=goal)
        best, epochs = max(row[HEADLINE] for row in fit.curve), fit.curve[-1]["epoch"]
        rows[f"rcf, seed {seed}"] = {"seconds": seconds, "epochs": epochs, HEADLINE: best}
    print_table(f"To a validation NDCG@10 of {goal:.4f} on {dataset}", rows)


def to_best(worker: Worker, validation: Holdout, trial: Record) -> Iterator[float]:
    """Repeat `trial` until it reaches its best figure, or the epoch in which it did so before.

    More threads round differently, so the repeat may fall short. It then counts as having arrived.
    """
    goal = max(trial["curve"])
    worker.call("start", settings=trial["settings"])
    for _ in range(trial["curve"].index(goal) + 1):
        worker.call("train")
        yield (figure := validate(worker, validation))
        if figure >= goal:
            return
