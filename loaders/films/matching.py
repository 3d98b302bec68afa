"""Which of a release's films each row of a credits file is about."""

from dataclasses import dataclass

import pandas as pd

from kgrec.errors import KgrecError
from kgrec.titles import spellings, without_article

from ..reading.rows import Rows
from .linking import Links, link

# A role of the credits' columns, which is also a column of the release's films where it has one.
IDS = {"movielens": "this release's id", "imdb": "IMDb id", "tmdb": "TMDB id"}


@dataclass
class Matches:
    links: Links  # to the rows' `film`, which the rows of one work share
    how: str
    ids: list[str]  # the columns of ids that were used


def match(rows: Rows, films: pd.DataFrame, trust_ids: bool) -> Matches:
    """`rows` have `film`, `title`, `year`, `genres`, `feature`, `people`, and perhaps ids."""
    works = rows.frame.drop_duplicates("film").set_index("film")
    links, how = Links(), []
    ids = _id_columns(rows.name, works, films, trust_ids)
    for column, kind in ids.items():
        pairs = _by_id(works, column, films, kind)
        if not (sure := trust_ids or kind != "movielens"):
            # Another title is the film's own under a new name, unless it is another film's.
            known = set().union(*map(_bare, films["title"]))
            is_renamed = pairs["title_y"].map(_bare).map(known.isdisjoint).astype(bool)
            pairs = pairs[
                pairs["same title"] | (is_renamed & (pairs["years apart"].fillna(0) <= 1))
            ]
        links.found = dict(zip(pairs["item"], pairs["film"], strict=True)) | links.found
        # An outside id that is none of the release's shows that the row is another work.
        works = works[~works.index.isin(pairs["film"]) & ((works[column] == "") | (not sure))]
        how.append(IDS[kind])
    rest = films[~films.index.isin(links.found)]
    works = works[(works["title"] != "") & works["feature"]]
    if len(works) and len(rest):
        by_title = link(rest if how else films, works.drop_duplicates(["title", "year", "people"]))
        links = Links(by_title.found | links.found, by_title.ambiguous)
        how.append("title and year" if works["year"].count() else "title alone")
    return Matches(links, "by " + ", then ".join(how or ["title"]), list(ids))


def _id_columns(name: str, works: pd.DataFrame, films: pd.DataFrame, trust: bool) -> dict[str, str]:
    """Each column of ids that can be used, with its kind. Releases number their films apart."""
    stated = {kind: kind for kind in ("imdb", "tmdb") if kind in works and kind in films}
    if "id" not in works or trust:
        if not (stated or "id" in works or works["title"].any()):
            raise KgrecError(
                f"{name} has no titles, and this release has no links.csv to find its ids in. "
                "Add title and year columns."
            )
        return {"id": "movielens"} if "id" in works else stated
    pairs = {kind: _by_id(works, "id", films, kind) for kind in IDS if kind in films}
    if works["title"].any():
        agreeing = {kind: found["same title"].sum() for kind, found in pairs.items()}
        best = max(agreeing, key=agreeing.__getitem__)
        return stated | ({"id": best} if agreeing[best] > 0.6 * len(pairs[best]) else {})
    # Without titles: all of its ids are the release's, or it has nearly all of the release's.
    ids, own = works["id"].nunique(), pairs.pop("movielens")["film"].nunique()
    for kind, found in pairs.items():
        if len(found) > own and len(found) >= 0.9 * min(ids, len(films)):
            return stated | {"id": kind}
    if stated or own >= 0.99 * ids:
        return stated or {"id": "movielens"}
    raise KgrecError(
        f"{name} has ids but no titles, and {ids - own:,} of its {ids:,} ids are not in this "
        "release. They seem to be another release's, and would give the wrong films. Add title and "
        "year columns, call the column imdbId or tmdbId, or pass --credits-by-id if they are right."
    )


def _by_id(works: pd.DataFrame, column: str, films: pd.DataFrame, kind: str) -> pd.DataFrame:
    """The pairs of an `item` and a `film` of the credits that have the same id."""
    given = works[column]
    if column == "id":  # only IMDb's begin with tt
        given = given.where(given.str.startswith("tt") == (kind == "imdb"), "")
    left = films[["title", "year"]].assign(number=_number(films[kind])).reset_index(names="item")
    right = works[["title", "year"]].assign(number=_number(given))
    right = right[works["feature"] | (kind != "tmdb")]  # TMDB numbers its series apart
    pairs = left.dropna(subset="number").merge(right.reset_index(), on="number")
    titles = zip(pairs["title_x"], pairs["title_y"], strict=True)
    pairs["same title"] = pd.array([bool(_bare(one) & _bare(two)) for one, two in titles], "bool")
    pairs["years apart"] = (pairs["year_x"] - pairs["year_y"]).abs()
    return pairs.sort_values("same title", kind="stable").drop_duplicates("item", keep="last")


def _number(ids: pd.Series) -> pd.Series:
    return ids.str.extract(r"(?:^|tt)0*(\d+)(?:\.0|/.*)?$", expand=False)


def _bare(title: str) -> set[str]:
    return set(map(without_article, spellings(title)))
