"""Keeping up with a dataset: on demand, or from a thread of its own."""

import math
import time
import zlib
from collections.abc import MutableSequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from datetime import datetime
from threading import Event, Lock, Thread
from typing import Self

from kgrec.errors import KgrecError
from kgrec.graph.connection.database import connect
from kgrec.request import History
from kgrec.serving.state import NoModelError, State
from kgrec.terminal import notify

_FRESH_SECONDS = 1.0
ABSENT = 0


@dataclass(frozen=True)
class Team:
    """Processes that switch together, so that no client sees the old run after the new one."""

    ready: MutableSequence[int] = field(default_factory=lambda: [ABSENT])  # each one's latest state
    place: int = 0  # this one's

    def report(self, state: State) -> None:
        self.ready[self.place] = 1 + zlib.crc32(repr((state.stamp, state.saved)).encode())

    @property
    def agrees(self) -> bool:
        return len(set(self.ready) - {ABSENT}) <= 1


@dataclass(frozen=True)
class Health:
    status: str  # "ok", or what keeps it from serving in full
    dataset: str
    run: str | None


class Follower:
    """A connection, and the dataset's state as of a moment ago."""

    def __init__(
        self, dataset: str | None = None, run: str | None = None, *, device: str = "cpu"
    ) -> None:
        with ExitStack() as stack:
            self._db = stack.enter_context(connect())
            self._state = self._latest = State.read(self._db, dataset, device)
            self._open = stack.pop_all()
        self._run, self._looked = run, time.monotonic()
        self._looking, self._switching, self._observing = Lock(), Lock(), Lock()
        self._team: Team | None = None  # set while a thread watches
        self._failure = ""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._open.close()

    def refresh(self) -> None:
        """Catch up with the graph now, and not within the next second."""
        self._latest_state()

    def watch(self, team: Team | None = None) -> None:
        """Load the run now, and later ones in the background, so that no call waits for one."""
        ended = Event()

        def follow() -> None:
            while not ended.wait(_FRESH_SECONDS):
                try:
                    self._latest_state().ranker(self._run)
                    self.state()  # lets go of the former model
                    self._failure = ""
                except Exception as error:  # whatever it is, the next look may succeed
                    if str(error) != self._failure:
                        notify(f"Warning: {error}")
                    self._failure = str(error)

        self.state().ranker(self._run)
        self._warm_up(self._state, None)
        self._team = team or Team()
        self._team.report(self._state)
        watcher = Thread(target=follow, daemon=True)
        watcher.start()
        self._open.callback(watcher.join)
        self._open.callback(ended.set)

    def health(self) -> Health:
        state, trouble = self.state(), self._failure
        if self._team and (absent := list(self._team.ready).count(ABSENT)):
            trouble = f"{absent} of {len(self._team.ready)} workers must start again."
        run = self._run or (state.published.name if state.published else None)
        return Health(trouble or "ok", state.dataset.name, run)

    def run_age(self) -> float:
        """The seconds since the run that it serves was trained, or NaN if none is loaded."""
        if (ranker := self.state().loaded.get(self._run)) is None:
            return math.nan
        return time.time() - datetime.fromisoformat(ranker.run.info.created).timestamp()

    @property
    def serves_published(self) -> bool:
        return self._run is None

    def state(self) -> State:
        """At most a second old. With a watcher it never waits, and is older while that loads."""
        if not self._team and time.monotonic() - self._looked >= _FRESH_SECONDS:
            self._latest_state()
        with self._switching:
            if self._state is not self._latest and (not self._team or self._team.agrees):
                self._state = self._latest
            return self._state

    def _latest_state(self) -> State:
        """As the graph is now, however long that takes to load."""
        with self._looking:
            now = self._latest.renewed()
            if now is not self._latest:
                if self._team:
                    self._warm_up(now, self._latest)
                with self._switching:
                    # Where changes come faster than the team agrees, it stays one behind at most.
                    self._state, self._latest = self._latest, now
                    if self._team:
                        self._team.report(now)
            self._looked = time.monotonic()
            return now

    def _warm_up(self, state: State, former: State | None) -> None:
        """Load all that a call would otherwise wait for, while the former run still serves."""
        _ = state.titles.by_title, state.scale, state.stored_lists_stand
        runs = {self._run, None} if former and None in former.loaded else {self._run}
        with suppress(KgrecError):  # no run predicts ratings
            runs.add(self._run or state.rating_run)
        for run in runs:
            with suppress(NoModelError):
                ranker = state.ranker(run)
                users, histories = [None] * 2, [History.of(ranker.index.ids[:2])] * 2
                for later in (True, False):
                    list(ranker.recommend(users, ranker.histories(users, histories, later), 1))
