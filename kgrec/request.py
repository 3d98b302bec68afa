"""What a caller asks with, in outside ids: a history, and filters for the list."""

import csv
import math
import re
import time
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field, replace
from typing import Any, Literal, NamedTuple, Self, TypeAlias

from kgrec.errors import KgrecError
from kgrec.kinds import BASKET
from kgrec.ratings import Scale, checked_rating

MAX_K = 10_000
LONGEST_HISTORY = 10_000
MOST_CONDITIONS = 100
MOST_STEERING = 20  # each multiplies, and the scores must stay finite

# {"genre": ["Comedy", "Drama"], "price<": 5}, or texts such as "genre=Comedy|Drama" and "price<5".
Where: TypeAlias = Mapping[str, object] | Sequence[str]
MaxPer: TypeAlias = Mapping[str, int] | Sequence[str]  # {"brand": 2}, or "brand=2"
Id: TypeAlias = str | int  # or, for an item, its title
Ids: TypeAlias = Iterable[Id]
Ratings: TypeAlias = Iterable[float | None]
Likeness: TypeAlias = Literal["alike", "substitutes", "complements"]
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
    kinds: Sequence[str] = ()  # of each item's latest event, with "" for the goal. Or none at all.
    # By item, for those with several events: the ratings, the times and any kinds of all of them.
    repeats: Mapping[str, Sequence[Any]] = field(default_factory=dict)
    attributes: Mapping[str, Any] | None = None  # of a user who has no items

    @classmethod
    def of(
        cls,
        items: Sequence[str],
        ratings: Iterable[float | None] | None = None,
        scale: Scale | None = None,
    ) -> Self:
        """As in the graph, a repeat stands in its latest place, with its latest rating."""
        given = [None] * len(items) if ratings is None else list(ratings)
        rated: dict[str, float] = {}
        for item, rating in zip(
            items, (checked_rating(each, scale) for each in given), strict=True
        ):
            earlier = rated.pop(item, math.nan)
            rated[item] = earlier if rating is None else rating
        repeats = {
            item: [[math.nan] * n] * 2 + [None] for item, n in Counter(items).items() if n > 1
        }
        return cls(list(rated), list(rated.values()), [math.nan] * len(rated), repeats=repeats)

    def without(self, items: Collection[str]) -> Self:
        kept = [place for place, item in enumerate(self.items) if item not in items]
        columns = {name: getattr(self, name) for name in ("items", "ratings", "times", "kinds")}
        rest: dict[str, Any] = {n: [c[place] for place in kept] for n, c in columns.items() if c}
        repeats = {item: events for item, events in self.repeats.items() if item not in items}
        return replace(self, **rest, repeats=repeats)

    def with_basket(self, basket: Sequence[str]) -> Self:
        """These items are the latest, as of now."""
        rest, size = self.without(basket := [*dict.fromkeys(basket)]), len(basket)
        known = [each for each in rest.times if not math.isnan(each)]
        now = max(time.time(), *known) if known else math.nan
        return replace(
            rest,
            items=[*rest.items, *basket],
            ratings=[*rest.ratings, *[math.nan] * size],
            times=[*rest.times, *[now] * size],
            kinds=[*(rest.kinds or [""] * len(rest.items)), *[BASKET] * size],
        )


class Condition(NamedTuple):
    name: str  # of a type or a property
    operator: str
    values: Sequence[str]  # any one will do


@dataclass(frozen=True)
class Filters:
    """Which items a list may hold."""

    allow: Sequence[str] | None = None
    deny: Sequence[str] = ()
    where: Sequence[Condition] = ()
    among: Among = "new"
    max_per: Mapping[str, int] = field(default_factory=dict)
    is_reranking: bool = False  # then `allow` has the order that stands where nothing is known

    def __bool__(self) -> bool:
        narrowed = self.deny or self.where or self.max_per
        return self.allow is not None or bool(narrowed) or self.among != "new"


def conditions(where: Where) -> list[Condition]:
    pairs: list[tuple[str, list[str] | None]]
    if isinstance(where, Mapping):
        pairs = [
            (name if name.endswith((*"=<>",)) else f"{name}=", as_list(v))
            for name, v in where.items()
        ]
    else:
        pairs = [(text, None) for text in as_list(where)]
    found = []
    for text, values in pairs:
        if not (parts := re.fullmatch(r"(?s)\s*(.+?)\s*(!=|<=|>=|==?|<|>)(.*)", text)):
            raise KgrecError(f"{text[:100]!r} is no filter. Write one as genre=Comedy or price<5.")
        given = parts[3].split("|") if values is None else values
        found.append(Condition(parts[1], parts[2].replace("==", "="), given))
    if len(found) > MOST_CONDITIONS:
        raise KgrecError(f"There are {len(found):,} filters, and the limit is {MOST_CONDITIONS}.")
    return found


def caps(max_per: MaxPer) -> dict[str, int]:
    if isinstance(max_per, Mapping):
        max_per = [f"{name}={most}" for name, most in max_per.items()]
    found: dict[str, int] = {}
    for text in as_list(max_per):
        if not (parts := re.fullmatch(r"\s*(.+?)\s*=\s*0*([1-9]\d{0,8})\s*", text)):
            raise KgrecError(
                f"{text[:100]!r} is no cap. Give a type and a whole number from 1, as in brand=2."
            )
        found[parts[1]] = min(int(parts[2]), found.get(parts[1], MAX_K))
    return found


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


def among(seen: bool, again: bool) -> Among:
    return "repeats" if again else "all" if seen else "new"


def is_later(when: When) -> bool:
    if when not in ("later", "now"):
        raise KgrecError(f"when is {str(when)[:40]!r}. Give 'later' or 'now'.")
    return when == "later"


def check_k(k: int) -> None:
    if not 1 <= k <= MAX_K:
        raise KgrecError(f"k must be from 1 to {MAX_K:,}, not {k}.")
