"""Threads that ask one at a time, and are answered together."""

import time
from collections.abc import Callable, Hashable, Sequence
from concurrent.futures import Future
from threading import Condition
from typing import Generic, TypeVar

Q = TypeVar("Q")
A = TypeVar("A")
_PATIENCE = 0.25  # of the time that the last batch took


class Batcher(Generic[Q, A]):
    """Whoever has the next turn answers all who are waiting.

    It waits a moment for as many as were there last time, since busy callers come straight back.
    A batch starts after its questions were asked, so its answers are never older than they are.
    An answer that is an exception is raised. If `answer` itself raises, the others try again.
    """

    def __init__(self, answer: Callable[[list[Q]], Sequence[A | Exception]]) -> None:
        self._answer, self._changed, self._is_busy = answer, Condition(), False
        self._last: Hashable = None  # the kind of the last batch
        self._crowd, self._until = 0, 0.0
        self._waiting: dict[Future[A], tuple[Hashable, Q]] = {}

    def ask(self, question: Q, kind: Hashable = None) -> A:
        """Only questions of one `kind` share a batch."""
        own = Future[A]()
        with self._changed:
            self._waiting[own] = kind, question
            if self._count(kind) == self._crowd:
                self._changed.notify_all()
            try:
                self._wait(own, kind)
            except BaseException:
                self._leave(own)
                raise
            if own.done():
                return own.result()
            self._is_busy, started = True, time.monotonic()
            batch = {future: q for future, (its, q) in self._waiting.items() if its == kind}
        try:
            for future, answer in zip(batch, self._answer([*batch.values()]), strict=True):
                if isinstance(answer, Exception):
                    future.set_exception(answer)
                else:
                    future.set_result(answer)
        finally:
            with self._changed:
                self._is_busy, now = False, time.monotonic()
                self._last, self._crowd = kind, self._count(kind)
                self._until = now + _PATIENCE * min(1, now - started)
                self._leave(own, *filter(Future.done, batch))
        return own.result()

    def _wait(self, own: Future[A], kind: Hashable) -> None:
        """Until it is answered, or has the turn."""
        changed, waiting = self._changed, self._waiting
        changed.wait_for(lambda: own.done() or (not self._is_busy and next(iter(waiting)) is own))
        if not own.done() and kind == self._last:
            seconds = self._until - time.monotonic()
            changed.wait_for(lambda: self._count(kind) >= self._crowd, seconds)

    def _count(self, kind: Hashable) -> int:
        return sum(its == kind for its, _ in self._waiting.values())

    def _leave(self, *futures: Future[A]) -> None:
        for future in futures:
            self._waiting.pop(future, None)
        self._changed.notify_all()
