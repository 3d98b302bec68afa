"""Events as an application sends them."""

import math
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from datetime import UTC, datetime
from typing import Any, Self

from kgrec.errors import KgrecError
from kgrec.ids import clean_id
from kgrec.kinds import checked_kind
from kgrec.ratings import Scale, checked_rating

MOST_EVENTS = 10_000  # in a batch
_AHEAD_SECONDS = 86_400  # for another machine's clock or time zone
_LARGEST_AMOUNT = 1e12
_ABSENT = ("None", "nan", "NaT", "<NA>")


@dataclass(frozen=True)
class Observation:
    user: str
    item: str
    rating: float | None = None
    kind: str | None = None
    time: float | None = None  # None for now
    amount: float = 1
    id: str | None = None  # an event of the same user and item with this id is the same event

    @classmethod
    def of(cls, given: Mapping[str, Any], scale: Scale | None, kinds: Sequence[str]) -> Self:
        """A data frame's NaN is no cell."""
        names = [field.name for field in fields(cls)]
        if not isinstance(given, Mapping) or given.keys() - names:
            raise KgrecError(f"An event is a dict with some of the keys: {', '.join(names)}.")
        cells = {n: c for n, c in given.items() if isinstance(c, str) or str(c) not in _ABSENT}
        return cls(
            clean_id(cells.get("user"), "a user"),
            clean_id(cells.get("item"), "an item"),
            checked_rating(cells.get("rating"), scale),
            checked_kind(cells.get("kind"), kinds),
            _seconds(cells["time"]) if "time" in cells else None,
            _amount(cells.get("amount", 1)),
            clean_id(cells["id"], "an event") if "id" in cells else None,
        )


def _seconds(given: Any) -> float:
    seconds = _number(given)
    if math.isnan(seconds):
        try:
            moment = given if isinstance(given, datetime) else datetime.fromisoformat(str(given))
            seconds = (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp()
        except ValueError:
            seconds = math.nan
    if not 0 <= seconds <= time.time() + _AHEAD_SECONDS:
        raise KgrecError(
            f"{str(given)[:40]!r} is no time of a past event. Give Unix seconds, or a time such as "
            "2024-03-01T09:30:00Z."
        )
    return int(seconds) if seconds.is_integer() else seconds


def _amount(given: Any) -> float:
    if not 0 < (amount := _number(given)) <= _LARGEST_AMOUNT:
        raise KgrecError(f"{str(given)[:40]!r} is no amount. Give a number above 0.")
    return int(amount) if amount.is_integer() else amount


def _number(given: Any) -> float:
    try:
        return float(given)
    except (TypeError, ValueError, OverflowError):
        return math.nan
