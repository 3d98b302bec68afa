"""The hybrid paper's study. Each part prints a table."""

from dataclasses import dataclass, replace
from pathlib import Path

from kgrec.loaders import amazon as amazon_loader
from kgrec.loaders import movielens

from benchmarks.bench import Bench
from benchmarks.datasets import load
from benchmarks.leak import leaky_hybrid, leaky_paper
from kgrec import KgrecError, Tables
from kgrec.data.export import to_heterodata
from kgrec.evaluation.protocol import Protocol, SplitKind

PARTS = ("baselines", "ablations", "cold", "ranking", "leak")
FEWEST_RATINGS = 3
# Larger and fewer steps than the paper's, so that a CPU gets through all the variants.
_QUICK = ("batch_size=1024", "lr=0.01", "epochs=6", "ranking=0")
ABLATIONS = {
    "without ratings in the histories": ("ratings=false",),
    "without the item's history": ("item_history=false",),
    "without text": ("text=none",),
    "mean pooling": ("pooling=mean",),
    "max pooling": ("pooling=max",),
}
PARTS_OF_HYBRID = {
    "without attention and MLP": ("attention=false",),
    "without text and values": ("text=none", "relations=none"),
}


def hybrid_paper(
    dataset: str,
    part: list[str] | None = None,
    peer: list[str] | None = None,
    budget: float = 600,
    glove: str = "download",
    word_dim: list[int] | None = None,
    minilm: bool = False,
    settings: str = "",
    credits: Path | None = None,
    amazon: bool = False,
) -> None:
    """With --credits or --amazon, `dataset` is your own files, which get the paper's filter."""
    if amazon:
        data = to_heterodata(as_in_the_paper(amazon_loader.load(Path(dataset)).tidy()))
    elif credits:
        data = to_heterodata(as_in_the_paper(movielens.load(Path(dataset), credits=credits).tidy()))
    else:
        data = load(dataset)
    bench = Bench(data, Protocol(SplitKind.RATINGS))
    study = Study(bench, peer or [], budget, glove, word_dim or [100, 200, 300], minilm, settings)
    for name in part or PARTS:
        getattr(study, name)()


def as_in_the_paper(tables: Tables) -> Tables:
    """Section 4.1.2: no items without a description, and no users with few ratings."""
    described = tables.items[tables.items["text"].fillna("").str.strip() != ""]
    rows = tables.interactions.dropna(subset="rating")
    rows = rows[rows["item"].isin(described["id"])]
    rows = rows[rows.groupby("user")["item"].transform("size") >= FEWEST_RATINGS]
    if rows.empty:
        raise KgrecError(
            "The paper's filter leaves no ratings: it needs items with a description. Give "
            "MovieLens its plots with --credits, and Amazon its metadata file."
        )
    kept, relations = rows["item"].unique(), tables.relations
    return replace(
        tables,
        interactions=rows,
        items=described[described["id"].isin(kept)],
        values=tables.values[tables.values["item"].isin(kept)],
        relations=relations[relations["source"].isin(kept) & relations["target"].isin(kept)],
    ).tidy()


@dataclass
class Study:
    bench: Bench
    peers: list[str]
    budget: float
    glove: str
    word_dims: list[int]
    minilm: bool
    settings: str  # for both hybrid models

    def baselines(self) -> None:
        errors = {"hybrid": self.bench.ours(self._hybrid())}
        errors |= {k: self.bench.ours(self._hybrid(*v)) for k, v in PARTS_OF_HYBRID.items()}
        errors |= self.bench.peers(self.peers, self.budget)
        self.bench.print("Table 2", errors | {k: self.bench.ours(k) for k in ("pmf", "biases")})

    def ablations(self) -> None:
        variants = {"hybrid-paper": (), **ABLATIONS}
        for size in self.word_dims:
            variants[f"no pretrained vectors, size {size}"] = ("glove=none", f"word_dim={size}")
            if not self.glove.endswith((".txt", ".gz")):  # the zip has vectors of several sizes
                variants[f"GloVe, size {size}"] = (f"word_dim={size}",)
        errors = {k: self.bench.ours(self._paper(*v)) for k, v in variants.items()}
        self.bench.print("Figure 3", errors)

    def cold(self) -> None:
        bench = Bench(self.bench.data, Protocol(SplitKind.COLD_RATINGS))
        variants = {"no text": ("text=none",), "words": (), "GloVe": (f"glove={self.glove}",)}
        if self.minilm:
            variants["MiniLM"] = ("text=minilm",)
        alone = {label: (*variants[label], "relations=none") for label in ("no text", "words")}
        for title, table in {"Text beside values": variants, "Text alone": alone}.items():
            bench.print(title, {k: bench.ours(self._hybrid(*v)) for k, v in table.items()})

    def ranking(self) -> None:
        bench = Bench(self.bench.data, Protocol(negatives=99))
        paper = self._paper("ranking=1", "epochs=4")
        variants = {"hybrid": self._hybrid(), "hybrid-paper": paper, "popular": "popular"}
        bench.print("Lists", {k: bench.ours(v) for k, v in variants.items()})

    def leak(self) -> None:
        bench, hybrid = self.bench, self._hybrid()
        whole = self._paper("text=none", "history=100000", "epochs=10")
        errors = {
            "hybrid-paper": bench.ours(self._paper("text=none")),
            "hybrid-paper, rating in both histories": [leaky_paper(bench, whole)],
            "hybrid": bench.ours(hybrid),
            "hybrid, rating in the user's history": [
                leaky_hybrid(bench, hybrid, in_training=False)
            ],
            "hybrid, rating in both histories": [leaky_hybrid(bench, hybrid, in_training=True)],
        }
        bench.print("With a leak", errors)

    def _hybrid(self, *settings: str) -> str:
        return "hybrid:" + ",".join(filter(None, [*settings, self.settings]))

    def _paper(self, *settings: str) -> str:
        given = [f"glove={self.glove}", *_QUICK, *settings, self.settings]
        return "hybrid-paper:" + ",".join(filter(None, given))
