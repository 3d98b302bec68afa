"""Stored lists, kept as the bytes of their answers.

Each request still asks the graph whether its list has changed, so a kept one is never stale,
whoever wrote. Requests that come together share that round trip.
"""

import asyncio
from collections import OrderedDict
from collections.abc import Callable
from contextlib import suppress
from typing import Generic, TypeVar

from anyio import CapacityLimiter, to_thread

from kgrec.errors import KgrecError
from kgrec.graph.publish.recommendations import list_versions
from kgrec.results.explanation import Recommendations
from kgrec.serving.state import State

_KEPT = 4096  # of about 25 KB each
_PATIENCE_SECONDS = 0.002
Answer = TypeVar("Answer")


class StoredLists(Generic[Answer]):
    """For the event loop's one thread."""

    def __init__(
        self,
        state: Callable[[], State],
        answer: Callable[[Recommendations], Answer],
        threads: CapacityLimiter,
    ) -> None:
        self._state, self._answer, self._threads = state, answer, threads
        self._kept = OrderedDict[tuple[str, int], tuple[object, Answer]]()
        self._asked: list[str] = []
        self._next: asyncio.Task[dict[str, object]] | None = None
        self._one_at_a_time, self._all_here = asyncio.Lock(), asyncio.Event()
        self._crowd = 0  # the requests that were under way after the last round trip

    async def get(self, user: str, k: int) -> Answer | None:
        """None if the list must be computed, or if there is no such user."""
        self._asked.append(user)
        if len(self._asked) >= self._crowd:
            self._all_here.set()
        self._next = self._next or asyncio.create_task(self._versions())
        if (version := (await asyncio.shield(self._next)).get(user)) is None:
            return None
        kept_version, answer = self._kept.pop((user, k), (None, None))
        if kept_version != version:
            answer = await to_thread.run_sync(self._read, user, k, limiter=self._threads)
        if answer is not None:
            self._kept[user, k] = version, answer
            if len(self._kept) > _KEPT:
                self._kept.popitem(last=False)
        return answer

    async def _versions(self) -> dict[str, object]:
        async with self._one_at_a_time:
            # Busy callers come straight back, and each round trip costs more than a request.
            if len(self._asked) < self._crowd:
                self._all_here.clear()
                with suppress(TimeoutError):
                    async with asyncio.timeout(_PATIENCE_SECONDS):
                        await self._all_here.wait()
            users, self._asked, self._next = self._asked, [], None
            found = await to_thread.run_sync(self._read_versions, users, limiter=self._threads)
            self._crowd = len(users) + len(self._asked)
            return found

    def _read_versions(self, users: list[str]) -> dict[str, object]:
        state = self._state()  # a new one may have other names for the items
        found = zip(users, list_versions(state.db, state.dataset, users), strict=True)
        return {user: (state.stamp, version) for user, version in found if version}

    def _read(self, user: str, k: int) -> Answer | None:
        with suppress(KgrecError):  # the usual way meets it again, and reports it
            if found := self._state().stored_list(user, k):
                return self._answer(found)
        return None
