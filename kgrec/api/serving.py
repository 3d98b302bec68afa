"""The verbs that serve. Each opens a connection, and loads a model if it must, for one call."""

from collections.abc import Iterable, Iterator, Mapping
from datetime import datetime
from typing import TYPE_CHECKING, Any, TypedDict, Unpack

from kgrec.graph.connection.database import connect
from kgrec.request import Id, Ids, Likeness, MaxPer, Ratings, When, Where, check_k
from kgrec.results.explanation import (
    Audience,
    Contrast,
    Explanation,
    Observed,
    Recommendations,
    Recorded,
    SimilarItems,
)
from kgrec.serving.recommender import Recommender
from kgrec.serving.state import State

if TYPE_CHECKING:
    import pandas as pd

    from kgrec.explain.faithfulness import Faithfulness


class _Stranger(TypedDict, total=False):
    history: Ids | None
    ratings: Ratings | None


class _Steered(_Stranger, total=False):
    basket: Ids | None
    more: Ids
    less: Ids


class _Asking(_Steered, total=False):
    without: Ids
    when: When


class _Choice(TypedDict, total=False):
    k: int
    allow: Ids | None
    deny: Ids
    where: Where
    max_per: MaxPer
    skip_unknown: bool


class _Seen(TypedDict, total=False):
    seen: bool
    again: bool


class _Lists(_Choice, _Seen, total=False):
    candidates: Ids | None
    when: When


class _Listing(_Steered, _Lists):
    pass


class _Event(TypedDict, total=False):
    kind: str | None
    time: float | str | datetime | None
    amount: float
    id: Id | None


def recommend(
    user: Id | None = None,
    *,
    dataset: str | None = None,
    run: str | None = None,
    **options: Unpack[_Listing],
) -> Recommendations:
    """The top `k` for a user, or for a `history` of ids or titles, oldest first.

    `ratings` go with the history. `allow`, `deny`, `where`, `max_per`, `seen` and `again` choose
    what may be listed, and `candidates` are all listed. `when` is "later" for the next visit, or
    "now" for the next action in this one, as with a `basket`.
    `more` and `less` scale the paths of history items, of values given as TYPE=VALUE, or of types.
    """
    with Recommender(dataset, run) as recommender:
        return recommender.recommend(user, **options)


def why(
    user: Id | None,
    item: Id,
    *,
    dataset: str | None = None,
    run: str | None = None,
    **options: Unpack[_Asking],
) -> Explanation:
    """Every path from a user or a `history` to an item, with the items in `without` removed."""
    with Recommender(dataset, run) as recommender:
        return recommender.why(user, item, **options)


def contrast(
    user: Id | None,
    item: Id,
    other: Id,
    *,
    dataset: str | None = None,
    run: str | None = None,
    **options: Unpack[_Asking],
) -> Contrast:
    """Why `item` scores above or below `other`."""
    with Recommender(dataset, run) as recommender:
        return recommender.contrast(user, item, other, **options)


def similar(
    item: Id,
    *,
    kind: Likeness = "alike",
    dataset: str | None = None,
    run: str | None = None,
    **options: Unpack[_Choice],
) -> SimilarItems:
    """The `k` items most like this one, or of the `kind` "substitutes" or "complements"."""
    with Recommender(dataset, run) as recommender:
        return recommender.similar(item, kind=kind, **options)


def audience(
    item: Id,
    *,
    k: int = 10,
    dataset: str | None = None,
    run: str | None = None,
    **options: Unpack[_Seen],
) -> Audience:
    """The k users who are likeliest to take this item on their next visit, with reasons."""
    with Recommender(dataset, run, device="auto") as recommender:
        return recommender.audience(item, k=k, **options)


def vectors(*, dataset: str | None = None, run: str | None = None) -> "pd.DataFrame":
    """A row for each item: `id`, and its vector in the columns v0, v1 and so on."""
    with Recommender(dataset, run) as recommender:
        return recommender.vectors()


def predict(
    user: Id | None,
    item: Id,
    *,
    dataset: str | None = None,
    run: str | None = None,
    **options: Unpack[_Stranger],
) -> float:
    """A rating on the data's own scale, for a user or a `history`."""
    with Recommender(dataset, run) as recommender:
        return recommender.predict(user, item, **options)


def observe(
    user: Id,
    item: Id,
    rating: float | None = None,
    *,
    dataset: str | None = None,
    **options: Unpack[_Event],
) -> Observed:
    """Store an event and renew that user's published list, in one transaction."""
    with Recommender(dataset) as recommender:
        return recommender.observe(user, item, rating, **options)


def observe_many(
    events: Iterable[Mapping[str, Any]], *, skip_unknown: bool = False, dataset: str | None = None
) -> Recorded:
    """Store dicts or a frame with the fields of `observe`, all or none, and renew the lists."""
    with Recommender(dataset) as recommender:
        return recommender.observe_many(events, skip_unknown=skip_unknown)


def recommend_batches(
    *,
    reasons: bool = False,
    dataset: str | None = None,
    run: str | None = None,
    **options: Unpack[_Lists],
) -> "Iterator[pd.DataFrame]":
    """Every user's top k, some users at a time, in the columns user, item, rank and score.

    `reasons` adds the sentence and the top three paths.
    """
    with Recommender(dataset, run, device="auto") as recommender:
        yield from recommender.recommend_batches(reasons=reasons, **options)


def recommend_all(
    *,
    reasons: bool = False,
    dataset: str | None = None,
    run: str | None = None,
    **options: Unpack[_Lists],
) -> "pd.DataFrame":
    """`recommend_batches` in one data frame."""
    with Recommender(dataset, run, device="auto") as recommender:
        return recommender.recommend_all(reasons=reasons, **options)


def faithfulness(
    *, users: int = 200, k: int = 10, dataset: str | None = None, run: str | None = None
) -> "Faithfulness":
    """What removing the top reasons does to the top k of a sample of users."""
    from random import Random

    import torch

    from kgrec.explain.faithfulness import measure
    from kgrec.graph.read.export import list_users

    check_k(k)
    with connect() as db:
        state = State.read(db, dataset, device="auto")
        ranker, everyone = state.ranker(run), sorted(list_users(db, state.dataset))
        sample = Random(0).sample(everyone, min(users, len(everyone)))
        found = {user: rows for batch in state.histories_of(sample) for user, rows in batch.items()}
    histories = ranker.histories(list(found), list(found.values()))
    top = torch.cat([items for _, items, _ in ranker.top(histories, k)])
    return measure(ranker.model, histories, top, ranker.eligible)
