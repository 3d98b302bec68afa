"""Directors and actors from IMDb's dumps, which are streamed: only matching rows are kept."""

from collections.abc import Callable, Hashable
from pathlib import Path

import pandas as pd

from kgrec.downloads import cached, download
from kgrec.tables import among
from kgrec.terminal import notify
from kgrec.titles import spellings

from ..cells.numerals import plain_numbers
from ..cells.values import split_at
from ..reading.delimited import Layout, read_delimited
from ..reading.files import File, Folder
from ..reading.rows import Rows
from .credits import Credits, missed_films
from .linking import Links, link
from .titles import with_year

DUMPS_URL = "https://datasets.imdbws.com"
_DUMPS = ("title.basics.tsv", "title.crew.tsv", "title.principals.tsv", "name.basics.tsv")
_LICENCE = (
    "IMDb's four dumps come to about 1.3 GB. They are for personal and non-commercial use only, "
    "on the terms at https://developer.imdb.com/non-commercial-datasets/. "
    "Information courtesy of IMDb (https://www.imdb.com). Used with permission."
)
_FILM_TYPES = ["movie", "tvMovie", "video", "short", "tvMiniSeries", "tvSpecial"]
_UNMATCHED = "not one of this release's films"


def open_dumps(path: Path | str) -> Folder:
    if str(path) != "download":
        return Folder(path)
    notify(_LICENCE)
    files = [download(f"{DUMPS_URL}/{name}.gz", cached("imdb", f"{name}.gz")) for name in _DUMPS]
    return Folder(files[0].parent)


def read_imdb(folder: Folder, films: pd.DataFrame, skip_bad_rows: bool) -> Credits:
    """`films` is as `Release.films` gives it."""
    basics = None if "imdb" in films else folder.require(_DUMPS[0])
    crew_file = folder.find(_DUMPS[1])
    principals_file, names_file = map(folder.require, _DUMPS[2:])
    files: list[Rows] = []

    def read(file: File, use: list[str], sift: Callable[[Rows], None]) -> Rows:
        notify(f"Reading {file.name}")
        files.append(read_delimited(file, Layout("\t"), skip_bad_rows, use, sift))
        files[-1].check()
        return files[-1]

    if basics:
        columns = ["tconst", "titleType", "primaryTitle", "originalTitle", "startYear", "genres"]
        links, candidates = _by_title(read(basics, columns, _could_match(films)), films)
    else:
        numbers = films["imdb"][films["imdb"] != ""].str.removeprefix("tt").str.zfill(7)
        links, candidates = Links(dict(("tt" + numbers).items())), {}
    linked = pd.DataFrame(links.found.items(), columns=["item", "tconst"], dtype="str")
    wanted = pd.Index(linked["tconst"].unique())
    # title.crew lists all of a film's directors, and title.principals the main ones.
    types = {"actor": "actor", "actress": "actor"} | ({} if crew_file else {"director": "director"})

    def of_these_films(rows: Rows) -> None:
        rows.skip(~among(rows["tconst"], wanted), _UNMATCHED)
        if "category" in rows.frame:
            rows.skip(~rows["category"].isin(types), "has another job")

    cast = read(principals_file, ["tconst", "nconst", "category"], of_these_films)
    cast.merge(["tconst", "nconst", "category"])  # one row for each part played
    people = cast.frame.assign(id=cast["nconst"], type=cast["category"].map(types))
    if crew_file:
        crew = read(crew_file, ["tconst", "directors"], of_these_films)
        directors = split_at(crew["directors"], ",").to_frame("id").join(crew["tconst"])
        people = pd.concat([directors.assign(type="director"), people])

    credited = pd.Index(people["id"].unique())
    names = read(
        names_file,
        ["nconst", "primaryName"],
        lambda rows: rows.skip(~among(rows["nconst"], credited), "not in this release's films"),
    )
    names.merge(["nconst"])
    people["name"] = people["id"].map(names.frame.set_index("nconst")["primaryName"])
    values = linked.merge(people)[["item", "type", "id", "name"]]
    how = "by title and year" if basics else "through links.csv"
    note = f"IMDb: matched {values['item'].nunique():,} of {len(films):,} films {how}"
    missed = missed_films(films, values["item"].unique(), links.ambiguous, candidates)
    return Credits(values, files, note, missed)


def _could_match(films: pd.DataFrame) -> Callable[[Rows], None]:
    years = {year + apart for year in films["year"].dropna().unique() for apart in (-1, 0, 1)}
    titles = {spelling for title in films["title"] for spelling in spellings(title)}

    def is_wanted(title: str) -> bool:
        return not titles.isdisjoint(spellings(title))

    def sift(rows: Rows) -> None:
        rows.skip(~rows["titleType"].isin(_FILM_TYPES), "not a film")
        rows.frame["year"] = plain_numbers(rows["startYear"]).round().astype("Int64")
        rows.skip(~rows["year"].isin(years), _UNMATCHED)
        # Only feature films are matched loosely. The many others must bear the very title.
        minor = rows.frame.loc[rows["titleType"] != "movie", ["primaryTitle", "originalTitle"]]
        unwanted = [line for line, *both in minor.itertuples() if not any(map(is_wanted, {*both}))]
        rows.skip(rows.frame.index.to_series().isin(unwanted), _UNMATCHED)

    return sift


def _by_title(rows: Rows, films: pd.DataFrame) -> tuple[Links, dict[Hashable, str]]:
    """The links, and a name for each of IMDb's films."""
    titles = rows.frame.set_index("tconst")
    titles = titles.assign(title=titles["primaryTitle"], feature=titles["titleType"] == "movie")
    translated = titles[titles["originalTitle"] != titles["title"]]
    catalogue = pd.concat([titles, translated.assign(title=translated["originalTitle"])])
    links = link(films, catalogue, reference=True)
    rows.skip(~rows["tconst"].isin(links.found.values()), _UNMATCHED)
    return links, (with_year(titles["title"], titles["year"]) + " " + titles.index).to_dict()
