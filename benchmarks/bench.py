"""Our models and the peers on one split. Results are kept, so that a study can resume."""

import hashlib
import json
import time
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import torch
from torch import Tensor
from torch_geometric.data import HeteroData

from benchmarks.peers.exchange import start_worker, worker_command
from benchmarks.peers.settings import PEERS, Facts
from benchmarks.peers.tuning import Record, tune
from benchmarks.timing import print_table
from kgrec.data.histories import Histories
from kgrec.evaluation.comparison import as_rows, standings_on
from kgrec.evaluation.holdout import Holdout, Split
from kgrec.evaluation.protocol import Protocol, SplitKind
from kgrec.evaluation.splits import make_split
from kgrec.evaluation.validation import outcomes
from kgrec.models.base import Model
from kgrec.models.rcf.next_visit.model import NextVisit
from kgrec.models.registry import parse_variant
from kgrec.terminal import notify
from kgrec.training.devices import pick_device
from kgrec.training.run import digest_of
from kgrec.training.trainer import Trainer, new_model, seeded

RESULTS = Path(__file__).parent / "results"
Outcomes = list[Tensor]  # for each seed: the test ranks, or the errors of the test ratings


class Bench:
    def __init__(
        self,
        data: HeteroData,
        protocol: Protocol | None = None,
        split: Split | None = None,
        final: Histories | None = None,
        name: str = "",
    ) -> None:
        """Any other `split` needs a `name`. Models go on to the `final` rows before the test."""
        self.data, self.split, self.final = data, split or make_split(data, protocol), final
        self._identity = digest_of(data), self.split.test.protocol, name

    def fit(self, variant: str, seed: int = 0) -> Model:
        """`variant` is `name:key=value,…`."""
        (name, settings), device = parse_variant(variant), pick_device()
        with seeded(seed, device):
            model = new_model(
                name, settings, self.data, self.split.train, self.split.validation, device
            )
            if name == "rcf" and self.split.test.histories.later:  # the part that will be asked
                model = NextVisit(model.catalogue, model.settings).to(device)
            (trainer := Trainer(model)).fit(self.split.train, self.split.validation)
            if self.final:
                trainer.fit_all(self.final)
        return model

    def ours(self, variant: str, seeds: int = 1, *, repeats: bool = False) -> Outcomes:
        name, settings = parse_variant(variant)
        settings, test = settings.for_size(len(self.split.train.item)), self.split.test
        found = []
        for seed in range(seeds):
            path = self._path(name, (settings, seed))
            if not path.exists():
                started, model = time.process_time(), self.fit(variant, seed)
                tests = filter(None, (test, test.with_repeats))
                path.write_text(json.dumps([outcomes(model, each).tolist() for each in tests]))
                notify(f"{variant}, seed {seed}: {time.process_time() - started:.0f} CPU s")
            found.append(torch.tensor(json.loads(path.read_text())[repeats]))
        return found

    def tuned(self, name: str, budget: float, on_gpu: bool = False) -> Record:
        """A peer's trials. `budget` is CPU seconds, with those of earlier calls."""
        peer, facts = PEERS[name], Facts.of(self.split.train, self.data.ordered)
        with start_worker(worker_command(peer), self.data, self.split, 1, on_gpu) as worker:
            candidates, path = peer.candidates(facts), self._path(name, on_gpu or None)
            return tune(worker, self.split, candidates, peer.patience, budget, path)

    def peers(self, names: Sequence[str], budget: float) -> dict[str, Outcomes]:
        found = {}
        for name in names:
            record = self.tuned(name, budget)
            cut = "" if record["trials"][record["chosen"]]["converged"] else ", cut short"
            label = f"{name} (peer, {record['cpu_seconds'] / 60:.0f} min{cut})"
            tested = self._refit(name, record) if self.final else record["test"]
            found[label] = [torch.tensor(tested)]
        return found

    def _refit(self, name: str, record: Record) -> list[float]:
        """The chosen trial again on the `final` rows, for as many epochs as were best."""
        trial = record["trials"][record["chosen"]]
        if not (path := self._path(name, trial)).exists():
            split = replace(self.split, train=self.final)
            with start_worker(worker_command(PEERS[name]), self.data, split) as worker:
                worker.call("start", settings=trial["settings"])
                for _ in range(trial["curve"].index(max(trial["curve"])) + 1):
                    worker.call("train")
                path.write_text(json.dumps(worker.outcomes(split.test).tolist()))
        return json.loads(path.read_text())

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


def leave_one_out(data: HeteroData) -> Bench:
    """As published work has it."""
    return Bench(data, Protocol(SplitKind.LAST if data.ordered else SplitKind.RANDOM))
