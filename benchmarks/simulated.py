"""Simulated interactions on real catalogues, at sizes for which no real data is at hand.

They say nothing of accuracy. Each user has a few tastes (values, such as an artist), and
draws from those and from the whole catalogue, both by popularity.

kkbox-simulated      The 61,905 songs and attributes of `rcf-kkbox`, and as many users and listens
                     as the RCF paper reports. Unordered.
kkbox-tenth-simulated  A tenth of those users.
ml-1m-simulated      ML-1M's films, credits, popularity and history lengths, with times and ratings.
ml-1m-x10-simulated  The same with ten times the users.
shop-1m-simulated    A million timed rows of 10,000 users, on a made-up catalogue of 100,000 items.
shop-10m-simulated   The same with ten times the users.

The files are written once under kgrec's cache folder, in the layout of the real release.
"""

import shutil
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

SEED = 0
TASTES = 3  # for each user
BY_TASTE = 0.6  # the share of draws that follow a taste
KKBOX_USERS, KKBOX_LISTENS = 24_613, 2_170_000


def simulate(
    lengths: np.ndarray, popularity: np.ndarray, has: np.ndarray, rng: np.random.Generator
) -> pd.DataFrame:
    """Rows of `user`, `item` and `by_taste`, with `lengths[user]` distinct items for each user.

    `has` is [edges, 2]: an item's number and a value's.
    """
    items = len(popularity)
    # The catalogue is one more group of items, after the values.
    everything = has[:, 1].max() + 1
    has = np.concatenate([has, np.stack([np.arange(items), np.full(items, everything)], 1)])
    member, group = has[np.argsort(has[:, 1], kind="stable")].T
    start = np.searchsorted(group, np.arange(everything + 2))
    # The root keeps the few huge genres from being everyone's taste.
    appeal = np.sqrt(np.bincount(group, popularity[member])[:-1]) * (np.diff(start)[:-1] > 4)
    tastes = rng.choice(everything, (len(lengths), TASTES), p=appeal / appeal.sum())

    found, by_taste = np.empty(0, np.int64), np.empty(0, bool)
    missing, sharpness = lengths, 1.0
    while missing.any():
        user = np.repeat(np.arange(len(lengths)), missing)
        follows = rng.random(len(user)) < BY_TASTE * sharpness
        chosen = np.where(follows, tastes[user, rng.integers(TASTES, size=len(user))], everything)
        cumulative = np.concatenate([[0], np.cumsum(popularity[member] ** sharpness)])
        point = rng.uniform(cumulative[start[chosen]], cumulative[start[chosen + 1]])
        entry = np.minimum(np.searchsorted(cumulative, point, "right"), start[chosen + 1]) - 1
        pairs, first = np.unique(user * items + member[entry], return_index=True)
        place = np.searchsorted(found, pairs)
        new = np.append(found, -1)[place] != pairs
        found = np.insert(found, place[new], pairs[new])
        by_taste = np.insert(by_taste, place[new], follows[first[new]])
        missing = missing - np.bincount(pairs[new] // items, minlength=len(lengths))
        sharpness *= 0.95  # long histories run out of popular items
    order = np.argsort(found // items + rng.random(len(found)), kind="stable")
    user, item = np.divmod(found[order], items)
    return pd.DataFrame({"user": user, "item": item, "by_taste": by_taste[order]})


def write_kkbox(real: Any, folder: Path, part: int = 1) -> None:
    rng = np.random.default_rng(SEED)
    mapping = shutil.copyfile(
        real.paths[0] / "auxiliary-mapping.txt", folder / "auxiliary-mapping.txt"
    )
    songs = pd.read_csv(mapping, sep="|", header=None, dtype="str")
    values = pd.concat([f"{n}:" + songs[n].str.split(",").explode().dropna() for n in range(1, 5)])
    has = np.stack([values.index, pd.factorize(values)[0]], 1)
    popularity = (rng.permutation(len(songs)) + 50.0) ** -0.9
    users, listens = KKBOX_USERS // part, KKBOX_LISTENS // part
    shares = rng.lognormal(0, 0.9, users)
    least = 10
    lengths = least + rng.multinomial(listens - least * users, shares / shares.sum())
    rows = simulate(lengths, popularity, has, rng)
    rows = rows[["user"]].assign(item=songs[0].to_numpy("int64")[rows["item"]])
    last = ~rows["user"].duplicated(keep="last")
    _write(rows[~last], "\t", folder / "train.txt")
    _write(rows[last], "\t", folder / "test.txt")


def write_films(real: Any, folder: Path, times: int) -> None:
    rng = np.random.default_rng(SEED)
    given = real.tables()
    films = pd.Index(given.items["id"])
    values = given.values.groupby(["type", "id"]).ngroup()
    has = np.stack([films.get_indexer(given.values["item"]), values], 1)
    popularity = 0.1 + np.bincount(films.get_indexer(given.interactions["item"]), None, len(films))
    lengths = np.tile(given.interactions["user"].value_counts(sort=False), times)
    rows = simulate(lengths, popularity, has, rng)
    quality = rng.normal(3.4, 0.5, len(films))[rows["item"]] + 0.6 * rows["by_taste"]
    # Most ratings come in sittings, a minute or so apart.
    gaps = rng.exponential(np.where(rng.random(len(rows)) < 0.03, 2e6, 60)).astype(np.int64)
    ratings = {
        "user": rows["user"] + 1,
        "item": films.to_numpy("int64")[rows["item"]],
        "rating": np.clip(np.rint(rng.normal(quality, 0.9)), 1, 5).astype(np.int64),
        "time": 956_703_932 + pd.Series(gaps).groupby(rows["user"]).cumsum(),
    }
    _write(pd.DataFrame(ratings), "::", folder / "ratings.dat")
    shutil.copyfile(real.paths[0] / "movies.dat", folder / "movies.dat")


def write_shop(folder: Path, users: int, items: int) -> None:
    rng = np.random.default_rng(SEED)
    sizes = {"category": items // 500, "brand": items // 20}
    values = pd.DataFrame({name: rng.integers(size, size=items) for name, size in sizes.items()})
    numbers = np.concatenate([values["category"], sizes["category"] + values["brand"]])
    has = np.stack([np.tile(np.arange(items), 2), numbers], 1)
    popularity = (rng.permutation(items) + 50.0) ** -0.9
    shares = rng.lognormal(0, 0.8, users)
    rows = simulate(10 + rng.multinomial(90 * users, shares / shares.sum()), popularity, has, rng)
    gaps = rng.exponential(np.where(rng.random(len(rows)) < 0.1, 1e6, 60)).astype(np.int64)
    start = rng.integers(1_600_000_000, 1_630_000_000, users)[rows["user"]]
    rows["time"] = start + pd.Series(gaps).groupby(rows["user"]).cumsum()
    rows[["user", "item", "time"]].to_csv(folder / "interactions.csv", index=False)
    named = {name: name + "-" + values[name].astype("str") for name in sizes}
    pd.DataFrame(named).to_csv(folder / "items.csv", index_label="item")


def _write(rows: pd.DataFrame, separator: str, path: Path) -> None:
    columns = [pa.array(rows[name]).cast(pa.string()) for name in rows]
    lines = pa.table({"line": pc.binary_join_element_wise(*columns, separator)})
    csv.write_csv(lines, path, csv.WriteOptions(include_header=False, quoting_style="none"))
