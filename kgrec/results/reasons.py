"""A score taken apart into its paths."""

from dataclasses import dataclass, field
from typing import Literal

TOP_REASONS = 5  # those that a recommendation keeps

# What the reasons are: exact parts of the score; only where the model looked; only what the graph
# shows, for a model that tells nothing; or none, because an empty history gets the popular items.
Basis = Literal["contribution", "attention", "evidence", "popularity"]


@dataclass(frozen=True)
class Reason:
    """One path from the user through a history item, and a value if they share one, to the item."""

    item: str
    item_name: str
    type: str  # LATENT where the two items share nothing
    value: str | None  # None for the latent relation and for most edges given outright
    value_name: str | None
    attention: float  # second level: the path's weight among those of its type
    contribution: float  # the signed part of the score
    lift: float  # the contribution, less what this history item gives a typical candidate
    affinity: float  # the part of the lift that is owed to the items' audiences, not to the value
    rating: float | None = None  # what the user gave the history item
    given: bool = False  # the path is a RELATED edge given outright, not a shared value


# What one sentence tells: all paths through a value; the audience that a history item shares with
# the item; an edge given outright; a repeat; the base; a newcomer's group; or the attention.
Kind = Literal["value", "audience", "link", "repeat", "base", "group", "attention"]


@dataclass(frozen=True)
class Evidence:
    """A part of the lift, with counts that the graph can confirm. docs/explanations.md has them."""

    kind: Kind
    lift: float
    counts: dict[str, float] = field(default_factory=dict)
    item: str | None = None  # the history item that it names
    item_name: str | None = None
    type: str | None = None
    value: str | None = None
    value_name: str | None = None
    event: str | None = None  # the kind of the user's events that it cites, unless that is the goal


@dataclass(frozen=True)
class HeldBack:
    """How far an item is from the top ten, and the fewest presses found that bring it in."""

    last: str  # the name of the item in tenth place
    gap: float  # to that item's score, of which:
    base_gap: float
    item_name: str | None  # the history item whose paths favour that one most
    item_gap: float
    more: tuple[str, ...] = ()  # as `more` and `less` take them. Both are empty if none was found.
    less: tuple[str, ...] = ()
    rank: int | None = None  # after that change


@dataclass(frozen=True)
class ScoreParts:
    """`base`, the reasons' contributions and `rest` add up to `score`.

    With any other basis, the score cannot be taken apart, and all of it is `base`.
    """

    user: str | None  # None for a history that belongs to no user of the graph
    id: str
    name: str
    score: float
    base: float  # what no path accounts for: in `rcf`, the item's popularity
    base_lift: float  # the base, less that of a typical candidate
    reasons: tuple[Reason, ...]  # highest lift first or, without contributions, attention
    rest: float = 0.0  # the contributions of the reasons left out, where only the top are kept
    rank: int | None = None
    domain: str = "item"
    personal_base: bool = False  # the base holds a vector learned for this user
    rest_lift: float = 0.0  # the lifts of the reasons left out
    basis: Basis = "contribution"
    seen: bool = False  # the item is in the history: a repeat, or else scored from the rest
    sentence: str = ""  # for a customer
    evidence: tuple[Evidence, ...] = ()  # first the sentence's own, and then the strongest
    held_back: HeldBack | None = None  # from `why`, for an item outside the top ten
