"""The three layouts in which GroupLens has released MovieLens."""

import re
from dataclasses import dataclass

import pandas as pd

from kgrec.errors import KgrecError

from ..cells.values import decoded
from ..reading.delimited import Layout, read_delimited
from ..reading.files import File, Folder
from ..reading.rows import Rows
from .titles import split_year, with_year

_RATING = ["user", "item", "rating", "time"]
_GENRES_100K = (
    "unknown|Action|Adventure|Animation|Children's|Comedy|Crime|Documentary|Drama|Fantasy|"
    "Film-Noir|Horror|Musical|Mystery|Romance|Sci-Fi|Thriller|War|Western"
)
_LAST_FILM_OF_1M = 3952


@dataclass
class Release:
    ratings: Rows  # user, item, rating and, if there are any, time
    movies: Rows  # id, title, genres between bars
    links: Rows | None = None  # id, imdb, tmdb

    def films(self) -> pd.DataFrame:
        """By id: `name`, `title`, `year`, `genres`, and the ids `movielens`, `imdb` and `tmdb`."""
        movies = self.movies.frame.set_index("id")
        titles, years = split_year(decoded(movies["title"]))
        films = movies[["genres"]].assign(
            name=with_year(titles, years), title=titles, year=years, movielens=movies.index
        )
        if self.links is None:
            return films
        self.links.merge(["id"])
        return films.join(self.links.frame.set_index("id").reindex(films.index, fill_value=""))


def read_release(folder: Folder, skip_bad_rows: bool) -> Release:
    layouts = {
        ("u.data", "u.item"): _read_100k,
        ("ratings.dat", "movies.dat"): _read_dat,
        ("ratings.csv", "movies.csv"): _read_csv,
    }
    for names, read in layouts.items():
        if any(map(folder.find, names)):
            ratings, movies = map(folder.require, names)
            return read(folder, ratings, movies, skip_bad_rows)
    raise folder.lacks("u.data, ratings.dat or ratings.csv")


def _read_100k(folder: Folder, ratings: File, movies: File, skip_bad_rows: bool) -> Release:
    genres = _GENRES_100K.split("|")
    layout = Layout("|", ["id", "title", "released", "on video", "url", *genres])
    films = read_delimited(movies.encoded_as("latin-1"), layout, skip_bad_rows)
    flagged = [(films[genre] == "1").map({True: f"{genre}|", False: ""}) for genre in genres]
    films.frame["genres"] = pd.concat(flagged, axis="columns").sum(axis="columns").astype("str")
    release = Release(read_delimited(ratings, Layout("\t", _RATING), skip_bad_rows), films)
    stated = info.head() if (info := folder.find("u.info")) else ""
    for rows, noun in ((release.ratings, "ratings"), (films, "items")):
        promised, held = re.search(rf"(\d{{1,9}}) {noun}", stated), rows.account().read
        if promised and held < int(promised[1]):
            raise KgrecError(
                f"{rows.name} is truncated: it has {held:,} of the {int(promised[1]):,} {noun} "
                "that u.info lists. Download it again, or remove u.info if it was cut on purpose."
            )
    return release


def _read_dat(folder: Folder, ratings: File, movies: File, skip_bad_rows: bool) -> Release:
    timed = ratings.head().lstrip().partition("\n")[0].count("::") != 2
    rated = read_delimited(ratings, Layout("::", _RATING[: 3 + timed]), skip_bad_rows)
    # ML-1M is Latin-1 and ML-10M is UTF-8, under the same file names.
    ids = re.findall(rb"^(\d{1,9})::", movies.content(), re.MULTILINE)
    is_10m = (
        folder.find("tags.dat")
        or "10m" in folder.name.lower()
        or max(map(int, ids), default=0) > _LAST_FILM_OF_1M
    )
    movies = movies.encoded_as("utf-8" if is_10m else "latin-1")
    layout = Layout("::", ["id", "title", "genres"])
    return Release(rated, read_delimited(movies, layout, skip_bad_rows))


def _read_csv(folder: Folder, ratings: File, movies: File, skip_bad_rows: bool) -> Release:
    def read(file: File, names: dict[str, str]) -> Rows:
        rows = read_delimited(file, Layout(",", quoted=True), skip_bad_rows, list(names))
        rows.frame = rows.frame.rename(columns=names)
        return rows

    links = folder.find("links.csv")
    return Release(
        read(
            ratings, {"userId": "user", "movieId": "item", "rating": "rating", "timestamp": "time"}
        ),
        read(movies, {"movieId": "id", "title": "title", "genres": "genres"}),
        read(links, {"movieId": "id", "imdbId": "imdb", "tmdbId": "tmdb"}) if links else None,
    )
