"""A connection and a model that are kept between calls. Stored lists are read without torch."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from threading import Lock
from typing import TYPE_CHECKING, Self, TypeAlias

from kgrec.api.batching import Batcher
from kgrec.api.following import Follower, Team
from kgrec.api.served import NoModelError, Served
from kgrec.errors import KgrecError
from kgrec.explain.explanation import (
    PUBLISHED_ITEMS,
    Contrast,
    Explanation,
    Observed,
    Recommendations,
    SimilarItems,
)
from kgrec.explain.request import Filters, History, Where, as_list, check_k
from kgrec.graph import observe as observing
from kgrec.graph.database import DatabaseError, connect
from kgrec.graph.lookup import find_history, user_id
from kgrec.graph.recommendations import read_recommendations
from kgrec.ids import clean_id
from kgrec.ratings import checked_rating

if TYPE_CHECKING:
    from torch import Tensor

    from kgrec.explain.explainer import Explainer

Id: TypeAlias = str | int  # or, for an item, its title
Ids: TypeAlias = Iterable[Id]
Ratings: TypeAlias = Iterable[float | None]

_Kind: TypeAlias = "tuple[Explainer, int, bool]"  # with k, and whether seen items may be listed
_Question: TypeAlias = "tuple[str | None, History, Tensor]"  # with the allowed items


@dataclass(frozen=True)
class Health:
    status: str  # "ok", or what keeps it from serving in full
    dataset: str
    run: str | None


class Recommender:
    """Serves one dataset from its published run, or from the run named. Threads may share it.

    It follows the graph: a new published run, or an added or retired item, shows within a second.
    """

    def __init__(
        self, dataset: str | None = None, run: str | None = None, *, device: str = "cpu"
    ) -> None:
        self._run = run
        with ExitStack() as stack:
            self._db = stack.enter_context(connect())
            self._graph = Follower(Served.read(self._db, dataset, device))
            self._open = stack.pop_all()
        self._observing, self._model = Lock(), Lock()
        self._lists: Batcher[_Kind, _Question, Recommendations] = Batcher(self._list_all)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._open.close()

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
    ) -> Recommendations:
        """The top k for a user, or for a history of ids or titles, oldest first."""
        check_k(k)
        served, user = self._asking(user, history, ratings)
        filters = served.filters(allow, deny, where, seen)
        plain = self._run is None and k <= PUBLISHED_ITEMS and not filters
        if user is not None and plain and served.stored_lists_stand:
            stored = read_recommendations(self._db, served.dataset, user, k)
            if len(stored.items) == k:
                return stored
        rows = self._history(served, user, history, ratings)
        return self._list(served.explainer(self._run), user, rows, k, filters)

    def why(
        self,
        user: Id | None,
        item: Id,
        *,
        history: Ids | None = None,
        ratings: Ratings | None = None,
        without: Ids = (),
    ) -> Explanation:
        """Every path from a user or a history to an item, with the items in `without` removed."""
        return self._explanations(user, [item], history, ratings, without)[0]

    def contrast(
        self,
        user: Id | None,
        item: Id,
        other: Id,
        *,
        history: Ids | None = None,
        ratings: Ratings | None = None,
        without: Ids = (),
    ) -> Contrast:
        """Why `item` scores above or below `other`."""
        return Contrast(*self._explanations(user, [item, other], history, ratings, without))

    def similar(
        self, item: Id, *, k: int = 10, allow: Ids | None = None, deny: Ids = (), where: Where = ()
    ) -> SimilarItems:
        """The items most like this one, each with the values that the two share."""
        check_k(k)
        served = self._graph.current()
        item, filters = served.titles.find(str(item)), served.filters(allow, deny, where)
        explainer = served.explainer(self._run)
        from kgrec.explain.similarity import similar

        with self._turn():
            return similar(explainer, item, k, filters)

    def predict(
        self,
        user: Id | None,
        item: Id,
        *,
        history: Ids | None = None,
        ratings: Ratings | None = None,
    ) -> float:
        """A rating on the data's own scale. The item is left out of the history first."""
        served, user = self._asking(user, history, ratings)
        item, rows = served.titles.find(str(item)), self._history(served, user, history, ratings)
        explainer = served.explainer(self._run or served.rating_run)
        with self._turn():
            return explainer.predict(explainer.histories([user], [rows]), item)

    def observe(self, user: Id, item: Id, rating: float | None = None) -> Observed:
        """Store an interaction and renew that user's published list, in one transaction."""
        user = clean_id(user, "a user")
        with self._observing:  # threads queue here in order, which they would not in the server
            served = self._graph.current()
            while True:
                try:
                    if observed := self._observe(served, user, str(item), rating):
                        return observed
                except DatabaseError:  # it may have been stored, so it is not sent again
                    raise
                except KgrecError:  # such as for an item that was added a moment ago
                    if self._graph.latest().stamp == served.stamp:
                        raise
                served = self._graph.latest()

    def refresh(self) -> None:
        """Catch up with the graph now, and not within the next second."""
        self._graph.latest()

    def watch(self, team: Team | None = None) -> None:
        """Load the run now, and later ones in the background, so that no call waits for one."""
        self._open.enter_context(self._graph.watching(self._run, self._warm_up, team))

    def health(self) -> Health:
        served = self._graph.current()
        run = self._run or (served.published.name if served.published else None)
        return Health(self._graph.trouble or "ok", served.dataset.name, run)

    def _warm_up(self, served: Served, former: Served | None) -> None:
        """Load all that a call would otherwise wait for, while the former run still serves."""
        _ = served.titles.by_bare_title, served.scale, served.stored_lists_stand
        at_work = former.loaded if former else {}
        runs = {self._run} | {None} & at_work.keys()
        with suppress(KgrecError):  # no run predicts ratings
            runs.add(self._run or served.rating_run)
        for run in runs:
            with suppress(NoModelError):
                explainer = served.explainer(run)
                if explainer not in at_work.values():  # so no turn is needed
                    history = History.of(explainer.vocabulary.ids[:2])
                    list(explainer.recommend([None], explainer.histories([None], [history]), 1))

    def _asking(
        self, user: Id | None, history: Ids | None, ratings: Ratings | None
    ) -> tuple[Served, str | None]:
        if (user is None) == (history is None):
            raise KgrecError("Give either a user or a history.")
        if ratings is not None and history is None:
            raise KgrecError("Ratings go with a history. A user's own are read from the graph.")
        served = self._graph.current()
        return served, None if user is None else user_id(self._db, served.dataset, user)

    @contextmanager
    def _turn(self) -> Iterator[None]:
        """The model, on one thread: waking others costs more than a call's small tensors save."""
        import torch

        with self._model, torch.inference_mode():
            threads = torch.get_num_threads()
            torch.set_num_threads(1)
            try:
                yield
            finally:
                torch.set_num_threads(threads)

    def _history(
        self, served: Served, user: str | None, items: Ids | None, ratings: Ratings | None
    ) -> History:
        if user is None:
            return served.history(items, ratings)
        return find_history(self._db, served.dataset, user)

    def _list(
        self, explainer: "Explainer", user: str | None, history: History, k: int, filters: Filters
    ) -> Recommendations:
        question = (user, history, explainer.allowed(filters))
        return self._lists.ask((explainer, k, filters.seen), question)

    def _list_all(self, kind: _Kind, questions: Sequence[_Question]) -> list[Recommendations]:
        import torch

        (explainer, k, seen), (users, rows, allowed) = kind, zip(*questions, strict=True)
        with self._turn():
            histories = explainer.histories(users, rows)
            return list(explainer.recommend(users, histories, k, torch.stack(allowed), seen=seen))

    def _explanations(
        self,
        user: Id | None,
        items: Ids,
        history: Ids | None,
        ratings: Ratings | None,
        without: Ids,
    ) -> list[Explanation]:
        served, user = self._asking(user, history, ratings)
        ids = [served.titles.find(item) for item in as_list(items)]
        rows = self._history(served, user, history, ratings)
        removed = {served.titles.find(item): item for item in as_list(without)}
        for item in removed.keys() - set(rows.items):
            raise KgrecError(f"{removed[item]!r} is not in the history, so it cannot be removed.")
        explainer, rows = served.explainer(self._run), rows.without(removed)
        with self._turn():
            histories = explainer.histories([user], [rows])
            return [explainer.why(user, histories, item) for item in ids]

    def _observe(
        self, served: Served, user: str, item: str, rating: float | None
    ) -> Observed | None:
        """None, with nothing stored, if the catalogue or the published run has changed."""
        item, explainer, top, note = served.titles.find(item), None, None, None
        rating = checked_rating(rating, None if rating is None else served.scale)
        try:
            explainer = served.explainer(None)  # before the lock, since it may take seconds
        except NoModelError as error:
            note = f"The user's recommendations were not renewed. {error}"
        with observing.holding_rows(self._db, served.dataset.name) as db:
            now = Served.read(db, served.dataset.name)
            if now.stamp != served.stamp:
                return None
            new_user, history = observing.store(db, now.dataset, user, item, rating)
            if explainer:
                top = self._list(explainer, user, history, PUBLISHED_ITEMS, Filters())
            observing.renew(db, now.dataset, user, top)
        return Observed(user, item, new_user, len(history.items), top, note)
