"""Kinds of event, such as view, cart and purchase. One is the goal: the kind to be predicted."""

import re
from collections.abc import Iterable, Sequence

from kgrec.errors import KgrecError

MOST_KINDS = 12
BASKET = "in basket"  # for the items of a request's basket, which are not stored
_LONGEST = 50
# The names that logs give their kinds, by the verb for them.
_VERBS = {
    "bought": "purchased?|buy|bought|order(ed)?|transaction|sale",
    "viewed": "(page|product|item|detail)?view(ed)?(item|product)?|pv|detail",
    "clicked on": "click(ed)?",
    "added to your cart": "(add(ed)?(to)?)?(cart|basket|bag)",
    "saved": "(add(ed)?(to)?)?(wishlist|fav(ou?rite)?)|saved?|bookmark(ed)?",
    "played": "play(ed)?",
    "watched": "watch(ed)?",
    "shared": "shared?",
    "downloaded": "download(ed)?",
    "have in your cart": "inbasket",
}


def clean_kind(name: str) -> str:
    return name.strip().lower()


def usual_verb(kind: str) -> str | None:
    """As in "you viewed"."""
    bare = re.sub(r"[\W_]+", "", kind.lower())
    return next((verb for verb, names in _VERBS.items() if re.fullmatch(names, bare)), None)


def verb_of(kind: str) -> str:
    return usual_verb(kind) or "showed interest in"


def is_purchase(kind: str) -> bool:
    return usual_verb(kind) == "bought"


def is_cart(kind: str) -> bool:
    return usual_verb(kind) == "added to your cart"


def with_goal_first(found: Iterable[str], goal: str, known: Sequence[str] = ()) -> tuple[str, ...]:
    """A dataset's kinds, once it has these besides the `known` ones. Empty if there are none."""
    kinds = [*known, *sorted({*found} - {*known})]
    if len(kinds) > MOST_KINDS or any(len(kind) > _LONGEST or kind == BASKET for kind in kinds):
        raise KgrecError(
            f"There are {len(kinds):,} kinds of event, such as {kinds[-1][:60]!r}. The limit is "
            f"{MOST_KINDS} of up to {_LONGEST} characters, and {BASKET!r} is kgrec's own. "
            "Check --event-col."
        )
    if known and goal not in ("", known[0]):
        raise KgrecError(
            f"The dataset's goal is {known[0]!r}. For another, ingest all rows with --replace."
        )
    if not kinds and goal:
        raise KgrecError("--goal names a kind of event. Name their column with --event-col.")
    if known or not kinds:
        return tuple(kinds)
    likely = [goal] if goal else [*filter(is_purchase, kinds)]
    if len(likely) != 1:
        listed = ", ".join(kinds)
        raise KgrecError(
            f"Which kind of event should be predicted? Pass --goal with one: {listed}."
        )
    return (*likely, *(kind for kind in kinds if kind not in likely))


def checked_kind(given: str | None, kinds: Sequence[str]) -> str | None:
    """An event without a kind is one of the goal."""
    if given is None:
        return kinds[0] if kinds else None
    if (kind := clean_kind(str(given))) not in kinds:
        remedy = f"Choose from: {', '.join(kinds)}" if kinds else "Ingest kinds with --event-col"
        raise KgrecError(f"The dataset has no kind of event {kind[:_LONGEST]!r}. {remedy}.")
    return kind
