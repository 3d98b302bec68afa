"""One writer at a time for each dataset.

The lock is an open transaction, so it ends with its holder. What a killed holder had already sent
may still be committing then. So every write passes one of a few gates before it commits, and the
next holder starts by passing them all.
"""

import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import cycle

from kgrec.errors import KgrecError
from kgrec.graph.connection import leftovers
from kgrec.graph.connection.database import Database
from kgrec.graph.connection.failures import DatabaseError
from kgrec.graph.connection.lock import Lock
from kgrec.graph.connection.pipeline import WIDTH
from kgrec.graph.connection.schema import ensure_schema
from kgrec.terminal import notify

_GLANCE_SECONDS = 2
_WAIT_SECONDS = 120
_NO_TIMEOUT = 0
_GATES = 2 * WIDTH


@contextmanager
def locked(db: Database, dataset: str, *, observable: bool = False) -> Iterator[Lock]:
    """Hold a dataset's lock, waiting a while for it. Leftovers are cleared before and after.

    Unless the dataset is to stay `observable`, `observe` waits for the lock too.
    """
    ensure_schema(db)
    for other in leftovers.marked_datasets(db) - {dataset}:
        if _is_free(db, other, _GLANCE_SECONDS):
            with _holding(db, other, observable=True):
                pass
    # Twice, since a server that has just started can spend the first glance on planning.
    if not any(_is_free(db, dataset, _GLANCE_SECONDS) for _ in range(2)):
        notify(f"Waiting for another kgrec command that is changing {dataset}.")
        if not _is_free(db, dataset, _WAIT_SECONDS):
            raise KgrecError(
                f"Another kgrec command is changing {dataset}. Run this one again when it is done."
            )
    with _holding(db, dataset, observable) as lock:
        try:
            yield lock
        except Exception:
            with suppress(DatabaseError):  # the next command clears what this one cannot
                leftovers.clear(lock)
            raise
        leftovers.clear(lock)


@contextmanager
def _holding(db: Database, dataset: str, observable: bool) -> Iterator[Lock]:
    gates = [f"{dataset}/{number}" for number in range(_GATES)]
    next_gate, one_thread = cycle(gates), threading.Lock()

    def guard(transaction: Database) -> None:
        transaction.run("lock/pass", gates=[next(next_gate)])
        with one_thread:
            holder.run("lock/check")

    with db.transaction(timeout=_NO_TIMEOUT, commit=False) as holder:
        for name in [dataset] if observable else [dataset, f"{dataset}/rows"]:
            holder.run("lock/take", name=name)
        with db.transaction(timeout=_NO_TIMEOUT, commit=False) as waiting:
            waiting.run("lock/pass", gates=gates)
        lock = Lock(db.guarded(guard), dataset, observable)
        leftovers.clear(lock)
        yield lock


def _is_free(db: Database, dataset: str, seconds: float) -> bool:
    # Apart from `_holding`, because a timeout would also end the transaction once it has the lock.
    try:
        with db.transaction(timeout=seconds, commit=False) as probe:
            probe.run("lock/take", name=dataset)
    except DatabaseError as error:
        if ".Transaction." not in error.code:
            raise
        return False
    return True
