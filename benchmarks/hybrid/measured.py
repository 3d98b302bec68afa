"""Test errors of our rating models and of the peers, kept so that a study can resume."""

import hashlib
import json
import sys
import time
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch_geometric.data import HeteroData

from benchmarks.hybrid.peers import PEERS, run_peer
from benchmarks.measured import RESULTS
from kgrec.evaluation.protocol import Protocol, SplitKind
from kgrec.evaluation.ratings import error_metrics, rating_errors
from kgrec.evaluation.splits import make_split
from kgrec.models.registry import parse_variant
from kgrec.training.devices import pick_device
from kgrec.training.run import digest_of
from kgrec.training.trainer import train_model

Record = dict[str, Any]


class RatingBench:
    def __init__(self, data: HeteroData, split: SplitKind = SplitKind.RATINGS) -> None:
        self.data, self.split = data, make_split(data, Protocol(split))

    def peer(self, name: str) -> Record:
        """The peer's best settings and stop, by validation RMSE."""
        peer, split = PEERS[name], self.split
        truth = [split.validation.asked.rating, split.test.asked.rating]

        def measure(settings: dict[str, Any]) -> Record:
            predictions, seconds = run_peer(peer, settings, self.data, split)
            validation, test = (predictions - torch.cat(truth)).split([*map(len, truth)], 1)
            stop = int(validation.square().mean(1).argmin())
            return record_of(validation[stop], test[stop], seconds[stop]) | {"settings": settings}

        tried = peer.candidates(len(split.train.item))
        records = [self.kept(peer.worker, s, lambda s=s: measure(s)) for s in tried]
        return min(records, key=lambda record: record["validation"])

    def ours(self, variant: str) -> Record:
        """Train `name:key=value,…`."""
        (name, settings), split = parse_variant(variant), self.split

        def measure() -> Record:
            started = time.process_time()
            model, fit = train_model(
                name, settings, self.data, split.train, split.validation, 0, pick_device()
            )
            seconds = time.process_time() - started
            errors = (rating_errors(model, part) for part in (split.validation, split.test))
            return record_of(*errors, seconds) | {"epochs": fit.epochs}

        return self.kept(name, settings.for_size(len(split.train.item)), measure)

    def kept(self, name: str, settings: object, measure: Callable[[], Record]) -> Record:
        identity = repr((digest_of(self.data), self.split.test.protocol, name, settings))
        key = hashlib.sha256(identity.encode()).hexdigest()[:12]
        path = RESULTS / "ratings" / self.data.dataset / f"{name}-{key}.json"
        if not path.exists():
            print(f"{self.data.dataset}: {name}, {settings}", file=sys.stderr)
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(json.dumps(measure()))
        return json.loads(path.read_text())


def record_of(validation: Tensor, test: Tensor, cpu_seconds: float) -> Record:
    return {
        "validation": error_metrics(validation)["rmse"],
        "test_errors": test.round(decimals=5).tolist(),
        "cpu_seconds": cpu_seconds,
    }
