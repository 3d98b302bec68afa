"""A connection and a model that are kept between calls. Stored lists are read without torch."""

from collections.abc import Iterable
from contextlib import ExitStack
from typing import TypeAlias

from kgrec.errors import KgrecError
from kgrec.graph.connection.failures import DatabaseError
from kgrec.graph.publish.recommendations import read_recommendations
from kgrec.graph.read.lookup import find_history, user_id
from kgrec.graph.write import observe as observing
from kgrec.ids import clean_id
from kgrec.ratings import checked_rating
from kgrec.request import Filters, History, When, Where, as_list, check_k, is_later
from kgrec.results.explanation import (
    PUBLISHED_ITEMS,
    Completions,
    Contrast,
    Explanation,
    Observed,
    Recommendations,
    SimilarItems,
)
from kgrec.serving.following import Follower
from kgrec.serving.state import NoModelError, State

Id: TypeAlias = str | int  # or, for an item, its title
Ids: TypeAlias = Iterable[Id]
Ratings: TypeAlias = Iterable[float | None]


class Recommender(Follower):
    """Serves one dataset from its published run, or from the run named. Threads may share it.

    It follows the graph: a new published run, or an added or retired item, shows within a second.
    """

    def recommend(
        self,
        user: Id | None = None,
        *,
        history: Ids | None = None,
        ratings: Ratings | None = None,
        k: int = 10,
        allow: Ids | None = None,
        deny: Ids = (),
        where: Where = (),
        seen: bool = False,
        again: bool = False,
        more: Ids = (),
        less: Ids = (),
        when: When = "later",
    ) -> Recommendations:
        """The top k for a user, or for a history of ids or titles, oldest first."""
        check_k(k)
        state, user = self._asking(user, history, ratings)
        filters, later = state.filters(allow, deny, where, seen, again), is_later(when)
        more, less = as_list(more), as_list(less)
        plain = (
            self._run is None and k <= PUBLISHED_ITEMS and later and not (filters or more or less)
        )
        if user is not None and plain and state.stored_lists_stand:
            stored = read_recommendations(self._db, state.dataset, user, k)
            if len(stored.items) == k:
                return stored
        rows = self._history(state, user, history, ratings)
        ranker = state.ranker(self._run)
        steering = state.steering(ranker, rows, more, less)
        return ranker.recommend_one(user, rows, k, filters, later, steering)

    def why(
        self,
        user: Id | None,
        item: Id,
        *,
        history: Ids | None = None,
        ratings: Ratings | None = None,
        without: Ids = (),
        more: Ids = (),
        less: Ids = (),
        when: When = "later",
    ) -> Explanation:
        """Every path from a user or a history to an item, with the items in `without` removed."""
        return self._explanations(user, [item], history, ratings, without, more, less, when)[0]

    def contrast(
        self,
        user: Id | None,
        item: Id,
        other: Id,
        *,
        history: Ids | None = None,
        ratings: Ratings | None = None,
        without: Ids = (),
        more: Ids = (),
        less: Ids = (),
        when: When = "later",
    ) -> Contrast:
        """Why `item` scores above or below `other`."""
        return Contrast(
            *self._explanations(user, [item, other], history, ratings, without, more, less, when)
        )

    def similar(
        self, item: Id, *, k: int = 10, allow: Ids | None = None, deny: Ids = (), where: Where = ()
    ) -> SimilarItems:
        """The items most like this one, each with the values that the two share."""
        check_k(k)
        state = self._current()
        item, filters = state.titles.find(str(item)), state.filters(allow, deny, where)
        ranker = state.ranker(self._run)
        from kgrec.serving.similarity import similar

        return similar(ranker, item, k, filters)

    def predict(
        self,
        user: Id | None,
        item: Id,
        *,
        history: Ids | None = None,
        ratings: Ratings | None = None,
    ) -> float:
        """A rating on the data's own scale. The item is left out of the history first."""
        state, user = self._asking(user, history, ratings)
        item, rows = state.titles.find(str(item)), self._history(state, user, history, ratings)
        ranker = state.ranker(self._run or state.rating_run)
        return ranker.predict(ranker.histories([user], [rows]), item)

    def complete(self, text: str = "", k: int = 8) -> Completions:
        """Up to k users whose id starts with the text, and as many items whose title holds it."""
        state = self._current()
        users = self._db.run("lookup/users_starting", load=state.dataset.load, text=text, limit=k)
        items = [{"id": id_, "name": name} for id_, name in state.titles.complete(text, k)]
        return Completions([user["id"] for user in users], items)

    def observe(self, user: Id, item: Id, rating: float | None = None) -> Observed:
        """Store an interaction and renew that user's published list, in one transaction."""
        user = clean_id(user, "a user")
        with self._observing:  # threads queue here in order, which they would not in the server
            state = self._current()
            while True:
                try:
                    if observed := self._observe(state, user, str(item), rating):
                        return observed
                except DatabaseError:  # it may have been stored, so it is not sent again
                    raise
                except KgrecError:  # such as for an item that was added a moment ago
                    if self._latest_state().stamp == state.stamp:
                        raise
                state = self._latest_state()

    def _asking(
        self, user: Id | None, history: Ids | None, ratings: Ratings | None
    ) -> tuple[State, str | None]:
        if (user is None) == (history is None):
            raise KgrecError("Give either a user or a history.")
        if ratings is not None and history is None:
            raise KgrecError("Ratings go with a history. A user's own are read from the graph.")
        state = self._current()
        return state, None if user is None else user_id(self._db, state.dataset, user)

    def _history(
        self, state: State, user: str | None, items: Ids | None, ratings: Ratings | None
    ) -> History:
        if user is None:
            return state.history(items, ratings)
        return find_history(self._db, state.dataset, user)

    def _explanations(
        self,
        user: Id | None,
        items: Ids,
        history: Ids | None,
        ratings: Ratings | None,
        without: Ids,
        more: Ids,
        less: Ids,
        when: When,
    ) -> list[Explanation]:
        state, user = self._asking(user, history, ratings)
        ids = [state.titles.find(item) for item in as_list(items)]
        rows = self._history(state, user, history, ratings)
        removed = {state.titles.find(item): item for item in as_list(without)}
        for item in removed.keys() - set(rows.items):
            raise KgrecError(f"{removed[item]!r} is not in the history, so it cannot be removed.")
        ranker, rows = state.ranker(self._run), rows.without(removed)
        histories = ranker.histories([user], [rows], is_later(when))
        steering = state.steering(ranker, rows, as_list(more), as_list(less))
        return [ranker.why(user, histories, item, steering) for item in ids]

    def _observe(self, state: State, user: str, item: str, rating: float | None) -> Observed | None:
        """None, with nothing stored, if the catalogue or the published run has changed."""
        item, ranker, top, note = state.titles.find(item), None, None, None
        rating = checked_rating(rating, None if rating is None else state.scale)
        try:
            ranker = state.ranker(None)  # before the lock, since it may take seconds
        except NoModelError as error:
            note = f"The user's recommendations were not renewed. {error}"
        with ExitStack() as on_failure:
            with observing.holding_rows(self._db, state.dataset.name) as db:
                now = State.read(db, state.dataset.name)
                if now.stamp != state.stamp:
                    return None
                new_user, history = observing.store(db, now.dataset, user, item, rating)
                if ranker:
                    on_failure.callback(ranker.trend.rewind)
                    until = now.dataset.next_interaction + 1
                    ranker.trend.follow(db, now.dataset.load, until, last_user=user)
                    top = ranker.recommend_one(user, history, PUBLISHED_ITEMS, Filters())
                observing.renew(db, now.dataset, user, top)
            on_failure.pop_all()
        return Observed(user, item, new_user, len(history.items), top, note)
