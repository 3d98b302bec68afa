"""MovieLens, with people and plots from a credits file or from IMDb."""

from pathlib import Path
from typing import Annotated

import pandas as pd
import typer

from kgrec.downloads import cached, download
from kgrec.saving import check_table_name, save_table
from kgrec.tables import Tables, among
from kgrec.terminal import notify

from .cells.numerals import plain_numbers, store_parsed
from .cells.values import split_at, value_table
from .films.credits import AMBIGUOUS, Credits, read_credits
from .films.imdb import open_dumps, read_imdb
from .films.releases import read_release
from .options import AnyPath, PathOrFrame, SkipBadRows
from .reading.files import Folder
from .reading.rows import finished
from .reading.sources import ReadOptions

ML_100K_URL = "https://files.grouplens.org/datasets/movielens/ml-100k.zip"
ML_100K_CHECKSUM = "md5:0e33842e24a9c977be4e0107933c0723"
_LICENCE = (
    "MovieLens 100K (5 MB) is by GroupLens Research, University of Minnesota. Its licence allows "
    "research use. Publications must acknowledge it, no endorsement may be implied, and "
    "redistribution and commercial use need GroupLens's permission. The README in the archive has "
    "the full terms."
)
_GENRES_ONLY = (
    "These films have genres only. To explain by directors and actors too, ingest again with "
    "--credits FILE, --imdb DIR or --imdb download."
)


def load(
    path: Annotated[
        AnyPath | None, typer.Argument(help="A release's folder or zip. Default: download ML-100K.")
    ] = None,
    credits: Annotated[
        PathOrFrame | None,
        typer.Option(help="A table of titles or ids with directors, cast and plots."),
    ] = None,
    imdb: Annotated[
        AnyPath | None, typer.Option(help="The folder of IMDb's dumps, or the word 'download'.")
    ] = None,
    credits_by_id: Annotated[
        bool, typer.Option("--credits-by-id", help="Trust that the credits use this release's ids.")
    ] = False,
    encoding: Annotated[str, typer.Option(help="The encoding of the credits file.")] = "utf-8",
    skip_bad_rows: SkipBadRows = False,
    unmatched: Annotated[
        AnyPath | None,
        typer.Option(help="Write the ambiguous and the unmatched films to this .csv or .parquet."),
    ] = None,
) -> Tables:
    """Any MovieLens release: 100K, 1M, 10M, 20M to 32M, latest and latest-small."""
    if unmatched:
        check_table_name(Path(unmatched))
    folder = Folder(path or _download_100k())
    release = read_release(folder, skip_bad_rows)
    ratings, movies = release.ratings, release.movies
    movies.require_ids("id", "title")
    movies.merge(["id"])
    genres = value_table(movies, "id", {"genre": split_at(movies["genres"], r"\|")})
    ratings.require_ids("user", "item")
    for column in ratings.frame.columns[2:]:
        store_parsed(ratings, column, plain_numbers(ratings[column]), f"{column} is not a number")
        ratings.reject(ratings[column].isna(), f"no {column}")
    ratings.reject(
        ~among(ratings["item"], movies["id"]),
        f"the film is not in {movies.name}",
        "item",
        f"{movies.name} seems truncated, or is from another release: download it again",
    )

    for rows in (movies, ratings):
        rows.check()

    films = release.films()
    sources: list[Credits] = []
    if credits is not None:
        reading = ReadOptions(skip_bad_rows, encoding)
        sources.append(read_credits(credits, films, reading, credits_by_id))
    if imdb is not None:
        sources.append(read_imdb(open_dumps(imdb), films, skip_bad_rows))
    people = _people(sources)
    items = films.assign(text=sources[0].plots if sources else None)
    notes = [_summary(source) for source in sources] or [_GENRES_ONLY]
    if sources:
        notes += _report_missed(sources, unmatched)
    tables = Tables(
        folder.name,
        ratings.frame,
        items=items.reset_index(),
        values=pd.concat([genres, people]),
        ordered="time" in ratings.frame,
        domain="movie",
        notes=notes,
    )
    links = [release.links] if sources and release.links else []
    return finished(tables, [ratings], [movies, *links, *(f for s in sources for f in s.files)])


def _download_100k() -> Path:
    notify(_LICENCE)
    return download(ML_100K_URL, cached("movielens", "ml-100k.zip"), ML_100K_CHECKSUM)


def _people(sources: list[Credits]) -> pd.DataFrame:
    """IMDb's people, and those of the credits file for the films that IMDb has none for."""
    tables = [source.values for source in sources if not source.values.empty]
    if len(tables) < 2:
        return tables[0] if tables else pd.DataFrame()
    named, identified = tables
    pair = ["item", "type"]
    named = named[~named.set_index(pair).index.isin(identified.set_index(pair).index)]
    # A name that only one of IMDb's people bears is that person.
    only = identified.drop_duplicates("id").drop_duplicates("name", keep=False)
    ids = named["id"].map(only.set_index("name")["id"]).fillna(named["id"])
    return pd.concat([identified, named.assign(id=ids, name=named["id"])])


def _report_missed(sources: list[Credits], out: Path | str | None) -> list[str]:
    """The films that no source has found."""
    missed = pd.concat(source.missed for source in sources).sort_values("status", kind="stable")
    missed = missed[missed.index.value_counts()[missed.index].to_numpy() == len(sources)]
    missed = missed[~missed.index.duplicated()]
    if out:
        save_table([missed.reset_index(names="item")], Path(out))
    ambiguous = int((missed["status"] == AMBIGUOUS).sum())
    counts = f"Films left out: {ambiguous:,} ambiguous and {len(missed) - ambiguous:,} unmatched."
    where = f"They are listed in {out}." if out else "--unmatched FILE.csv lists them."
    return [f"{counts} {where}"] * bool(len(missed))


def _summary(source: Credits) -> str:
    values = source.values
    counts = {} if values.empty else values.groupby("type", sort=False)["item"].nunique().to_dict()
    found = {
        "a director": counts.get("director"),
        "actors": counts.get("actor"),
        "a plot": len(source.plots),
    }
    told = ", ".join(f"{count:,} have {what}" for what, count in found.items() if count)
    return f"{source.note}; {told}." if told else f"{source.note}."
