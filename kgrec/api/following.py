"""Keeping up with a dataset: on demand, or from a thread of its own."""

import time
import zlib
from collections.abc import Callable, Iterator, MutableSequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from threading import Event, Lock, Thread
from typing import TypeAlias

from kgrec.api.served import Served
from kgrec.terminal import notify

_FRESH_SECONDS = 1.0
ABSENT = 0

Prepare: TypeAlias = Callable[[Served, Served | None], None]  # given the new state and the former


@dataclass(frozen=True)
class Team:
    """Processes that switch together, so that no client sees the old run after the new one."""

    ready: MutableSequence[int] = field(default_factory=lambda: [ABSENT])  # each one's latest state
    place: int = 0  # this one's

    def report(self, served: Served) -> None:
        self.ready[self.place] = 1 + zlib.crc32(repr((served.stamp, served.saved)).encode())

    @property
    def agrees(self) -> bool:
        return len(set(self.ready) - {ABSENT}) <= 1


class Follower:
    def __init__(self, served: Served) -> None:
        self._served = self._latest = served
        self._looked = time.monotonic()
        self._looking, self._switching = Lock(), Lock()
        self._prepare: Prepare | None = None
        self._team, self._failure = Team(), ""

    @property
    def trouble(self) -> str:
        """What keeps it from serving in full, if anything does."""
        if self._prepare and (absent := list(self._team.ready).count(ABSENT)):
            return f"{absent} of {len(self._team.ready)} workers must start again."
        return self._failure

    def current(self) -> Served:
        """At most a second old. With a watcher it never waits, and is older while that loads."""
        if not self._prepare and time.monotonic() - self._looked >= _FRESH_SECONDS:
            self.latest()
        with self._switching:
            if self._served is not self._latest and self._team.agrees:
                self._served = self._latest
            return self._served

    def latest(self) -> Served:
        """As the graph is now, however long that takes to load."""
        with self._looking:
            now = self._latest.renewed()
            if now is not self._latest:
                if self._prepare:
                    self._prepare(now, self._latest)
                with self._switching:
                    # Where changes come faster than the team agrees, it stays one behind at most.
                    self._served, self._latest = self._latest, now
                    self._team.report(now)
            self._looked = time.monotonic()
            return now

    @contextmanager
    def watching(self, run: str | None, prepare: Prepare, team: Team | None) -> Iterator[None]:
        """Look each second. A new state takes over only after `prepare` has had it."""
        ended = Event()

        def follow() -> None:
            while not ended.wait(_FRESH_SECONDS):
                try:
                    self.latest().explainer(run)
                    self.current()  # lets go of the former model
                    self._failure = ""
                except Exception as error:  # whatever it is, the next look may succeed
                    if str(error) != self._failure:
                        notify(f"Warning: {error}")
                    self._failure = str(error)

        self._served = self._latest
        self._served.explainer(run)
        prepare(self._served, None)
        self._team = team or self._team
        self._team.report(self._served)
        self._prepare, watcher = prepare, Thread(target=follow, daemon=True)
        watcher.start()
        try:
            yield
        finally:
            ended.set()
            watcher.join()
