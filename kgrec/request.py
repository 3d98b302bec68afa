"""What a caller asks with, in outside ids: a history, and filters for the list."""

import csv
import math
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Self, TypeAlias

from kgrec.errors import KgrecError
from kgrec.ratings import Scale, checked_rating

MAX_K = 10_000
LONGEST_HISTORY = 10_000

# {"genre": "Comedy"}, {"genre": ["Comedy", "Drama"]}, or texts such as "genre=Comedy|Drama".
Where: TypeAlias = Mapping[str, str | Sequence[str]] | Sequence[str]


@dataclass(frozen=True)
class History:
    """Oldest first. Absent ratings and times are NaN."""

    items: Sequence[str] = ()
    ratings: Sequence[float] = ()
    times: Sequence[float] = ()

    @classmethod
    def of(
        cls,
        items: Sequence[str],
        ratings: Iterable[float | None] | None = None,
        scale: Scale | None = None,
    ) -> Self:
        """As in the graph, a repeat stands in its latest place, with its latest rating."""
        given = [None] * len(items) if ratings is None else list(ratings)
        if len(given) != len(items):
            raise KgrecError(
                f"The history has {len(items):,} items and {len(given):,} ratings. "
                "Give one for each item, or none."
            )
        rated: dict[str, float] = {}
        for item, rating in zip(
            items, (checked_rating(each, scale) for each in given), strict=True
        ):
            earlier = rated.pop(item, math.nan)
            rated[item] = earlier if rating is None else rating
        return cls(list(rated), list(rated.values()), [math.nan] * len(rated))

    def without(self, items: Collection[str]) -> Self:
        rows = zip(self.items, self.ratings, self.times, strict=True)
        return type(self)(*zip(*(row for row in rows if row[0] not in items), strict=True))


@dataclass(frozen=True)
class Filters:
    """Which items a list may hold."""

    allow: Sequence[str] | None = None
    deny: Sequence[str] = ()
    where: Sequence[tuple[str, Sequence[str]]] = ()  # for each: one of these values of this type
    seen: bool = False

    def __bool__(self) -> bool:
        return self.allow is not None or bool(self.deny or self.where or self.seen)


def conditions(where: Where) -> list[tuple[str, Sequence[str]]]:
    if isinstance(where, Mapping):
        return [(type_, as_list(values)) for type_, values in where.items()]
    parts = [text.partition("=") for text in as_list(where)]
    for type_, equals, _ in parts:
        if not equals:
            raise KgrecError(f"{type_[:100]!r} is no filter. Write TYPE=VALUE, as in genre=Comedy.")
    return [(type_, values.split("|")) for type_, _, values in parts]


def as_list(ids: object) -> list[str]:
    """One id or several, as texts. Numbers are welcome, since many people's ids are."""
    if isinstance(ids, Iterable) and not isinstance(ids, str):
        return list(map(str, ids))
    return [str(ids)]


def split_lists(texts: Iterable[str]) -> list[str]:
    """The cells of comma-separated texts, such as `50,172,"Good, Bad and Ugly"`."""
    lines = (text.replace("\r", "").replace("\n", ",") for text in texts)
    try:
        rows = list(csv.reader(lines, skipinitialspace=True))
    except csv.Error as error:
        raise KgrecError(f"This is no list of ids or titles: {error}. Check its quotes.") from error
    return [cell.strip() for row in rows for cell in row if cell.strip()]


def check_k(k: int) -> None:
    if not 1 <= k <= MAX_K:
        raise KgrecError(f"k must be from 1 to {MAX_K:,}, not {k}.")
