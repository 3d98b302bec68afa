"""The verbs that serve. Each opens a connection, and loads a model if it must, for one call."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, TypedDict, Unpack

from kgrec.api.recommender import Id, Ids, Ratings, Recommender
from kgrec.api.served import Served
from kgrec.explain.explanation import (
    Contrast,
    Explanation,
    Observed,
    Recommendations,
    SimilarItems,
)
from kgrec.explain.request import Where, check_k
from kgrec.graph.database import Database, connect
from kgrec.graph.datasets import Dataset, reading
from kgrec.graph.lookup import find_histories

if TYPE_CHECKING:
    import pandas as pd

    from kgrec.explain.faithfulness import Faithfulness


_COLUMNS = ["user", "item", "rank", "score"]


class _Stranger(TypedDict, total=False):
    history: Ids | None
    ratings: Ratings | None


class _Asking(_Stranger, total=False):
    without: Ids


class _Choice(TypedDict, total=False):
    k: int
    allow: Ids | None
    deny: Ids
    where: Where


class _Listing(_Stranger, _Choice, total=False):
    seen: bool


def recommend(
    user: Id | None = None,
    *,
    dataset: str | None = None,
    run: str | None = None,
    **options: Unpack[_Listing],
) -> Recommendations:
    """The top `k` for a user, or for a `history` of ids or titles, oldest first.

    `ratings` go with the history. `allow`, `deny`, `where` and `seen` choose what may be listed.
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
    dataset: str | None = None,
    run: str | None = None,
) -> "pd.DataFrame":
    """Every user's top k, in the columns user, item, rank and score."""
    import pandas as pd

    from kgrec.api.runs import histories_of
    from kgrec.graph.export import list_users

    check_k(k)
    parts = []
    with _whole(dataset) as (db, served):
        filters, explainer = served.filters(allow, deny, where), served.explainer(run)
        allowed, ids = explainer.allowed(filters), pd.Index(explainer.vocabulary.ids)
        everyone = list_users(db, served.dataset)
        for users, histories in histories_of(db, served.dataset, explainer, everyone):
            for rows, top, scores in explainer.top(histories, k, allowed, seen=seen):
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

    from kgrec.explain.faithfulness import measure
    from kgrec.graph.export import list_users

    check_k(k)
    with _whole(dataset) as (db, served):
        explainer, everyone = served.explainer(run), sorted(list_users(db, served.dataset))
        sample = Random(0).sample(everyone, min(users, len(everyone)))
        found = find_histories(db, served.dataset, sample)
    return measure(explainer, explainer.histories(list(found), list(found.values())), k)


@contextmanager
def _whole(dataset: str | None) -> Iterator[tuple[Database, Served]]:
    """For work on many users, which is worth a GPU and takes long enough to meet a replacement."""
    with connect() as db:
        served = Served.read(db, dataset, device="auto")
        with reading(db, served.dataset):
            yield db, served


def recommend_for_users(
    db: Database, dataset: Dataset, users: Sequence[str]
) -> Iterator[Recommendations]:
    """Fresh results from the published run, for users whose history has changed."""
    from kgrec.api.runs import explainer_for, recommend_users

    return recommend_users(db, dataset, explainer_for(db, dataset), users)
