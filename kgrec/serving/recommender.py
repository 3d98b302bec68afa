"""A connection and a model that are kept between calls. Stored lists are read without torch."""

import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from datetime import datetime
from itertools import islice
from typing import Any, TypeVar

from kgrec.errors import KgrecError
from kgrec.graph.connection.database import Database
from kgrec.graph.connection.failures import DatabaseError
from kgrec.graph.datasets import Dataset
from kgrec.graph.read.lookup import find_histories
from kgrec.graph.write import observe as observing
from kgrec.observations import MOST_EVENTS, Observation
from kgrec.request import History, Id
from kgrec.results.explanation import Completions, Observed, Recorded
from kgrec.serving.batching import Batcher
from kgrec.serving.following import Follower
from kgrec.serving.question import Question
from kgrec.serving.state import NoModelError, State
from kgrec.serving.verbs import Verbs
from kgrec.terminal import notify

T = TypeVar("T")
_RENEWED_AT_ONCE = 25  # users, while other requests wait for the model
_PAUSE_SECONDS = 0.005
_STORED_BEFORE = "This event was stored before, so nothing changed."


class _OvertakenError(KgrecError):
    """The catalogue or the published run has changed, and nothing was stored."""


class Recommender(Follower, Verbs):
    """Serves one dataset from its published run, or from the run named. Threads may share it.

    It follows the graph: a new published run, or a change to an item, shows within a second.
    """

    def __init__(
        self, dataset: str | None = None, run: str | None = None, *, device: str = "cpu"
    ) -> None:
        super().__init__(dataset, run, device=device)
        self._owed: set[str] = set()  # the users whose stored lists are to be renewed
        self._events = Batcher(self._observe_together)
        self._renewing = self._open.enter_context(ThreadPoolExecutor(1))

    def complete(self, text: str = "", k: int = 8) -> Completions:
        """Up to k users whose id starts with the text, and as many items whose title holds it."""
        state = self.state()
        users = self._db.run("lookup/users_starting", load=state.dataset.load, text=text, limit=k)
        items = [{"id": id_, "name": name} for id_, name in state.titles.complete(text, k)]
        return Completions([user["id"] for user in users], items)

    def observe(
        self,
        user: Id,
        item: Id,
        rating: float | None = None,
        *,
        kind: str | None = None,
        time: float | str | datetime | None = None,
        amount: float = 1,
        id: Id | None = None,
    ) -> Observed:
        """Store an event and renew that user's published list, in one transaction."""
        event: dict[str, Any] = {"user": user, "item": item, "rating": rating, "kind": kind}
        event |= {"time": time, "amount": amount, "id": id}
        return self._events.ask(event)

    def observe_many(
        self, events: Iterable[Mapping[str, Any]], *, skip_unknown: bool = False
    ) -> Recorded:
        """Store events, all or none. Each has the fields of `observe`.

        Their users' stored lists are renewed in the background, and computed until then.
        """
        rows = events.to_dict("records") if hasattr(events, "to_dict") else events
        if len(given := [*islice(rows, MOST_EVENTS + 1)]) > MOST_EVENTS:
            raise KgrecError(f"A batch may have {MOST_EVENTS:,} events. Split it, or use --append.")

        def store(state: State) -> Recorded:
            question = Question(state, skip_unknown)
            known = _observations(state, question, given)
            with self._holding(state) as (db, dataset):
                _, new, _ = observing.store(db, dataset, known)
            if dataset.published:
                self._owed.update(observing.users_of(new))
                self._renewing.submit(self._renew_owed)
            return Recorded(len(new), len(known) - len(new), question.unknown)

        if skip_unknown:  # an item that was added a moment ago must not be passed over
            self.refresh()
        return self._writing(store)

    def _writing(self, write: Callable[[State], T]) -> T:
        with self._observing:  # threads queue here in order, which they would not in the server
            state = self.state()
            while True:
                try:
                    return write(state)
                except DatabaseError:  # it may have been stored, so it is not sent again
                    raise
                except KgrecError as error:  # such as for an item that was added a moment ago
                    is_same = self._latest_state().stamp == state.stamp
                    if is_same and not isinstance(error, _OvertakenError):
                        raise
                state = self._latest_state()

    @contextmanager
    def _holding(self, state: State) -> Iterator[tuple[Database, Dataset]]:
        with observing.holding_rows(self._db, state.dataset.name) as db:
            if (now := State.read(db, state.dataset.name)).stamp != state.stamp:
                raise _OvertakenError
            yield db, now.dataset

    def _observe_together(self, batch: list[dict[str, Any]]) -> list[Observed | Exception]:
        """The events of threads that call at once share a transaction. A bad one fails alone."""

        def store(state: State) -> list[Observed | Exception]:
            checked = [_checked(state, given) for given in batch]
            events = [each for each in checked if isinstance(each, Observation)]
            if len(events) < len(batch) and self._latest_state().stamp != state.stamp:
                raise _OvertakenError  # an item may have been added a moment ago
            results = iter(self._observe(state, events) if events else ())
            return [next(results) if isinstance(c, Observation) else c for c in checked]

        try:
            return self._writing(store)
        except Exception as error:  # the others must not try again what may have been stored
            return [error] * len(batch)

    def _observe(self, state: State, events: list[Observation]) -> list[Observed]:
        ranker, note, lists = None, None, {}
        try:
            ranker = state.ranker(None)  # before the lock, since it may take seconds
        except NoModelError as error:
            note = f"The user's recommendations were not renewed. {error}"
        with ExitStack() as on_failure:
            with self._holding(state) as (db, dataset):
                dataset, new, new_users = observing.store(db, dataset, events)
                users = observing.users_of(events)
                histories = dict.fromkeys(users, History()) | find_histories(db, dataset, users)
                if ranker:
                    on_failure.callback(ranker.trend.rewind)
                    ranker.trend.follow(db, dataset, [event.user for event in new])
                    lists = dict(zip(histories, ranker.published_lists(histories), strict=True))
                if changed := observing.users_of(new):
                    observing.renew(db, dataset, changed, [lists[u] for u in changed if lists])
            on_failure.pop_all()
        firsts = {event.user: event for event in reversed(new)}
        return [
            Observed(
                event.user,
                event.item,
                event.user in new_users and firsts[event.user] is event,
                len(histories[event.user].items),
                lists.get(event.user),
                note if id(event) in map(id, new) else _STORED_BEFORE,
            )
            for event in events
        ]

    def _renew_owed(self) -> None:
        try:
            while self._owed:
                self._writing(self._renew_some)
                time.sleep(_PAUSE_SECONDS)  # or an observation might never get the lock
        except Exception as error:  # no one waits for this thread's result
            notify(f"Warning: some stored lists wait for the next `kgrec publish`. {error}")

    def _renew_some(self, state: State) -> None:
        users, ranker, lists = [*islice(self._owed, _RENEWED_AT_ONCE)], None, []
        with suppress(NoModelError):
            ranker = state.ranker(None)
        with self._holding(state) as (db, dataset):
            if ranker and (found := find_histories(db, dataset, users)):
                ranker.trend.follow(db, dataset)
                lists = ranker.published_lists(found)
            observing.renew(db, dataset, users, lists)
        self._owed.difference_update(users)


def _checked(state: State, given: Mapping[str, Any]) -> Observation | Exception:
    try:
        return _observations(state, Question(state), [given])[0]
    except Exception as error:
        return error


def _observations(
    state: State, question: Question, events: list[Mapping[str, Any]]
) -> list[Observation]:
    """Those whose items are known, checked."""
    found = []
    for number, given in enumerate(events, 1):
        try:
            is_rated = isinstance(given, Mapping) and given.get("rating") is not None
            event = Observation.of(given, state.scale if is_rated else None, state.dataset.kinds)
            if item := question.item(event.item):
                found.append(replace(event, item=item))
        except KgrecError as error:
            if len(events) > 1 and not isinstance(error, DatabaseError):
                raise type(error)(f"Event {number:,}: {error} No event was stored.") from None
            raise
    return found
