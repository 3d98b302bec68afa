"""Directors, actors and plots for a catalogue of films, from a table of the user's own."""

from dataclasses import dataclass, field

import pandas as pd

from kgrec.errors import KgrecError

from ..reading.columns import Role, find_columns, listing, take_roles
from ..reading.numerals import plain_numbers
from ..reading.rows import Rows
from ..reading.sources import ReadOptions, Source, read_table
from ..reading.values import NO_VALUE, split_lists, value_table
from .linking import link
from .titles import split_year

_ROLES = [
    Role("id", ("movielensid", "movieid", "itemid filmid", "id item")),
    Role("title", ("title", "movietitle filmtitle primarytitle", "name", "movie", "film")),
    Role("year", ("year", "releaseyear startyear titleyear", "releasedate", "released")),
    Role("director", ("director directors", "directedby directorname")),
    Role("actor", ("actor actors", "cast", "stars starring")),
    Role("plot", ("plot", "overview", "description", "synopsis", "summary", "text")),
]
_PEOPLE = ("director", "actor")


@dataclass
class Credits:
    values: pd.DataFrame
    files: list[Rows]
    note: str
    plots: pd.Series = field(default_factory=lambda: pd.Series(dtype="str"))  # by film id


def read_credits(
    source: Source, films: pd.DataFrame, reading: ReadOptions, trust_ids: bool
) -> Credits:
    """`films` is indexed by id, and has `title`, `year` and `genres`."""
    rows = read_table(source, _ROLES, reading, "credits")
    found, columns = find_columns(rows, _ROLES), listing(list(rows.frame.columns))
    if not found.keys() & {"id", "title"} or not found.keys() & {*_PEOPLE, "plot"}:
        raise KgrecError(
            f"{rows.name} needs a column 'title' or 'movieId', and one of 'director', 'cast' and "
            f"'plot'. Its columns are {columns}. Rename them."
        )
    take_roles(rows, found)
    by_id = "id" in found and (trust_ids or "title" not in found)
    key = "id" if by_id else "title"
    rows.require_ids(key)
    lines, how = _by_id(rows, films, trust_ids) if by_id else _by_title(rows, films)

    # Several rows may be one film's, each with some of its people.
    film_of = rows["film"]
    rows.skip(~film_of.isin(lines), "no film of this release matches")
    people = {kind: split_lists(rows[kind]) for kind in _PEOPLE if kind in found}
    values = value_table(rows, "film", people)
    if people:
        matches = pd.DataFrame({"film": lines, "item": lines.index})
        values = matches.merge(values.rename(columns={"item": "film"})).drop(columns="film")
    credits = Credits(values, [rows], f"{rows.name}: matched {how}")
    if "plot" in found:
        told = rows.frame[~rows["plot"].str.lower().isin(NO_VALUE)].drop_duplicates("film")
        credits.plots = lines.map(told.set_index("film")["plot"]).dropna()
    rows.merge(["film"])
    return credits


def _by_id(rows: Rows, films: pd.DataFrame, trusted: bool) -> tuple[pd.Series, str]:
    """Name each row's film in the column `film`. Returns that name for each film id."""
    rows.frame["film"] = ids = rows["id"].str.removesuffix(".0")
    known = ids.drop_duplicates().isin(films.index)
    if not trusted and known.mean() < 0.99:
        raise KgrecError(
            f"{rows.name} has ids but no titles, and {(~known).sum():,} of its {len(known):,} ids "
            "are not in this release. They seem to be another release's, and would give the wrong "
            "films. Add title and year columns, or pass --credits-by-id if the ids are right."
        )
    matched = films.index[films.index.isin(ids)]
    caution = "" if trusted else " (the file has no titles to check them against)"
    return pd.Series(matched, matched), f"{len(matched):,} of {len(films):,} films by id{caution}"


def _by_title(rows: Rows, films: pd.DataFrame) -> tuple[pd.Series, str]:
    titles, years = split_year(rows["title"])
    if "year" in rows.frame:
        stated = plain_numbers(rows["year"].str.extract(r"((?:18|19|20)\d\d)", expand=False))
        years = years.fillna(stated.astype("Int64"))
    ids = rows["id"].str.removesuffix(".0") if "id" in rows.frame else pd.Series("", titles.index)
    rows.frame["film"] = ids + "|" + titles + "|" + years.astype("str").fillna("")
    catalogue = pd.DataFrame({"title": titles, "year": years, "id": ids}).set_index(rows["film"])
    catalogue["director"] = rows["director"].array if "director" in rows.frame else ids.array
    catalogue = catalogue[~catalogue.index.duplicated()]
    links = link(films, catalogue.drop_duplicates(["title", "year", "director"]))

    # Titles show whether the ids are this release's. If they are, they settle what titles cannot:
    # namesakes, and films that were renamed.
    same_id = links.map(catalogue["id"]).to_numpy() == links.index.to_numpy()
    if not len(links) or same_id.mean() < 0.95:
        return links, f"{len(links):,} of {len(films):,} films by title and year"
    spare = catalogue[~catalogue.index.isin(links[same_id])].reset_index(names="film")
    spare = spare.drop_duplicates("id", keep=False).set_index("id")
    spare = spare[spare.index.isin(films.index.difference(links.index))]
    close = ((spare["year"] - films["year"].reindex(spare.index)).abs() <= 1).fillna(True)
    links = pd.concat([links, spare["film"][close & ~spare["film"].isin(links)]])
    return links, f"{len(links):,} of {len(films):,} films by title, year and id"
