"""The verbs that serve. Each opens a connection, and loads a model if it must, for one call."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, TypedDict, Unpack

from kgrec.graph.connection.database import Database, connect
from kgrec.graph.datasets import reading
from kgrec.graph.read.lookup import find_histories
from kgrec.request import When, Where, check_k, is_later
from kgrec.results.explanation import Contrast, Explanation, Observed, Recommendations, SimilarItems
from kgrec.serving.recommender import Id, Ids, Ratings, Recommender
from kgrec.serving.state import State

if TYPE_CHECKING:
    import pandas as pd

    from kgrec.explain.faithfulness import Faithfulness


_COLUMNS = ["user", "item", "rank", "score"]


class _Stranger(TypedDict, total=False):
    history: Ids | None
    ratings: Ratings | None


class _Steered(_Stranger, total=False):
    more: Ids
    less: Ids
    when: When


class _Asking(_Steered, total=False):
    without: Ids


class _Choice(TypedDict, total=False):
    k: int
    allow: Ids | None
    deny: Ids
    where: Where


class _Listing(_Steered, _Choice, total=False):
    seen: bool
    again: bool


def recommend(
    user: Id | None = None,
    *,
    dataset: str | None = None,
    run: str | None = None,
    **options: Unpack[_Listing],
) -> Recommendations:
    """The top `k` for a user, or for a `history` of ids or titles, oldest first.

    `ratings` go with the history. `allow`, `deny`, `where`, `seen` and `again` choose what may be
    listed. `when` is "later" for the next visit, or "now" for the next action in this one.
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
    item: Id, *, dataset: str | None = None, run: str | None = None, **options: Unpack[_Choice]
) -> SimilarItems:
    """The `k` items most like this one, each with the values that the two share."""
    with Recommender(dataset, run) as recommender:
        return recommender.similar(item, **options)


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
    user: Id, item: Id, rating: float | None = None, *, dataset: str | None = None
) -> Observed:
    """Store an interaction and renew that user's published list, in one transaction."""
    with Recommender(dataset) as recommender:
        return recommender.observe(user, item, rating)


def recommend_all(
    *,
    k: int = 10,
    allow: Ids | None = None,
    deny: Ids = (),
    where: Where = (),
    seen: bool = False,
    again: bool = False,
    when: When = "later",
    dataset: str | None = None,
    run: str | None = None,
) -> "pd.DataFrame":
    """Every user's top k, in the columns user, item, rank and score."""
    import pandas as pd

    from kgrec.graph.read.export import list_users
    from kgrec.serving.loading import histories_of

    check_k(k)
    parts = []
    with _whole(dataset) as (db, state):
        filters, ranker = state.filters(allow, deny, where, seen, again), state.ranker(run)
        allowed, ids = ranker.allowed(filters), pd.Index(ranker.index.ids)
        everyone = list_users(db, state.dataset)
        for users, histories in histories_of(db, state.dataset, ranker, everyone, is_later(when)):
            for rows, top, scores in ranker.top(histories, k, allowed, among=filters.among):
                row, place = (top >= 0).nonzero().T
                columns = {
                    "user": pd.Index(users)[rows[row].numpy()],
                    "item": ids[top[row, place].numpy()],
                    "rank": place.numpy() + 1,
                    "score": scores[row, place].numpy(),
                }
                parts.append(pd.DataFrame(columns))
    return pd.concat(parts or [pd.DataFrame(columns=_COLUMNS)], ignore_index=True)


def faithfulness(
    *, users: int = 200, k: int = 10, dataset: str | None = None, run: str | None = None
) -> "Faithfulness":
    """What removing the top reasons does to the top k of a sample of users."""
    from random import Random

    import torch

    from kgrec.explain.faithfulness import measure
    from kgrec.graph.read.export import list_users

    check_k(k)
    with _whole(dataset) as (db, state):
        ranker, everyone = state.ranker(run), sorted(list_users(db, state.dataset))
        sample = Random(0).sample(everyone, min(users, len(everyone)))
        found = find_histories(db, state.dataset, sample)
    histories = ranker.histories(list(found), list(found.values()))
    top = torch.cat([items for _, items, _ in ranker.top(histories, k)])
    return measure(ranker.model, histories, top, ranker.eligible)


@contextmanager
def _whole(dataset: str | None) -> Iterator[tuple[Database, State]]:
    """For work on many users, which is worth a GPU and takes long enough to meet a replacement."""
    with connect() as db:
        state = State.read(db, dataset, device="auto")
        with reading(db, state.dataset):
            yield db, state
