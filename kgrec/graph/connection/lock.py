"""What the holder of a dataset's write lock can do. locking.py takes it."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from kgrec.graph.connection.database import Database


@dataclass(frozen=True)
class Lock:
    db: Database  # its writes commit only while the lock is held
    dataset: str
    observable: bool

    @contextmanager
    def transaction(self) -> Iterator[Database]:
        """A transaction beside which no interaction is observed."""
        with self.db.transaction() as transaction:
            if self.observable:
                transaction.run("runs/hold_rows", dataset=self.dataset)
            yield transaction

    def mark(self, db: Database, load: str, run: str | None = None) -> None:
        db.run("leftovers/mark", dataset=self.dataset, load=load, run=run)

    def unmark(self, db: Database, load: str, run: str | None = None) -> None:
        db.run("leftovers/unmark", load=load, run=run)
