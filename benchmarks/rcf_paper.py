"""The RCF paper's experiments: Tables 3, 4 and 6, and Figures 4 and 5."""

from dataclasses import replace
from pathlib import Path

import torch
from kgrec.loaders import kkbox as kkbox_loader

from benchmarks.bench import Bench
from benchmarks.datasets import load
from benchmarks.timing import print_table
from kgrec.data.export import to_heterodata
from kgrec.evaluation.protocol import Protocol, SplitKind
from kgrec.tables import Tables

PEERS = ("fm", "nfm", "cke")
BASELINES = {"MF": "mf", "FISM": "fism", "NAIS": "nais"}
ABLATIONS = {
    "Avg-1": "first_level=false",
    "Avg-2": "second_level=false,rho=1",
    "Avg-both": "first_level=false,second_level=false,rho=1",
    "Single": "relations=none",
    "RCF-type": "relations=type",
    "RCF-value": "relations=value",
}
GAMMAS = (0, 0.001, 0.1)
KKBOX_TYPES = ("genre", "artist", "composer", "lyricist")
KKBOX_PROTOCOL = Protocol(SplitKind.RANDOM, negatives=999)


def described_songs(tables: Tables) -> Tables:
    """The paper's filter: songs that lack part of their description go, with their listens."""
    values = tables.values[tables.values["type"].isin(KKBOX_TYPES)]
    types = values.groupby("item")["type"].nunique()
    listens = tables.interactions
    listens = listens[listens["item"].isin(types.index[types == len(KKBOX_TYPES)])]
    return replace(
        tables,
        interactions=listens,
        items=tables.items[tables.items["id"].isin(listens["item"])],
        values=values[values["item"].isin(listens["item"])],
    ).tidy()


def rcf_paper(
    kkbox: Path | None = None, seeds: int = 1, budget: float = 150, settings: str = ""
) -> None:
    """On rcf-ml100k, or on your copy of KKBox. `settings`, as in epochs=5, hold for all models."""
    if kkbox:
        bench = Bench(to_heterodata(described_songs(kkbox_loader.load(kkbox))), KKBOX_PROTOCOL)
    else:
        bench = Bench(load("rcf-ml100k"))

    def variant(name: str, *own: str) -> str:
        return f"{name}:{','.join(filter(None, [settings, *own]))}"

    rcf = {"RCF": bench.ours(variant("rcf-paper"), seeds)}
    baselines = {label: bench.ours(variant(name), seeds) for label, name in BASELINES.items()}
    bench.print("Table 3", rcf | baselines | bench.peers(() if kkbox else PEERS, budget))
    gammas = {f"γ = {gamma}": f"gamma={gamma}" for gamma in GAMMAS}
    for title, variants in {"Tables 4 and 6": ABLATIONS, "Figure 4": gammas}.items():
        ranks = {k: bench.ours(variant("rcf-paper", v), seeds) for k, v in variants.items()}
        bench.print(title, rcf | ranks)
    model = bench.fit(variant("rcf-paper"))
    with torch.no_grad():
        alpha = model.type_attention(bench.split.test.histories.to(model.device)).mean(0)
    print_table(
        "Figure 5", {"attention": dict(zip(model.catalogue.types, alpha.tolist(), strict=True))}
    )
