"""Directors and actors from IMDb's dumps, which are streamed: only matching rows are kept."""

from collections.abc import Callable
from pathlib import Path

import pandas as pd

from kgrec.downloads import cached, download
from kgrec.terminal import notify

from ..reading.delimited import Layout, read_delimited
from ..reading.files import File, Folder
from ..reading.numerals import plain_numbers
from ..reading.rows import Rows, among
from ..reading.values import split_at
from .credits import Credits
from .linking import link
from .titles import spellings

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


def read_imdb(
    folder: Folder, films: pd.DataFrame, links_file: File | None, skip_bad_rows: bool
) -> Credits:
    """`films` is indexed by id, and has `title`, `year` and `genres`."""
    basics = links_file or folder.require(_DUMPS[0])
    crew_file, principals_file, names_file = map(folder.require, _DUMPS[1:])

    def read(file: File, use: list[str], sift: Callable[[Rows], None]) -> Rows:
        notify(f"ReadOptions {file.name}")
        return read_delimited(file, Layout("\t"), skip_bad_rows, use, sift)

    if links_file:
        titles, links = _through_links(links_file, films, skip_bad_rows)
    else:
        columns = ["tconst", "titleType", "primaryTitle", "originalTitle", "startYear", "genres"]
        titles = read(basics, columns, _could_match(films))
        links = _by_title(titles, films)

    def linked(rows: Rows) -> None:
        rows.skip(~among(rows["tconst"], wanted), _UNMATCHED)

    def linked_actors(rows: Rows) -> None:
        linked(rows)
        rows.skip(~rows["category"].isin(["actor", "actress"]), "not an actor")

    wanted = pd.Index(links.unique())
    crew = read(crew_file, ["tconst", "directors"], linked)
    cast = read(principals_file, ["tconst", "nconst", "category"], linked_actors)
    cast.merge(["tconst", "nconst"])  # one row for each part played
    directors = split_at(crew["directors"], ",")
    people = pd.concat(
        [
            pd.DataFrame({"tconst": crew["tconst"][directors.index], "id": directors}),
            pd.DataFrame({"tconst": cast["tconst"], "id": cast["nconst"]}),
        ],
        keys=["director", "actor"],
        names=["type", "line"],
    ).reset_index("type")

    credited = pd.Index(people["id"].unique())
    names = read(
        names_file,
        ["nconst", "primaryName"],
        lambda rows: rows.skip(~among(rows["nconst"], credited), "not in this release's films"),
    )
    names.merge(["nconst"])
    people["name"] = people["id"].map(names.frame.set_index("nconst")["primaryName"])
    values = pd.DataFrame({"item": links.index, "tconst": links.array}).merge(people)
    how = f"through {basics.name}" if links_file else "by title and year"
    note = f"IMDb: matched {values['item'].nunique():,} of {len(films):,} films {how}"
    return Credits(values.drop(columns="tconst"), [titles, crew, cast, names], note)


def _through_links(file: File, films: pd.DataFrame, skip_bad_rows: bool) -> tuple[Rows, pd.Series]:
    rows = read_delimited(file, Layout(",", quoted=True), skip_bad_rows, ["movieId", "imdbId"])
    rows.skip(~rows["movieId"].isin(films.index), _UNMATCHED)
    rows.skip(rows["imdbId"] == "", "no IMDb id")
    rows.merge(["movieId"])
    ids = "tt" + rows["imdbId"].str.removeprefix("tt").str.zfill(7)
    return rows, ids.set_axis(pd.Index(rows["movieId"]))


def _could_match(films: pd.DataFrame) -> Callable[[Rows], None]:
    years = {year + apart for year in films["year"].dropna().unique() for apart in range(-2, 3)}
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


def _by_title(rows: Rows, films: pd.DataFrame) -> pd.Series:
    titles = rows.frame.set_index("tconst")
    titles = titles.assign(
        main=titles["titleType"] == "movie", genres=titles["genres"].replace("\\N", "")
    )
    translated = titles[titles["originalTitle"] != titles["primaryTitle"]]
    catalogue = pd.concat(
        [
            titles.rename(columns={"primaryTitle": "title"}),
            translated.rename(columns={"originalTitle": "title"}),
        ]
    )
    links = link(films, catalogue)
    rows.skip(~rows["tconst"].isin(links), _UNMATCHED)
    return links
