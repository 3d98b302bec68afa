"""What a caller asks with, in outside ids: a history, and filters for the list."""

import csv
import math
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import Literal, Self, TypeAlias

from kgrec.errors import KgrecError
from kgrec.ratings import Scale, checked_rating

MAX_K = 10_000
LONGEST_HISTORY = 10_000
MOST_STEERING = 20  # each multiplies, and the scores must stay finite

# {"genre": "Comedy"}, {"genre": ["Comedy", "Drama"]}, or texts such as "genre=Comedy|Drama".
Where: TypeAlias = Mapping[str, str | Sequence[str]] | Sequence[str]
# Which items compete: those that are not in the history, all, or those that are.
Among: TypeAlias = Literal["new", "all", "repeats"]
When: TypeAlias = Literal["later", "now"]  # the next visit, or the next action in this one


@dataclass(frozen=True)
class History:
    """Oldest first. Absent ratings and times are NaN."""

    items: Sequence[str] = ()
    ratings: Sequence[float] = ()
    times: Sequence[float] = ()
    _: KW_ONLY
    # By item, for those with several events: the ratings and the times of all of them.
    repeats: Mapping[str, Sequence[Sequence[float]]] = field(default_factory=dict)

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
        repeats = {item: [[math.nan] * n] * 2 for item, n in Counter(items).items() if n > 1}
        return cls(list(rated), list(rated.values()), [math.nan] * len(rated), repeats=repeats)

    def without(self, items: Collection[str]) -> Self:
        rows = zip(self.items, self.ratings, self.times, strict=True)
        kept = (row for row in rows if row[0] not in items)
        return type(self)(*zip(*kept, strict=True), repeats=self.repeats)


@dataclass(frozen=True)
class Filters:
    """Which items a list may hold."""

    allow: Sequence[str] | None = None
    deny: Sequence[str] = ()
    where: Sequence[tuple[str, Sequence[str]]] = ()  # for each: one of these values of this type
    among: Among = "new"

    def __bool__(self) -> bool:
        return self.allow is not None or bool(self.deny or self.where) or self.among != "new"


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


def is_later(when: When) -> bool:
    if when not in ("later", "now"):
        raise KgrecError(f"when is {str(when)[:40]!r}. Give 'later' or 'now'.")
    return when == "later"


def check_k(k: int) -> None:
    if not 1 <= k <= MAX_K:
        raise KgrecError(f"k must be from 1 to {MAX_K:,}, not {k}.")
