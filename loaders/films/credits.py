"""Directors, actors and plots for a catalogue of films, from a table of the user's own."""

import re
from collections.abc import Collection, Hashable, Mapping, Sequence
from dataclasses import dataclass, field

import pandas as pd

from kgrec.errors import KgrecError
from kgrec.ids import LONGEST_ID
from kgrec.tables import among

from ..cells.lists import Lists
from ..cells.numerals import plain_numbers
from ..cells.values import NO_VALUE, decoded, one_spelling, unpacked, value_table
from ..reading.columns import Role, key, listing, take_roles
from ..reading.rows import Rows
from ..reading.sources import ReadOptions, Source, read_table
from .matching import match
from .titles import split_year, with_year

_TITLES = "(movie|film|primary|series)(title|name)"
_YEARS = "(released?|start|title|movie)year yearofrelease"
_ROLES = [
    Role("imdb", ("imdbid tconst const imdbtitleid", "imdb (movie)?imdb(link|url)")),
    Role("tmdb", ("tmdbid", "tmdb")),
    Role("id", ("movielensid", "movieid", "itemid filmid", "id item")),
    Role("title", ("title", _TITLES, "originaltitle", "movie", "film", "name")),
    Role("year", ("year", _YEARS, "releasedate", "released")),
    Role("genres", ("genres?", "listedin")),
    Role("kind", ("titletype", "type", "kind", "mediatype contenttype showtype")),
    Role("plot", ("plot", "overview", "description", "synopsis", "summary", "text")),
    Role("crew", ("crew",)),
    # For a file with one row for each person.
    Role("job", ("job", "role", "category")),
    Role("person", ("personname", "person", "primaryname", "name")),
]
# A film's people may lie in several columns, as in Star1 and Star2.
_PEOPLE = {
    "director": r"directors?\d*(names?|list)?|directedby",
    "actor": r"(top\d*|main|lead)?(cast|actors?|stars?|starring)(top)?\d*(names?|list|members)?",
}
_JOBS = {"director": "director", "actor": "actor|actress|cast"}
_NO_FILM = r"(?i)series|show|episode|season|serial|game|podcast|^tv$"
_RUN_OF_YEARS = r"\d{4} ?(?:–|-$|-\d{4})"
AMBIGUOUS, UNMATCHED = "ambiguous", "unmatched"


@dataclass
class Credits:
    values: pd.DataFrame
    files: list[Rows]
    note: str
    missed: pd.DataFrame  # by film id: `status`, and the `candidates` of the ambiguous
    plots: pd.Series = field(default_factory=lambda: pd.Series(dtype="str"))  # by film id


def read_credits(
    source: Source, films: pd.DataFrame, reading: ReadOptions, trust_ids: bool
) -> Credits:
    """`films` is as `Release.films` gives it."""
    people_roles = [Role(kind, (pattern,)) for kind, pattern in _PEOPLE.items()]
    rows = read_table(source, _ROLES + people_roles, reading, "credits")
    columns = listing(list(rows.frame.columns))
    found, others = take_roles(rows, _ROLES)
    people = _people(rows, found, others)
    if not found.keys() & {"id", "imdb", "tmdb", "title"} or not (people or "plot" in found):
        raise KgrecError(
            f"{rows.name} needs a column 'title' or 'movieId', and one of 'director', 'cast' and "
            f"'plot'. Its columns are {columns}. Rename them, or add a header line."
        )
    _describe_works(rows, people)
    values = one_spelling(value_table(rows, "film", people))
    rows.check()

    matches = match(rows, films, trust_ids)
    idle = [found[role] for role in ("id", "imdb", "tmdb") if role in found.keys() - {*matches.ids}]
    if unused := [*others.values(), *idle]:
        rows.notes.append(f"{rows.name}: not used: {listing(unused)}.")
    names = with_year(rows["title"], rows["year"]).set_axis(pd.Index(rows["film"]))
    missed = missed_films(films, matches.links.found, matches.links.ambiguous, names.to_dict())
    film_of = pd.Series(matches.links.found, dtype="str")
    doubtful = [each for listed in matches.links.ambiguous.values() for each in listed]
    rows.skip(~among(rows["film"], film_of) & rows["film"].isin(doubtful), "the title is ambiguous")
    rows.skip(~among(rows["film"], film_of) & ~rows["feature"], "not a film")
    rows.skip(~among(rows["film"], film_of), "no film of this release matches")
    if people:
        matched = film_of.rename("film").rename_axis("item").astype("str").reset_index()
        values = matched.merge(values.rename(columns={"item": "film"})).drop(columns="film")
    note = f"{rows.name}: matched {len(film_of):,} of {len(films):,} films {matches.how}"
    credits = Credits(values, [rows], note, missed)
    if "plot" in found:
        told = rows.frame[~rows["plot"].str.lower().isin(NO_VALUE)].drop_duplicates("film")
        credits.plots = film_of.map(decoded(told.set_index("film")["plot"])).dropna()
    rows.merge(["film"])
    return credits


def missed_films(
    films: pd.DataFrame,
    found: Collection[Hashable],
    ambiguous: Mapping[Hashable, Sequence[Hashable]],
    names: Mapping[Hashable, str],
) -> pd.DataFrame:
    missed = films.loc[~films.index.isin(found), ["name"]]
    candidates = [
        " | ".join(names[each] for each in ambiguous.get(id_, ())) for id_ in missed.index
    ]
    statuses = [AMBIGUOUS if each else UNMATCHED for each in candidates]
    return missed.assign(status=statuses, candidates=candidates)


def _people(rows: Rows, found: dict[str, str], others: dict[str, str]) -> dict[str, pd.Series]:
    """Each type's names, by line. The columns that give some leave `others`, and others join it."""
    people: dict[str, list[pd.Series]] = {kind: [] for kind in _PEOPLE}
    for kind, pattern in _PEOPLE.items():
        for column in [each for each, name in others.items() if re.fullmatch(pattern, key(name))]:
            is_rating = "star" in key(others[column]) and plain_numbers(rows[column]).count()
            if not is_rating:
                people[kind].append(_names(unpacked(rows[column]), kind))
                del others[column]
        if "job" in found and "person" in found:
            people[kind].append(rows["person"][rows["job"].str.lower().str.fullmatch(_JOBS[kind])])
    if not found.keys() >= {"job", "person"}:
        others |= {role: found[role] for role in ("job", "person") if role in found}
    if "crew" in found:
        listed = rows["crew"][rows["crew"].str.match(r"\[\s*\{")]
        people["director"].append(_names(unpacked(listed, "director"), "director"))
        if people["director"][-1].empty:
            others["crew"] = found["crew"]
    together = {kind: pd.concat(parts) for kind, parts in people.items() if parts}
    return {kind: names[names != ""].sort_index(kind="stable") for kind, names in together.items()}


def _names(cells: pd.Series, kind: str) -> pd.Series:
    lists = Lists.of(cells, kind)
    return (lists if lists and lists != Lists() else Lists(mark=",")).split(cells)


def _describe_works(rows: Rows, people: dict[str, pd.Series]) -> None:
    """Add the columns that `match` reads."""
    given = rows.frame.reindex(columns=["title", "year", "genres", "kind"], fill_value="")
    given = given.astype("str")
    titles, years = split_year(decoded(given["title"].str.slice(0, LONGEST_ID)))
    stated = plain_numbers(given["year"].str.extract(r"((?:18|19|20)\d\d)", expand=False))
    is_series = given["kind"].str.contains(_NO_FILM) | given["year"].str.contains(_RUN_OF_YEARS)
    rows.frame = rows.frame.assign(
        title=titles,
        year=years.fillna(stated.astype("Int64")),
        genres=given["genres"],
        feature=~is_series,
        people=_telling_people(rows, people),
    )
    ids = rows.frame.filter(["id", "imdb", "tmdb"])
    parts = pd.concat([ids, rows.frame[["title", "year", "feature", "people"]]], axis="columns")
    if len(ids.columns):  # an id's rows are one work's, whoever they list
        parts["people"] = parts["people"].where((ids == "").all(axis="columns"), "")
    rows.frame["film"] = parts.groupby([*parts], dropna=False).ngroup().astype("str")


def _telling_people(rows: Rows, people: dict[str, pd.Series]) -> pd.Series:
    """What tells two works of one title and year apart: their directors, or their casts.

    Rows that name one person each may all be one film's.
    """
    kind = next((kind for kind in _PEOPLE if len(people.get(kind, ()))), None)
    if kind is None or "person" in rows.frame or (kind == "actor" and people[kind].index.is_unique):
        return pd.Series("", rows.frame.index, "str")
    return people[kind].groupby(level=0).first().reindex(rows.frame.index, fill_value="")
