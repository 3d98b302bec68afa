"""Both sides of the race to a peer's best validation NDCG@10.

Each side is a new process that may use all cores. Its clock starts once the imports are done and
the split is in memory, and stops after the validation that reaches the figure. So it counts set-up,
compiling, training and every validation.
"""

import json
import time
from contextlib import ExitStack
from unittest.mock import patch

import torch

from benchmarks.datasets import load
from benchmarks.peers.__main__ import RESULTS, run
from benchmarks.peers.environments import worker_command
from benchmarks.peers.exchange import start_worker
from benchmarks.peers.settings import PEERS
from benchmarks.peers.timing import time_to_best
from benchmarks.peers.tuning import Record, fingerprint
from benchmarks.speed.meter import Figures
from benchmarks.speed.plan import RACES, Job
from kgrec.evaluation.metrics import HEADLINE
from kgrec.evaluation.splits import Split, make_split
from kgrec.models.rcf.model import Rcf
from kgrec.models.registry import settings_for
from kgrec.training.trainer import train_model

_TUNING_SECONDS = {"rcf-ml100k": 270, "ml-1m-half": 840}  # of CPU, for each peer
_QUICK = {"head_start": True, "ease_rank": 0, "lr": 0.003}
# rcf needs few epochs, so it is validated within them.
_VALIDATE_EVERY = {"sasrec": 0.25, "kg": 0.05}


def peer(job: Job) -> Figures:
    data = load(job.size)
    split = make_split(data)
    trial = _best_trial(job.size, job.model, split)
    command = worker_command(PEERS[job.model].package)
    with ExitStack() as stack:
        workers = {
            threads: stack.enter_context(start_worker(command, data, split.train, threads))
            for threads in {1, torch.get_num_threads()}
        }
        return time_to_best(workers, split.validation, trial)


def race(job: Job, seed: int) -> Figures:
    data = load(job.size)
    split = make_split(data)
    trials = (_best_trial(job.size, peer, split) for peer in RACES[job.size, job.model])
    goal = max(trial["validation"][HEADLINE] for trial in trials)
    looks = {"validate_every": _VALIDATE_EVERY[job.model], "patience": 12}
    settings = settings_for("rcf", looks | (_QUICK if job.stage == "race-quick" else {}))
    arguments = (settings, data, split.train, split.validation, seed, torch.device("cpu"))
    with patch.object(Rcf, "calibrate"):  # it comes after the last validation
        started = time.perf_counter()
        _, fit = train_model("rcf", *arguments, until=goal)
        seconds = time.perf_counter() - started
    best = max(row[HEADLINE] for row in fit.curve)
    return {"seconds": seconds, "goal": goal, "best": best, "epochs": fit.curve[-1]["epoch"]}


def _best_trial(size: str, peer: str, split: Split) -> Record:
    """The peer is tuned first if it has not been, on this split."""
    path = RESULTS / size / f"{peer}.json"
    if not path.exists() or json.loads(path.read_text())["split"] != fingerprint(split):
        threads = torch.get_num_threads()
        run(size, [peer], _TUNING_SECONDS[size])
        torch.set_num_threads(threads)
    tuned = json.loads(path.read_text())
    return tuned["trials"][tuned["chosen"]]
