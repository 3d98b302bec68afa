"""The questions that every recommender answers, whatever it reads from."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from typing import TYPE_CHECKING, Any, get_args

from kgrec.errors import KgrecError
from kgrec.graph.read.lookup import NotFoundError
from kgrec.request import (
    Id,
    Ids,
    Likeness,
    MaxPer,
    Ratings,
    When,
    Where,
    among,
    as_list,
    check_k,
    is_later,
)
from kgrec.results.explanation import (
    PUBLISHED_ITEMS,
    Audience,
    Contrast,
    Explanation,
    Recommendations,
    SimilarItems,
)
from kgrec.serving.question import Question
from kgrec.serving.source import Source
from kgrec.terminal import notify

if TYPE_CHECKING:
    import pandas as pd


class Verbs(ABC):
    """Modules that import torch are imported in the verbs, since a stored list needs none."""

    _run: str | None = None

    @abstractmethod
    def state(self) -> Source: ...

    def recommend(
        self,
        user: Id | None = None,
        *,
        history: Ids | None = None,
        ratings: Ratings | None = None,
        basket: Ids | None = None,
        k: int | None = None,
        allow: Ids | None = None,
        deny: Ids = (),
        where: Where = (),
        max_per: MaxPer = (),
        candidates: Ids | None = None,
        seen: bool = False,
        again: bool = False,
        more: Ids = (),
        less: Ids = (),
        when: When = "later",
        skip_unknown: bool = False,
    ) -> Recommendations:
        """The top k for a user, or for a history of ids or titles, oldest first."""
        source = self.state()
        question, more, less = Question(source, skip_unknown), as_list(more), as_list(less)
        user = question.user(user, history, ratings, basket)
        filters = question.filters(allow, deny, where, max_per, among(seen, again), candidates)
        if k is None:
            k = max(1, len(filters.allow or ())) if filters.is_reranking else PUBLISHED_ITEMS
        check_k(k)
        in_basket = question.items(() if basket is None else basket)
        later = is_later(when) and not in_basket
        if user is not None and later and not (self._run or filters or more or less):
            with suppress(*[NotFoundError] * skip_unknown):
                if stored := source.stored_list(user, k):
                    return replace(stored, unknown=question.unknown)
        rows, ranker = question.history(user, history, ratings, in_basket), source.ranker(self._run)
        filters = replace(filters, deny=[*filters.deny, *in_basket])
        steering = question.steering(ranker, rows, more, less)
        found = ranker.recommend_one(user, rows, k, filters, later, steering)
        return replace(found, unknown=question.unknown)

    def why(
        self,
        user: Id | None,
        item: Id,
        *,
        history: Ids | None = None,
        ratings: Ratings | None = None,
        basket: Ids | None = None,
        without: Ids = (),
        more: Ids = (),
        less: Ids = (),
        when: When = "later",
    ) -> Explanation:
        """Every path from a user or a history to an item, with the items in `without` removed."""
        source = self.state()
        question = Question(source)
        user, item = question.user(user, history, ratings, basket), source.titles.find(str(item))
        in_basket = question.items(() if basket is None else basket)
        rows = question.history(user, history, ratings, in_basket)
        removed = {source.titles.find(each): each for each in as_list(without)}
        for absent in removed.keys() - set(rows.items):
            raise KgrecError(f"{removed[absent]!r} is not in the history, so it cannot be removed.")
        ranker, rows = source.ranker(self._run), rows.without(removed)
        histories = ranker.histories([user], [rows], is_later(when) and not in_basket)
        steering = question.steering(ranker, rows, as_list(more), as_list(less))
        return ranker.why(user, histories, item, steering)

    def contrast(self, user: Id | None, item: Id, other: Id, **options: Any) -> Contrast:
        """Why `item` scores above or below `other`. The options are those of `why`."""
        given: dict[str, Any] = {
            n: [*each] if isinstance(each, Iterator) else each for n, each in options.items()
        }
        return Contrast(self.why(user, item, **given), self.why(user, other, **given))

    def similar(
        self,
        item: Id,
        *,
        kind: Likeness = "alike",
        k: int = 10,
        allow: Ids | None = None,
        deny: Ids = (),
        where: Where = (),
        max_per: MaxPer = (),
        skip_unknown: bool = False,
    ) -> SimilarItems:
        """The items most like this one, its substitutes or its complements."""
        check_k(k)
        if kind not in (kinds := get_args(Likeness)):
            raise KgrecError(f"kind is {str(kind)[:40]!r}. Give one of: {', '.join(kinds)}.")
        source = self.state()
        question = Question(source, skip_unknown)
        id_, filters = question.item(item), question.filters(allow, deny, where, max_per)
        if id_ is None:
            return SimilarItems(str(item), str(item), (), question.unknown)
        ranker = source.ranker(self._run)
        from kgrec.serving.similarity import similar

        return replace(similar(ranker, id_, kind, k, filters), unknown=question.unknown)

    def predict(
        self,
        user: Id | None,
        item: Id,
        *,
        history: Ids | None = None,
        ratings: Ratings | None = None,
    ) -> float:
        """A rating on the data's own scale. The item is left out of the history first."""
        source = self.state()
        question = Question(source)
        user, item = question.user(user, history, ratings), source.titles.find(str(item))
        rows = question.history(user, history, ratings)
        ranker = source.ranker(self._run or source.rating_run)
        return ranker.predict(ranker.histories([user], [rows]), item)

    def audience(
        self, item: Id, *, k: int = 10, seen: bool = False, again: bool = False
    ) -> Audience:
        """The k users who are likeliest to take this item on their next visit, with reasons."""
        check_k(k)
        source = self.state()
        item, ranker = source.titles.find(str(item)), source.ranker(self._run)
        from kgrec.serving.audience import audience

        return audience(source, ranker, item, k, among(seen, again))

    def recommend_batches(
        self,
        *,
        k: int = 10,
        allow: Ids | None = None,
        deny: Ids = (),
        where: Where = (),
        max_per: MaxPer = (),
        candidates: Ids | None = None,
        seen: bool = False,
        again: bool = False,
        when: When = "later",
        skip_unknown: bool = False,
        reasons: bool = False,
    ) -> "Iterator[pd.DataFrame]":
        """Every user's top k, some users at a time, in the columns user, item, rank and score."""
        check_k(k)
        source = self.state()
        question = Question(source, skip_unknown)
        filters = question.filters(allow, deny, where, max_per, among(seen, again), candidates)
        if question.unknown:
            notify(f"Unknown, and passed over: {', '.join(question.unknown)}")
        from kgrec.serving.everyone import all_lists

        return all_lists(source, source.ranker(self._run), k, filters, is_later(when), reasons)

    def recommend_all(self, **options: Any) -> "pd.DataFrame":
        """`recommend_batches` in one data frame."""
        import pandas as pd

        return pd.concat(self.recommend_batches(**options), ignore_index=True)

    def vectors(self) -> "pd.DataFrame":
        """A row for each item: `id`, and its vector in the columns v0, v1 and so on."""
        from kgrec.serving.everyone import item_vectors

        return item_vectors(self.state().ranker(self._run))
