"""One way to name data: a name from this file, or the path of a snapshot.

Real data is read from `KGREC_TEST_DATA` or `../shared/data`.
"""

import os
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from importlib import import_module
from pathlib import Path

import numpy as np
import pandas as pd
from torch_geometric.data import HeteroData

from benchmarks import simulated
from kgrec import KgrecError, Tables, load_snapshot
from kgrec.data.export import to_heterodata
from kgrec.files import replacing
from kgrec.home import cache_dir

# For each name: its loader, its folder and its file of credits.
REAL = {
    "movietweetings": ("movielens", "movietweetings", None),
    "online-retail": ("table", "online-retail/online_retail.csv.gz", None),
    "amazon-beauty": ("sequences", "amazon-beauty", None),
    "amazon-toys": ("sequences", "amazon-toys", None),
    "rcf-ml100k": ("rcf", "rcf-ml100k", None),
    "rcf-kkbox": ("rcf", "rcf-kkbox", None),  # its catalogue only
    "ml-100k": ("movielens", "ml-100k", "ml-1m-credits.csv"),
    "ml-1m-half": ("movielens", "ml-1m-half", "ml-1m-credits.csv"),
    "ml-1m-untimed": ("movielens", "ml-1m-untimed", "ml-1m-credits.csv"),
    "ml-latest-small": ("movielens", "ml-latest-small", "ml-latest-small-credits.csv"),
    "lastfm": ("lastfm", "hetrec2011-lastfm-2k", None),
}
# For each name: the real data whose catalogue it uses, and what writes its files.
SIMULATED = {
    "kkbox-simulated": ("rcf-kkbox", simulated.write_kkbox),
    "kkbox-tenth-simulated": ("rcf-kkbox", partial(simulated.write_kkbox, part=10)),
    "ml-1m-simulated": ("ml-1m-untimed", partial(simulated.write_films, times=1)),
    "ml-1m-x10-simulated": ("ml-1m-untimed", partial(simulated.write_films, times=10)),
}
SHOPS = {  # their users and items
    "shop-1m-simulated": (10_000, 100_000),
    "shop-10m-simulated": (100_000, 100_000),
    "shop-1m-items-simulated": (30_000, 1_000_000),
}


@dataclass(frozen=True)
class Source:
    """Files, and how a loader reads them."""

    name: str
    loader: str
    paths: tuple[Path, ...] = ()
    options: dict[str, Path] = field(default_factory=dict)

    def tables(self) -> Tables:
        load = import_module(f"kgrec.loaders.{self.loader}").load
        return replace(load(*self.paths, **self.options), name=self.name).tidy()

    def arguments(self) -> list[object]:
        """What follows `kgrec ingest`."""
        flags = [f"--{key}={path}" for key, path in self.options.items()]
        named = ["--interactions"] * (self.loader == "table")
        return [self.loader, *named, *self.paths, *flags, "--dataset", self.name]


def source(name: str) -> Source:
    if name == "demo":
        return Source(name, "demo")
    if name in SIMULATED:
        real, write = SIMULATED[name]
        folder = _written(name, partial(write, source(real)))
        return replace(source(real), name=name, paths=(folder,))
    if name in SHOPS:
        folder = _written(name, lambda folder: simulated.write_shop(folder, *SHOPS[name]))
        return Source(
            name, "table", (folder / "interactions.csv",), {"items": folder / "items.csv"}
        )
    if name not in REAL:
        known = ", ".join([*REAL, *SIMULATED, *SHOPS])
        raise KgrecError(f"No data is named {name}. Choose from {known}.")
    loader, folder, credits = REAL[name]
    options = {"credits": _found("credits") / credits} if credits else {}
    return Source(name, loader, (_found(folder),), options)


def load(name: str) -> HeteroData:
    """A name may end in `-shuffled`, which puts rows that tie in time in a random order."""
    if Path(name).is_file():
        return load_snapshot(name)
    tables = source(name.removesuffix("-shuffled")).tables()
    if name.endswith("-shuffled"):
        tables = shuffle_ties(tables)
    return to_heterodata(replace(tables, name=name))


def shuffle_ties(tables: Tables, seed: int = 0) -> Tables:
    """Shuffle each user's rows. Histories are sorted by time later, so only ties change places."""
    rows = tables.interactions
    draw = np.random.default_rng(seed).random(len(rows))
    order = np.lexsort((draw, pd.factorize(rows["user"])[0]))
    return replace(tables, interactions=rows.iloc[order].reset_index(drop=True))


def _written(name: str, write: Callable[[Path], None]) -> Path:
    folder = cache_dir() / "benchmarks" / name
    if not folder.exists():
        folder.parent.mkdir(parents=True, exist_ok=True)
        with replacing(folder) as draft:
            draft.mkdir()
            write(draft)
    return folder


def _found(name: str) -> Path:
    default = Path(__file__).resolve().parents[2] / "shared" / "data"
    path = Path(os.environ.get("KGREC_TEST_DATA") or default, name)
    if not path.exists():
        raise KgrecError(f"{path} is missing. Set KGREC_TEST_DATA to the folder that holds it.")
    return path
