"""One statement over many batches, several at a time."""

from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from itertools import islice
from typing import Any, TypeVar

from neo4j import Record

from kgrec.graph.connection.database import Database
from kgrec.graph.connection.failures import DatabaseError

# A transaction uses one of the server's cores, and leaves it idle while its batch travels.
WIDTH = 4

Batch = dict[str, Any]
T = TypeVar("T")


def pipelined(db: Database, name: str, batches: Iterable[Batch]) -> Iterator[list[Record]]:
    """Run a statement with each batch of parameters, and yield the results in order.

    The caller's thread prepares and digests batches while the server works on others. Batch
    `n + WIDTH` starts only once batch `n` has committed. Inside a transaction they run in turn.
    """
    if db.in_transaction:
        yield from (db.run(name, **batch) for batch in batches)
        return
    running: deque[tuple[Batch, Future[list[Record]]]] = deque()

    def finish_oldest() -> list[Record]:
        batch, future = running.popleft()
        try:
            return future.result()
        except DatabaseError as error:
            if not error.transient:
                raise
        # It was rolled back for a deadlock or for memory, and alone it meets neither.
        wait([other for _, other in running])
        return db.run(name, **batch)

    with ThreadPoolExecutor(WIDTH) as pool:
        for batch in batches:
            finished = [finish_oldest()] if len(running) == WIDTH else []
            running.append((batch, pool.submit(db.run, name, **batch)))
            yield from finished
        while running:
            yield finish_oldest()


def batches(things: Iterable[T], size: int) -> Iterator[list[T]]:
    iterator = iter(things)
    while batch := list(islice(iterator, size)):
        yield batch
