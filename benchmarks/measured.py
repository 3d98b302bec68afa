"""Test ranks of our models and of the peers, kept under `results/` so that a run can resume."""

import hashlib
import json
import sys
import time
from pathlib import Path

import torch
from torch_geometric.data import HeteroData

from benchmarks.peers.tuning import Record, fingerprint
from kgrec.evaluation.comparison import as_rows, markdown, standings
from kgrec.evaluation.metrics import mean_metrics
from kgrec.evaluation.protocol import Protocol
from kgrec.evaluation.ranking import target_ranks
from kgrec.evaluation.splits import Split, make_split
from kgrec.models.registry import parse_variant
from kgrec.training.devices import pick_device
from kgrec.training.run import digest_of
from kgrec.training.trainer import train_model

RESULTS = Path(__file__).parent / "results"
Ranks = dict[str, list[torch.Tensor]]


class Bench:
    """One split of one dataset."""

    def __init__(self, data: HeteroData, protocol: Protocol | None = None) -> None:
        self.data = data
        self.split: Split = make_split(data, protocol)

    def run(self, variant: str, seed: int = 0) -> Record:
        """Train `name:key=value,…` unless a result with the same data and settings is kept."""
        name, settings = parse_variant(variant)
        split, settings = self.split, settings.for_size(len(self.split.train.item))
        identity = repr((digest_of(self.data), split.test.protocol, name, settings, seed))
        key = hashlib.sha256(identity.encode()).hexdigest()[:12]
        path = RESULTS / "kgrec" / self.data.dataset / f"{name}-{key}.json"
        if not path.exists():
            print(f"{self.data.dataset}: {variant}, seed {seed}", file=sys.stderr)
            started = time.process_time()
            model, fit = train_model(
                name, settings, self.data, split.train, split.validation, seed, pick_device()
            )
            record = {"variant": variant, "seed": seed, "epochs": fit.epochs, "curve": fit.curve}
            record["cpu_seconds"] = time.process_time() - started
            record["validation"] = mean_metrics(target_ranks(model, split.validation))
            record["test_ranks"] = target_ranks(model, split.test).tolist()
            if name == "rcf-paper":
                with torch.no_grad():
                    alpha = model.type_attention(split.test.histories.to(model.device))
                means = [] if alpha is None else alpha.mean(0).tolist()
                record["attention"] = dict(zip(model.catalogue.types, means, strict=False))
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(json.dumps(record))
        return json.loads(path.read_text())

    def ranks(self, variant: str, seeds: int = 1) -> list[torch.Tensor]:
        return [torch.tensor(self.run(variant, seed)["test_ranks"]) for seed in range(seeds)]

    def peers(self, *names: str) -> Ranks:
        """Those of the peers that `python -m benchmarks.peers` has run on this split."""
        found = {}
        for name in names:
            path = RESULTS / "peers" / self.data.dataset / f"{name}.json"
            record = json.loads(path.read_text()) if path.exists() else {}
            if (
                record.get("split") == fingerprint(self.split)
                and not self.split.test.protocol.negatives
            ):
                cut = "" if record["trials"][record["chosen"]]["converged"] else " †"
                label = f"{name} (peer, {record['cpu_seconds'] / 60:.0f} min){cut}"
                found[label] = [torch.tensor(record["test_ranks"])]
        return found

    def print_table(self, title: str, ranks: Ranks) -> None:
        test = self.split.test
        print(f"\n{title}: {test.protocol.describe()}, {len(test):,} users\n")
        print(markdown(*as_rows(standings(ranks))), flush=True)
