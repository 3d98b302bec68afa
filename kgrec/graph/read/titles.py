"""From an id or a title, as someone typed it, to an item."""

import json
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property
from typing import Self

from kgrec.errors import KgrecError
from kgrec.graph.connection.database import Database
from kgrec.graph.datasets import Dataset, reading
from kgrec.graph.read.lookup import SHOWN_CHARACTERS, NotFoundError
from kgrec.request import split_lists
from kgrec.titles import closest, comparable, forms, spellings, without_article

_Item = tuple[str, str, int | None]  # id, name, year
_Dated = tuple[int | None, _Item]  # with the year of its title, or else its own
_CANDIDATES = 8
_YEAR = re.compile(r" ?\((\d{4})\)$")
_TRAILING_ARTICLE = re.compile(r"^(.*),(the|an?)$")
_BARE_YEAR = re.compile(r"(?<=\S),? +((?:18|19|20)\d\d)$")
_MOST_COMMAS = 8  # in a title that is typed in a list without quotes


def find_item(db: Database, dataset: Dataset, id_or_title: str) -> str:
    """As `Titles.find`, but an id is found without reading all titles."""
    if db.run("lookup/item", load=dataset.load, id=id_or_title):
        return id_or_title
    return Titles.read(db, dataset).find(id_or_title)


class Titles:
    """All of a dataset's items, for any number of look-ups."""

    def __init__(self, dataset: Dataset, items: list[_Item]) -> None:
        self._dataset, self._items = dataset, items
        self._ids, self.retired = {item[0] for item in items}, set(dataset.retired)

    @classmethod
    def read(cls, db: Database, dataset: Dataset) -> Self:
        with reading(db, dataset):
            return cls(dataset, db.one("lookup/titles", load=dataset.load)["items"])

    def knows(self, id_or_title: str) -> bool:
        """Without the search for near matches that an error would take."""
        ids = {id_or_title, id_or_title.strip()}
        is_retired = not ids.isdisjoint(self.retired)
        return bool(ids & self._ids or (not is_retired and self._titled(id_or_title)))

    def find(self, id_or_title: str) -> str:
        """The id of the item with this id or else this title, in any case, the year optional."""
        for id_ in (id_or_title, id_or_title.strip()):
            if id_ in self._ids:
                return id_
            if id_ in self.retired:
                raise NotFoundError(
                    f"Item {id_[:SHOWN_CHARACTERS]!r} was retired from {self._dataset.name} by "
                    "`kgrec forget`."
                )
        return self._only(id_or_title, self._titled(id_or_title))

    def complete(self, text: str, limit: int) -> list[tuple[str, str]]:
        """The ids and names of items whose title holds the text, or else comes close to it."""
        typed = comparable(text)
        places = [place for place, name in enumerate(self._plain) if typed in name]
        places.sort(
            key=lambda n: (
                not without_article(self._plain[n]).startswith(typed),
                len(self._plain[n]),
            )
        )
        places = places or closest(text, [item[1] for item in self._items])
        own = [item for item in self._items if item[0] == text] if text in self._ids else []
        return [
            (item[0], item[1]) for item in [*own, *map(self._items.__getitem__, places[:limit])]
        ][:limit]

    @cached_property
    def _plain(self) -> list[str]:
        return [comparable(name) for _, name, _ in self._items]

    def split(self, text: str) -> list[str]:
        """The ids and titles of a list between commas. A title keeps its own commas."""
        if text in self._ids or ('"' in text and _title_and_year(text)[0] in self.by_title):
            return [text]
        cells, typed, found, at = split_lists([text]), _folded(text), [], 0
        while at < len(cells):
            runs = (cells[at : at + size] for size in range(_MOST_COMMAS + 1, 1, -1))
            run = next((run for run in runs if self._is_title(run, typed)), [cells[at]])
            found.append(", ".join(run))
            at += len(run)
        return found

    def _is_title(self, cells: list[str], typed: str) -> bool:
        """Not if they are all ids, or if quotes part them."""
        if len(cells) == 1 or self._ids.issuperset(cells):
            return False
        text = ", ".join(cells)
        return (
            any(title in self.by_title for title, _ in _readings(text)) and _folded(text) in typed
        )

    def find_to_retire(self, id_or_title: str) -> str:
        """Takes no near match, and finds the same item again once that is retired."""
        for id_ in (id_or_title, id_or_title.strip()):
            if id_ in self._ids or id_ in self.retired:
                return id_
        title, year = _title_and_year(id_or_title)
        matches = []
        for item in [*self._items, *map(json.loads, self._dataset.retired_titles)]:
            own_title, own_year = _title_and_year(item[1])
            if own_title == title and year in (None, own_year or item[2]):
                matches.append(item)
        return self._only(id_or_title, matches)

    def _only(self, id_or_title: str, matches: list[_Item]) -> str:
        name, typed = self._dataset.name, repr(id_or_title[:SHOWN_CHARACTERS])
        if len(matches) == 1:
            return matches[0][0]
        if not matches:
            places = closest(id_or_title, [item[1] for item in self._items])
            similar = _listed([self._items[place] for place in places])
            remedy = f"The closest are: {similar}." if similar else "Give an id or a title."
            raise NotFoundError(f"There is no item {typed} in {name}. {remedy}")
        if len({(title, year) for _, title, year in matches}) == 1:
            ids = ", ".join(repr(item[0]) for item in matches[:_CANDIDATES])
            raise KgrecError(
                f"{len(matches)} ids have the same title {matches[0][1]!r}. "
                f"Give one of them: {ids}."
            )
        raise KgrecError(
            f"{typed} fits {len(matches)} items: {_listed(matches)}. Give the year or the id."
        )

    def _titled(self, text: str) -> list[_Item]:
        """The items whose title fits, by the strictest reading that finds any."""
        for title, year in _readings(text):
            for listed in self._candidates(title):
                if found := [item for own_year, item in listed if year in (None, own_year)]:
                    return [item for item in found if _folded(item[1]) == _folded(text)] or found
        return []

    def _candidates(self, title: str) -> Iterator[Sequence[_Dated]]:
        yield self.by_title.get(title, ())
        yield self._by_spelling.get(without_article(comparable(title)), ())

    @cached_property
    def by_title(self) -> dict[str, list[_Dated]]:
        return self._index(lambda title: (title, _title_and_year(forms(title)[0])[0]))

    @cached_property
    def _by_spelling(self) -> dict[str, list[_Dated]]:
        """Without accents, punctuation and articles, and by second titles too."""
        return self._index(lambda t: map(without_article, [comparable(t), *spellings(t)]))

    def _index(self, keys: Callable[[str], Iterable[str]]) -> dict[str, list[_Dated]]:
        found = defaultdict(list)
        for item in self._items:
            title, year = _title_and_year(item[1])
            for key in set(keys(title)) - {""}:
                found[key].append((year or item[2], item))
        return found


def _folded(text: str) -> str:
    return " ".join(text.casefold().split()).replace(" ,", ",").replace(", ", ",")


def _title_and_year(text: str) -> tuple[str, int | None]:
    year = _YEAR.search(text := _folded(text))
    title = _TRAILING_ARTICLE.sub(r"\2 \1", _YEAR.sub("", text))
    return title, int(year[1]) if year else None


def _readings(text: str) -> list[tuple[str, int | None]]:
    """A number at the end is the title's own, as in "Blade Runner 2049", or else its year."""
    return [_title_and_year(text), _title_and_year(_BARE_YEAR.sub(r" (\1)", text.strip()))]


def _listed(items: Sequence[_Item]) -> str:
    return "; ".join(
        f"{name}{'' if not year or str(year) in name else f' ({year})'} [id {id_}]"
        for id_, name, year in items[:_CANDIDATES]
    )
