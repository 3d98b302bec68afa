"""Our models and the peers on one split. Results are kept, so that a study can resume."""

import hashlib
import json
import time
from collections.abc import Mapping, Sequence
from pathlib import Path

import torch
from torch import Tensor
from torch_geometric.data import HeteroData

from benchmarks.peers.exchange import start_worker, worker_command
from benchmarks.peers.settings import PEERS, Facts
from benchmarks.peers.tuning import Record, tune
from benchmarks.timing import print_table
from kgrec.evaluation.comparison import as_rows, standings_on
from kgrec.evaluation.protocol import Protocol
from kgrec.evaluation.splits import Holdout, make_split
from kgrec.evaluation.validation import outcomes
from kgrec.models.base import Model
from kgrec.models.registry import parse_variant
from kgrec.terminal import notify
from kgrec.training.devices import pick_device
from kgrec.training.run import digest_of
from kgrec.training.trainer import train_model

RESULTS = Path(__file__).parent / "results"
Outcomes = list[Tensor]  # for each seed: the test ranks, or the errors of the test ratings


class Bench:
    def __init__(self, data: HeteroData, protocol: Protocol | None = None) -> None:
        self.data, self.split = data, make_split(data, protocol)
        self._identity = digest_of(data), self.split.test.protocol

    def fit(self, variant: str, seed: int = 0) -> Model:
        """`variant` is `name:key=value,…`."""
        parts = self.data, self.split.train, self.split.validation
        return train_model(*parse_variant(variant), *parts, seed, pick_device())[0]

    def ours(self, variant: str, seeds: int = 1) -> Outcomes:
        name, settings = parse_variant(variant)
        settings = settings.for_size(len(self.split.train.item))
        found = []
        for seed in range(seeds):
            path = self._path(name, (settings, seed))
            if not path.exists():
                started = time.process_time()
                outcome = outcomes(self.fit(variant, seed), self.split.test)
                path.write_text(json.dumps(outcome.tolist()))
                notify(f"{variant}, seed {seed}: {time.process_time() - started:.0f} CPU s")
            found.append(torch.tensor(json.loads(path.read_text())))
        return found

    def tuned(self, name: str, budget: float) -> Record:
        """A peer's trials. `budget` is CPU seconds, with those of earlier calls."""
        peer, facts = PEERS[name], Facts.of(self.split.train, self.data.ordered)
        with start_worker(worker_command(peer), self.data, self.split) as worker:
            candidates, path = peer.candidates(facts), self._path(name, None)
            return tune(worker, self.split, candidates, peer.patience, budget, path)

    def peers(self, names: Sequence[str], budget: float) -> dict[str, Outcomes]:
        found = {}
        for name in names:
            record = self.tuned(name, budget)
            cut = "" if record["trials"][record["chosen"]]["converged"] else ", cut short"
            label = f"{name} (peer, {record['cpu_seconds'] / 60:.0f} min{cut})"
            found[label] = [torch.tensor(record["test"])]
        return found

    def print(
        self, title: str, results: Mapping[str, Outcomes], test: Holdout | None = None
    ) -> None:
        test = test or self.split.test
        (_, *columns), rows = as_rows(standings_on(test, results))
        print_table(
            f"{title}: {self.data.dataset}, {test.protocol.describe()}",
            {name: dict(zip(columns, cells, strict=True)) for name, *cells in rows},
        )

    def _path(self, name: str, settings: object) -> Path:
        key = hashlib.sha256(repr((self._identity, settings)).encode()).hexdigest()[:12]
        (RESULTS / self.data.dataset).mkdir(parents=True, exist_ok=True)
        return RESULTS / self.data.dataset / f"{name}-{key}.json"
