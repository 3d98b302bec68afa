"""Find films in another catalogue by title and year. A wrong film is worse than none."""

import re
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass, field

import pandas as pd
from rapidfuzz import fuzz, process

from kgrec.titles import comparable, forms, spellings, without_article

_MISSPELLING = 88  # the least similarity, out of 100, between two spellings of one title
_COMPLETE = 0.9  # a catalogue that has this share of the films most likely has the others too
_TOLERATED = 0.001  # the share of wrong matches that rows without a year may be expected to cause
_GENRE = (
    "action|adventur|anim|child|comed|crim|docu|drama|fantas|horror|music|myster|noir|roman|sci|"
    r"thrill|war\b|western"
)


@dataclass(frozen=True, eq=False)
class _Film:
    key: Hashable
    title: str
    whole: str  # the comparable title
    spellings: list[str]
    year: int | None
    genres: frozenset[str]
    feature: bool


@dataclass
class Links:
    found: dict[Hashable, Hashable] = field(default_factory=dict)  # each film's row
    ambiguous: dict[Hashable, list[Hashable]] = field(default_factory=dict)  # and its candidates


def link(films: pd.DataFrame, catalogue: pd.DataFrame, reference: bool = False) -> Links:
    """Both have `title` and `year`, and perhaps `genres`. The catalogue's `feature` marks feature
    films, and it may repeat an index to give one several titles.

    A `reference` lists all films, and its years are to be trusted. Rules run from strict to loose,
    and a row that a strict rule has given away is out of the loose rules' reach.
    """
    wanted, index, links = _films(films), _Index(_films(catalogue)), Links()
    _settle(links, {film: index.same_title(film) for film in wanted}, reference)
    _doubt_undated(links, wanted, index)
    rules: list[Callable[[_Film], list[_Film]]] = [index.same_but_for_asides]
    if reference or len(links.found) >= _COMPLETE * len(wanted):
        rules += [index.subtitled, index.misspelt]
    for rule in rules:
        taken, settled = set(links.found.values()), links.found.keys() | links.ambiguous.keys()
        left = (film for film in wanted if film.key not in settled)
        _settle(
            links, {f: [row for row in rule(f) if row.key not in taken] for f in left}, reference
        )
    return links


def _settle(links: Links, fitting: dict[_Film, list[_Film]], reference: bool) -> None:
    """Link each film that has one best row, unless another film has as good a claim to it."""
    # A row of another year is the namesake's of that year, if there is one.
    dated = {row.key for film, rows in fitting.items() for row in rows if _same_year(film, row)}
    own = {
        film: [row for row in rows if _same_year(film, row) or row.key not in dated]
        for film, rows in fitting.items()
    }
    claims = defaultdict(set)
    for film, rows in own.items():
        for row in rows:  # one film that is listed twice has the same year and genres both times
            claims[row.key].add((film.year, film.genres))
    for film, rows in own.items():
        merits = [(_merit(film, row, reference), row.key) for row in rows]
        best = list({key: None for merit, key in merits if merit == max(m for m, _ in merits)})
        if len(best) == 1 and len(claims[best[0]]) == 1:
            links.found[film.key] = best[0]
        elif best:
            links.ambiguous[film.key] = best


def _merit(film: _Film, row: _Film, reference: bool) -> tuple[bool, ...]:
    exact = reference and _same_year(film, row)
    return exact, row.feature, not _unlike(film, row), row.whole == film.whole


def _doubt_undated(links: Links, films: list[_Film], index: "_Index") -> None:
    """The rows that have a year show how often a title alone leads to another work."""
    namesakes = {film: [row for row in index.by_whole[film.whole] if row.year] for film in films}
    dated = [film for film in films if film.year and namesakes[film]]
    misled = sum(
        all(_apart(film, row) > 1 for row in namesakes[film]) and film.key not in links.found
        for film in dated
    )
    undated = [
        film
        for film in films
        for row in index.same_title(film)
        if row.key == links.found.get(film.key)
        and not ((film.year and row.year) or _alike(film, row))
    ]
    if misled * len(undated) > _TOLERATED * len(dated) * len(links.found):
        links.ambiguous |= {film.key: [links.found.pop(film.key)] for film in set(undated)}


class _Index:
    def __init__(self, rows: list[_Film]) -> None:
        self.by_whole: defaultdict[str, list[_Film]] = defaultdict(list)
        self.by_year: defaultdict[int | None, defaultdict[str, list[_Film]]]
        self.by_year = defaultdict(lambda: defaultdict(list))
        self.by_half: defaultdict[str, list[_Film]] = defaultdict(list)
        for row in rows:
            self.by_whole[row.whole].append(row)
            for spelling in row.spellings:
                self.by_year[row.year][without_article(spelling)].append(row)
            for half in _halves(row):
                self.by_half[half].append(row)

    def same_title(self, film: _Film) -> list[_Film]:
        """The row's whole title is one of the film's, and the years are at most one apart."""
        titles = dict.fromkeys([film.whole, *film.spellings])
        rows = (row for title in titles for row in self.by_whole.get(title, ()))
        return [
            row
            for row in rows
            if _same_year(film, row)
            or (_apart(film, row) <= 1 and row.feature and not _unlike(film, row))
        ]

    def same_but_for_asides(self, film: _Film) -> list[_Film]:
        """An article, or a second title in brackets, is missing on one side."""
        main = without_article(film.spellings[0])
        return [
            row
            for title in map(without_article, film.spellings)
            for row in self._of_year(film, [title])
            if title in (main, without_article(row.spellings[0])) and not _unlike(film, row)
        ]

    def subtitled(self, film: _Film) -> list[_Film]:
        """One side has a subtitle that the other lacks, or both have the same."""
        halves, titles = _halves(film), map(without_article, film.spellings)
        rows = [row for title in titles for row in self.by_half.get(title, ())]
        rows += self._of_year(film, halves)
        return [row for row in rows if _same_year(film, row) and _alike(film, row)]

    def misspelt(self, film: _Film) -> list[_Film]:
        title, others = without_article(film.spellings[0]), list(self.by_year[film.year])
        similar = process.extract(title, others, scorer=fuzz.ratio, score_cutoff=_MISSPELLING)
        # A sequel is no misspelling.
        titles = [
            each
            for each, *_ in similar
            if {*re.findall(r"\d+", each)} >= {*re.findall(r"\d+", title)}
        ]
        return [row for row in self._of_year(film, titles) if _alike(film, row)]

    def _of_year(self, film: _Film, titles: Iterable[str]) -> list[_Film]:
        listed = self.by_year[film.year] if film.year else {}
        return [row for title in titles for row in listed.get(title, ())]


def _same_year(film: _Film, row: _Film) -> bool:
    return film.year is not None and film.year == row.year


def _apart(film: _Film, row: _Film) -> int:
    return abs(film.year - row.year) if film.year and row.year else 0


def _unlike(film: _Film, row: _Film) -> bool:
    return bool(film.genres and row.genres and not film.genres & row.genres)


def _alike(film: _Film, row: _Film) -> bool:
    """Evidence enough to stand in for a year, or for a part of the title."""
    shared, differing = film.genres & row.genres, film.genres ^ row.genres
    agree = len(shared) > 1 or (bool(shared) and not differing)
    return row.feature and agree and not differing & {"anim", "docu"}


def _halves(film: _Film) -> list[str]:
    """What a title with a subtitle may be shortened to: its first part or its last."""
    parts = re.split(r": | - |[,;] or,? ", forms(film.title)[0])
    return [without_article(comparable(part)) for part in (parts[0], parts[-1]) if parts[1:]]


def _films(frame: pd.DataFrame) -> list[_Film]:
    frame = frame.assign(genres=frame.get("genres", ""), feature=frame.get("feature", True))
    stems = {
        each: frozenset(re.findall(_GENRE, re.sub("famil|kids", "child", each.lower())))
        for each in frame["genres"].unique()
    }
    rows = frame[["title", "year", "genres", "feature"]].itertuples(name=None)
    films = (
        _Film(
            key,
            title,
            comparable(title),
            spellings(title),
            None if pd.isna(year) else year,
            stems[genres],
            feature,
        )
        for key, title, year, genres, feature in rows
    )
    return [film for film in films if film.spellings]
