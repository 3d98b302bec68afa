"""Trials within a CPU budget, chosen on validation alone."""

import json
import math
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from benchmarks.peers.exchange import Worker
from benchmarks.peers.workers.protocol import Settings
from kgrec.evaluation.holdout import Holdout, Split
from kgrec.evaluation.metrics import HEADLINE
from kgrec.evaluation.validation import metrics_of
from kgrec.files import replacing
from kgrec.terminal import notify

MAX_EPOCHS = 300

Record = dict[str, Any]


def tune(
    worker: Worker,
    split: Split,
    candidates: Iterable[Settings],
    patience: int,
    budget: float,
    path: Path,
) -> Record:
    """Try the candidates that `path` does not hold yet, and save it after each."""
    result = json.loads(path.read_text()) if path.exists() else {"cpu_seconds": 0.0, "trials": []}
    trials = result["trials"]
    for settings in candidates:
        left = budget - result["cpu_seconds"]
        # Starting a cut trial again is of use only if it can get further this time.
        earlier = [trial for trial in trials if trial["settings"] == settings]
        if left <= 0 or any(t["converged"] or t["cpu_seconds"] >= left for t in earlier):
            continue
        trial = _run_trial(worker, split.validation, settings, patience, left)
        if all(max(trial["curve"]) > max(other["curve"]) for other in trials):
            worker.call("restore")
            result |= {"chosen": len(trials), "test": worker.outcomes(split.test).tolist()}
        trials.append(trial)
        result["cpu_seconds"] += trial["cpu_seconds"]
        with replacing(path) as draft:
            draft.write_text(json.dumps(result | {"package": worker.package}))
    return result


def validate(worker: Worker, validation: Holdout) -> float:
    """Higher is better: NDCG@10, or the negative RMSE."""
    metrics = metrics_of(worker.outcomes(validation), validation)
    return -metrics["rmse"] if validation.protocol.rates else metrics[HEADLINE]


def _run_trial(
    worker: Worker, validation: Holdout, settings: Settings, patience: int, budget: float
) -> Record:
    """Train until `patience` epochs bring no gain, or the epoch in which the budget ends."""
    notify(json.dumps(settings))
    started, curve, best_epoch = worker.cpu_seconds(), [], 0
    worker.call("start", settings=settings)
    for epoch in range(1, MAX_EPOCHS + 1):
        worker.call("train")
        curve.append(validate(worker, validation))
        if curve[-1] > max(curve[:-1], default=-math.inf):
            best_epoch = epoch
            worker.call("keep")
        spent, converged = worker.cpu_seconds() - started, epoch - best_epoch >= patience
        notify(f"  epoch {epoch}  {spent:.0f} s  {abs(curve[-1]):.4f}")
        if converged or spent >= budget:
            break
    return {"settings": settings, "curve": curve, "converged": converged, "cpu_seconds": spent}
