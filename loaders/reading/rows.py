"""A file's rows on their way in, with an account of every one that is left behind."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from kgrec.errors import KgrecError
from kgrec.ids import LONGEST_ID
from kgrec.tables import FileAccount, Skipped, Tables

EMPTY, ABOVE, MEND = "empty row", "above the header", "Mend the file"
LIST_MARK = "\x1f"  # starts each element, where a list is held as a cell's text
_LINES_SHOWN = 5
_FEW = 0.1  # the share of a file that one may be advised to leave out


@dataclass
class Rows:
    """`frame` is indexed by line number. Its cells are trimmed text, and "" where empty.

    Rows leave it in three ways: `skip` for those that are sound but of no use, `reject` for those
    that cannot be read, and `merge` for repeats.
    """

    name: str
    skip_bad_rows: bool = False
    frame: pd.DataFrame = field(default_factory=pd.DataFrame)
    merged: int = 0
    skipped: dict[str, Skipped] = field(default_factory=dict)
    refusals: dict[str, tuple[str, str]] = field(default_factory=dict)  # an example and a remedy
    notes: list[str] = field(default_factory=list)

    def __getitem__(self, column: str) -> pd.Series:
        return self.frame[column]

    def __len__(self) -> int:
        return len(self.frame)

    def skip(self, unwanted: pd.Series, reason: str) -> None:
        if unwanted.any():
            self.record(self.frame.index[unwanted], reason)
            self.frame = self.frame[~unwanted]

    def reject(self, bad: pd.Series, reason: str, column: str = "", remedy: str = MEND) -> None:
        if bad.any():
            self.refusals.setdefault(reason, (self[column][bad].iloc[0] if column else "", remedy))
            self.skip(bad, reason)

    def merge(self, key: list[str]) -> None:
        """Keep the first of the rows that agree on `key`."""
        repeated = self.frame.duplicated(key)
        self.merged += int(repeated.sum())
        self.frame = self.frame[~repeated]

    def require_ids(self, *columns: str) -> None:
        for column in columns:
            self.reject(self[column] == "", f"no {column}")
            self.limit_length(column)

    def limit_length(self, column: str) -> None:
        reason = f"{column} is longer than the limit of {LONGEST_ID:,} characters"
        self.reject(self[column].str.len() > LONGEST_ID, reason, column)

    def record(self, lines: ArrayLike, reason: str) -> None:
        """Account for lines that never reach the frame."""
        if len(numbers := np.asarray(lines)):
            entry = self.skipped.setdefault(reason, Skipped(reason, 0, []))
            entry.rows += len(numbers)
            first = entry.first_lines + numbers[:_LINES_SHOWN].tolist()
            entry.first_lines = sorted(first)[:_LINES_SHOWN]

    def record_bad(self, lines: ArrayLike, reason: str, example: object, remedy: str) -> None:
        self.refusals.setdefault(reason, (str(example), remedy))
        self.record(lines, reason)

    def check(self) -> None:
        """Refuse the bad rows. This waits until all are known, since the advice depends on it."""
        counts = {reason: entry.rows for reason, entry in self.skipped.items()}
        bad = sum(counts[reason] for reason in self.refusals)
        rows = self.account().read - counts.get(EMPTY, 0) - counts.get(ABOVE, 0)
        if not bad or (self.skip_bad_rows and 2 * bad <= rows):
            return
        reason = max(self.refusals, key=counts.__getitem__)
        (example, remedy), (first, *others) = (
            self.refusals[reason],
            self.skipped[reason].first_lines,
        )
        problem = f"{self.name}, line {first}: {reason}" + f" ({shortened(example)!r})" * bool(
            example
        )
        if others:
            more = " and more" * (counts[reason] > _LINES_SHOWN)
            problem += f". Also at line{'s' * (len(others) > 1)} {str(others)[1:-1]}{more}"
        if self.skip_bad_rows:
            problem += f". Only {rows - bad:,} of {rows:,} rows would be left, less than half"
        elif bad <= max(1, _FEW * rows) and 2 * bad < rows:
            remedy += f", or pass --skip-bad-rows to leave out {bad:,} of its {rows:,} rows"
        raise KgrecError(f"{problem}. {remedy}.")

    def account(self) -> FileAccount:
        skipped = list(self.skipped.values())
        read = len(self) + self.merged + sum(entry.rows for entry in skipped)
        return FileAccount(self.name, read, len(self), self.merged, skipped)


def finished(tables: Tables, interactions: Sequence[Rows], others: Sequence[Rows]) -> Tables:
    """Tidy the tables, with the files' accounts and notes. Repeats are put down to the first."""
    first, *rest = files = [*interactions, *others]
    for rows in (*rest, first):  # a bad row of the items may be what spoils the interactions
        rows.check()
    if interactions and tables.interactions.empty:
        reasons = "".join(f" {each.rows:,} skipped: {why}." for why, each in first.skipped.items())
        raise KgrecError(f"{first.name} holds no interactions.{reasons} Check the file.")
    tidied = tables.tidy()
    if tidied.replaced is None:  # a published catalogue lists all of an item's values
        tidied.replaced = tidied.values[["item", "type"]]
    tidied.accounts = [rows.account() for rows in files]
    repeats = len(tables.interactions) - len(tidied.interactions)
    tidied.accounts[0].loaded -= repeats
    tidied.accounts[0].merged += repeats
    tidied.notes = [note for rows in files for note in rows.notes] + tables.notes
    return tidied


def as_list_cell(elements: list[str]) -> str:
    return LIST_MARK + LIST_MARK.join(elements) if elements else ""


def distinct(names: Iterable[object]) -> list[str]:
    """A column with no name is called by its number. A name used twice gets a prime."""
    found: dict[str, None] = {}
    for number, given in enumerate(names, 1):
        name = str(given).strip() or str(number)
        while name in found:
            name += "'"
        found[name] = None
    return list(found)


def shortened(text: str) -> str:
    return text if len(text) <= 80 else text[:79] + "…"
