"""Well-known films, and simulated viewers with tastes for their directors and genres."""

from importlib import resources

import numpy as np
import pandas as pd

from kgrec.tables import Tables

from .cells.values import split_at, value_table
from .films.titles import with_year
from .reading.delimited import Layout, read_delimited
from .reading.files import File
from .reading.rows import Rows, finished

_VIEWERS = 400
_SEED = 0
_START = 1_704_067_200  # 2024, after the newest film's release
_DAY = 86_400

# A favourite director, or a favourite genre, multiplies a film's odds by e to this power.
_DIRECTOR_TASTE = 4.0
_GENRE_TASTE = 1.3


def load() -> Tables:
    """A small catalogue of real films with simulated viewers. Needs no download."""
    with resources.as_file(resources.files("kgrec.loaders") / "demo_films.csv") as path:
        films = read_delimited(File(path), Layout(",", quoted=True), skip_bad_rows=False)
    words = films["title"].str.lower().str.replace("'", "") + " " + films["year"]
    films.frame["id"] = words.str.findall(r"[a-z0-9]+").str.join("-").astype("str")
    kinds = ("director", "genre", "actor")
    values = value_table(films, "id", {kind: split_at(films[kind], r"\|") for kind in kinds})
    viewings = Rows("simulated viewings", frame=_simulate(values))
    tables = Tables(
        "demo",
        viewings.frame,
        items=films.frame.assign(name=with_year(films["title"], films["year"])),
        values=values,
        ordered=True,
        domain="movie",
        notes=[
            f"The films are real. The {_VIEWERS} viewers are simulated, each with a taste for a "
            "few directors and genres."
        ],
    )
    return finished(tables, [viewings], [films])


def _simulate(values: pd.DataFrame) -> pd.DataFrame:
    random = np.random.default_rng(_SEED)

    def favourites(kind: str, count: int) -> pd.DataFrame:
        """How many of each viewer's favourites each film has: [viewers, films]."""
        of_kind = values[values["type"] == kind]
        has = pd.crosstab(of_kind["id"].to_numpy(), of_kind["item"].to_numpy())
        chosen = random.random((_VIEWERS, len(has))).argsort(axis=1)[:, :count]
        return pd.DataFrame(has.to_numpy()[chosen].sum(axis=1), columns=has.columns)

    taste = _DIRECTOR_TASTE * favourites("director", 4).clip(upper=1)
    taste += _GENRE_TASTE * favourites("genre", 2)
    appeal = taste.to_numpy() + random.normal(0, 0.4, taste.shape[1])

    # Gumbel noise turns a sort into a draw without replacement. Viewers stop before they run out
    # of favourites, and watch what they drew in no particular order.
    drawn = (appeal + random.gumbel(size=appeal.shape)).argsort(axis=1)[:, ::-1]
    viewer, place = np.nonzero(np.arange(drawn.shape[1]) < random.integers(12, 25, (_VIEWERS, 1)))
    film = drawn[viewer, place]
    rating = 2.6 + 0.35 * appeal[viewer, film] + random.normal(0, 0.6, len(film))
    viewings = {
        "user": [f"viewer-{number + 1}" for number in viewer],
        "item": taste.columns[film],
        "rating": rating.round().clip(1, 5),
        "time": _START + random.integers(0, 365 * _DAY, len(film)),
    }
    return pd.DataFrame(viewings).sort_values("time", kind="stable", ignore_index=True)
