"""A file's rows on their way in, with an account of every one that is left behind."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from kgrec.errors import KgrecError
from kgrec.ids import LONGEST_ID
from kgrec.tables import FileAccount, Skipped, Tables

LINES_SHOWN = 5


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
    notes: list[str] = field(default_factory=list)

    def __getitem__(self, column: str) -> pd.Series:
        return self.frame[column]

    def __len__(self) -> int:
        return len(self.frame)

    def skip(self, unwanted: pd.Series, reason: str) -> None:
        if unwanted.any():
            self.record(self.frame.index[unwanted], reason)
            self.frame = self.frame[~unwanted]

    def reject(
        self, bad: pd.Series, reason: str, column: str | None = None, remedy: str = "Mend the file"
    ) -> None:
        if bad.any():
            example = self[column][bad].iloc[0] if column else ""
            self.record_bad(self.frame.index[bad], reason, example, remedy)
            self.frame = self.frame[~bad]

    def merge(self, key: list[str]) -> None:
        """Keep the first of the rows that agree on `key`."""
        repeated = self.frame.duplicated(key)
        self.merged += int(repeated.sum())
        self.frame = self.frame[~repeated]

    def require_ids(self, *columns: str) -> None:
        for column in columns:
            self.reject(self[column] == "", f"no {column}")
        self.limit_length(*columns)

    def limit_length(self, *columns: str) -> None:
        for column in columns:
            reason = f"{column} is longer than the limit of {LONGEST_ID:,} characters"
            self.reject(self[column].str.len() > LONGEST_ID, reason, column)

    def record(self, lines: ArrayLike, reason: str) -> None:
        """Account for lines that never reach the frame."""
        numbers = np.asarray(lines)
        if len(numbers):
            entry = self.skipped.setdefault(reason, Skipped(reason, 0, []))
            entry.rows += len(numbers)
            first = entry.first_lines + numbers[:LINES_SHOWN].tolist()
            entry.first_lines = sorted(first)[:LINES_SHOWN]

    def record_bad(
        self, lines: ArrayLike, reason: str, example: str = "", remedy: str = "Mend the file"
    ) -> None:
        if self.skip_bad_rows:
            self.record(lines, reason)
            return
        first, *others = np.asarray(lines)[: LINES_SHOWN + 1].tolist()
        shown = f" ({shortened(str(example))!r})" if example else ""
        listed = ", ".join(map(str, others[: LINES_SHOWN - 1]))
        more = " and more" if len(others) == LINES_SHOWN else ""
        also = f" The same holds for line{'s' * (len(others) > 1)} {listed}{more}." * bool(others)
        raise KgrecError(
            f"{self.name}, line {first}: {reason}{shown}.{also} "
            f"{remedy}, or pass --skip-bad-rows to leave such rows out."
        )

    def account(self, merged_later: int = 0) -> FileAccount:
        skipped = list(self.skipped.values())
        return FileAccount(
            file=self.name,
            read=len(self) + self.merged + sum(entry.rows for entry in skipped),
            loaded=len(self) - merged_later,
            merged=self.merged + merged_later,
            skipped=skipped,
        )


def finished(tables: Tables, interactions: list[Rows], others: list[Rows]) -> Tables:
    """Tidy the tables and add the files' accounts and notes.

    Repeats that tidying merges are put down to the first file of interactions.
    """
    first = interactions[0]
    if tables.interactions.empty:
        reasons = "; ".join(
            f"{entry.rows:,} skipped: {why}" for why, entry in first.skipped.items()
        )
        raise KgrecError(
            f"{first.name} holds no interactions{f' ({reasons})' if reasons else ''}. "
            "Check that it is the right file."
        )
    tidied = tables.tidy()
    if tidied.replaced is None:  # a published catalogue lists all of an item's values
        tidied.replaced = tidied.values[["item", "type"]]
    repeats = len(tables.interactions) - len(tidied.interactions)
    rest = interactions[1:] + others
    tidied.accounts = [first.account(repeats), *(rows.account() for rows in rest)]
    tidied.notes = [note for rows in (first, *rest) for note in rows.notes] + tables.notes
    return tidied


def among(ids: pd.Series, wanted: pd.Index) -> pd.Series:
    """As `isin`, which would hash all that is wanted again for each block."""
    codes, distinct = ids.factorize()
    return pd.Series(wanted.get_indexer(pd.Index(distinct))[codes] >= 0, ids.index)


def shortened(text: str) -> str:
    return text if len(text) <= 80 else text[:79] + "…"
