"""What a dataset's ratings mean: their scale, the mark for "not rated", and the dislikes."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from kgrec.errors import KgrecError

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import ArrayLike

_USUAL_TOPS = (5.0, 10.0, 20.0, 100.0)
_UNRATED_MARKS = (0.0, -1.0)
_STRAY_SHARE = 0.005  # so few ratings do not widen a scale
_LIKED_SHARE = 0.699  # of a scale
_MAJORITY = 0.6
_LARGEST_RATING = 1e15
_NUMBER = r"-?\d{1,15}(?:\.\d+)?"


@dataclass(frozen=True)
class Scale:
    low: float
    high: float
    unrated: float | None = None  # the number that stands for "had it, did not rate"
    stated: bool = False  # by the user, and not inferred

    def __str__(self) -> str:
        return f"{self.low:g} to {self.high:g}"

    @property
    def liked_from(self) -> float:
        """Such as 4 of 5 and 7 of 10."""
        return self.low + _LIKED_SHARE * (self.high - self.low)

    def holds(self, rating: Any) -> Any:
        """For a number, an array or a tensor. Whole stars may yet be joined by half a star."""
        above = rating >= self.low if self.stated or self.low <= 0 else rating > 0
        return above & (rating <= self.high)

    def check(self, rating: float) -> None:
        if not self.holds(rating) and rating != self.unrated:
            raise KgrecError(
                f"The rating {rating:g} is outside the scale of {self}. Correct it or, if the "
                "scale is another, state that with `kgrec ingest … --rating-scale LOW-HIGH`."
            )

    def describe(self) -> str:
        taken = "are" if self.stated else "are taken to be"
        unrated = "" if self.unrated is None else f', with {self.unrated:g} for "not rated"'
        return f"Ratings {taken} on a scale of {self}{unrated}."


def read_scale(ratings: "ArrayLike", stated: Sequence[float] | None = None) -> Scale | None:
    """The stated scale, or the least usual one that holds the ratings.

    None where there are no ratings, or where they look like amounts, such as play counts.
    """
    known = _known(ratings)
    if stated:
        low, high = stated
        marks = (mark for mark in _UNRATED_MARKS if mark < low and (known == mark).any())
        return Scale(low, high, next(marks, None), stated=True)
    if not len(known) or known[0] == known[-1] <= 1:
        return None
    stray = round(_STRAY_SHARE * (len(known) - 1))
    lowest, highest = float(known[stray]), float(known[-1 - stray])
    if known[0] >= -1 and known[-1] <= 1:
        return Scale(-1.0 if known[0] < 0 else 0.0, 1.0)
    top = next((top for top in _USUAL_TOPS if max(highest, -lowest) <= top), None)
    if top is None:
        return None
    unrated = lowest if _marks_unrated(lowest, known, top) else None
    if unrated is not None:
        known = known[known > unrated]
        lowest = float(known[0])
    if lowest < 0:
        return Scale(-top, top)
    if (known <= max(1, 0.12 * top)).mean() >= _MAJORITY:
        return None
    from_zero = lowest == 0 or (top != 5 and unrated is None)
    return Scale(0.0 if from_zero else min(1.0, float(known[known > 0][0])), top, unrated)


def disliked_up_to(ratings: "ArrayLike", stated: Sequence[float] | None = None) -> float:
    """The highest rating that counts as a dislike, or minus infinity if none does.

    Those in the scale's lowest quarter do, and so do others in its lower half that lie one and a
    half standard deviations below the mean.
    """
    known = _known(ratings)
    if (scale := read_scale(known, stated)) is None:
        return -math.inf
    known, span = known[scale.holds(known)], scale.high - scale.low
    unusual = float(known.mean() - 1.5 * known.std()) if len(known) else scale.low
    limit = min(max(unusual, scale.low + span / 4), scale.low + span / 2) - span / 1000
    # What most rows are, such as 0 for "no click", is no verdict on an item.
    return -math.inf if (known <= limit).sum() > _MAJORITY * len(known) else limit


def liked_from(scale: Scale | None) -> float:
    return -math.inf if scale is None else scale.liked_from


def parse_scale(given: str | Sequence[float]) -> tuple[float, float]:
    text = given if isinstance(given, str) else "-".join(f"{end:f}" for end in given)
    found = re.fullmatch(rf"\s*({_NUMBER})\s*(?:-|–|to|\.\.|:)\s*({_NUMBER})\s*", text)
    if not found or float(found[1]) >= float(found[2]):
        raise KgrecError(
            f"{text[:40]!r} is no rating scale. Give the lowest and the highest rating, as in 1-5."
        )
    return float(found[1]), float(found[2])


def checked_rating(rating: float | str | None, scale: Scale | None = None) -> float | None:
    """None where there is none, which is what NaN means in a data frame."""
    try:
        number = math.nan if rating is None else float(rating)
    except (TypeError, ValueError, OverflowError):
        number = math.inf
    if abs(number) > _LARGEST_RATING:
        raise KgrecError(f"{str(rating)[:40]!r} is no rating. Give a number on the data's scale.")
    if math.isnan(number):
        return None
    if scale:
        scale.check(number)
    return number


def _known(ratings: "ArrayLike") -> "np.ndarray":
    import numpy as np  # not for the commands that read a stored list

    numbers = np.asarray(ratings, np.float64)
    return np.sort(numbers[np.isfinite(numbers)])


def _marks_unrated(lowest: float, known: "np.ndarray", top: float) -> bool:
    """A real lowest rating is about as rare as those next to it, and a mark is far commoner."""
    rest = known[known > lowest]
    if lowest not in _UNRATED_MARKS or not len(rest) or not 0 < rest[0] < rest[-1]:
        return False
    return bool((known == lowest).sum() > 2 * (rest <= max(1, 0.3 * top)).sum())
