"""Delimited text, which Arrow parses, with each row under its line number."""

import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import chain, pairwise

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from kgrec.errors import KgrecError
from kgrec.memory import check_reading

from .files import File
from .limits import check_row, check_width
from .quoting import cells_of, is_plain, mark_for, row_at
from .rows import EMPTY, MEND, Rows, distinct, shortened

_REFETCH = "The file seems truncated: download or copy it again"
_HOPELESS = 10_000  # bad rows in one block


@dataclass(frozen=True)
class Layout:
    separator: str
    columns: Sequence[str] = ()  # none: the first line names them
    header_lines: int = 0  # with `columns`, the lines above the first row
    quoted: bool = False
    stray_quotes: bool = False  # whether a quote that is never closed is just a character
    ends_in_newline: bool = True  # as published files do, and not all of people's own


def read_delimited(
    file: File,
    layout: Layout,
    skip_bad_rows: bool,
    use: Sequence[str] = (),
    sift: Callable[[Rows], None] | None = None,
) -> Rows:
    """Read the columns `use`. `sift` skips rows block by block, so that they never pile up."""
    header = file.head().partition("\n")[0]
    columns = list(layout.columns) or distinct(cells_of(header, layout.separator))
    check_width(file.name, len(columns))
    if missing := [column for column in use if column not in columns]:
        raise KgrecError(
            f"{file.name} has no column {missing[0]}: its first line is {shortened(header)!r}. "
            "Use the file as published."
        )
    rows = Rows(file.name, skip_bad_rows)
    parser = _Parser(rows, layout, columns, list(use or columns))
    frames: list[pd.DataFrame] = []
    blocks = (block.replace(layout.separator, parser.mark) for block in file.blocks())
    for block, following in pairwise(chain(blocks, [""])):
        rows.frame = parser.parse(block, following)
        if sift:
            sift(rows)
        elif following and not frames:
            growth = rows.frame.memory_usage(deep=True).sum() / len(block)
            check_reading(file.name, growth * file.least_size())
        frames.append(rows.frame)
    rows.frame = pd.concat(frames or [pd.DataFrame(columns=parser.use, dtype="str")])
    return rows


class _Parser:
    def __init__(self, rows: Rows, layout: Layout, columns: list[str], use: list[str]) -> None:
        self.rows, self.layout, self.columns, self.use = rows, layout, columns, use
        self.mark = mark_for(layout.separator)
        self.line = 1  # the number of the next block's first line
        self.taken = layout.header_lines if layout.columns else 1  # the last line that is used up

    def parse(self, block: str, following: str) -> pd.DataFrame:
        """The rows that start in the block. The last may go on into the one that follows."""
        text = pa.array([block.removesuffix("\n")], pa.large_string())
        lines = pc.split_pattern(text, "\n").values
        lengths = pc.utf8_length(lines).to_numpy() + 1
        check_row(self.rows.name, lengths.max())
        first, self.line = self.line, self.line + len(lines)
        number = np.arange(first, self.line)
        left, quoted = number > self.taken, self.layout.quoted and '"' in block
        if not block.endswith("\n") and left[-1] and self._is_cut_short(lines):
            self.rows.record_bad(number[-1:], "the last line is cut short", lines[-1], _REFETCH)
            left[-1] = False
        empty = np.asarray(pc.equal(pc.ascii_ltrim(lines, " \t" + self.mark + '"' * quoted), ""))
        plain = ~empty & is_plain(lines, self.mark, len(self.columns), quoted)

        places = np.flatnonzero(left & ~empty & ~plain)
        starts = dict(
            zip(places.tolist(), (np.cumsum(lengths) - lengths)[places].tolist(), strict=True)
        )
        ahead, odd, bad = block + following if len(places) else "", {}, defaultdict(list)
        for at in filter(left.__getitem__, starts):
            row = row_at(ahead, starts[at], self.mark, len(self.columns), quoted)
            left[at : at + len(row.lines)] = False
            self.taken = first + at + len(row.lines) - 1
            if reason := row.problem(len(self.columns), self.layout.stray_quotes):
                bad[reason].append(at)
                if len(bad[reason]) > _HOPELESS and not self.rows.skip_bad_rows:
                    break
            else:
                odd[first + at] = row.cells[: len(self.columns)]
        for reason, among in bad.items():
            cut = not block.endswith("\n") and among == [len(lines) - 1] and "many" not in reason
            example = str(lines[among[0]]).replace(self.mark, self.layout.separator)
            self.rows.record_bad(number[among], reason, example, _REFETCH if cut else MEND)
            if len(among) > _HOPELESS and not self.rows.skip_bad_rows:
                self.rows.check()

        self.rows.record(number[left & empty], EMPTY)
        frame = self._arrow(lines.filter(left & plain), quoted)
        frame.index = pd.Index(number[left & plain])
        others = pd.DataFrame(list(odd.values()), list(odd), self.columns, dtype="str")
        return pd.concat([frame, others[self.use]]).sort_index() if odd else frame

    def _arrow(self, lines: pa.Array, quoted: bool) -> pd.DataFrame:
        together = pa.LargeListArray.from_arrays([0, len(lines)], lines)
        text = pc.binary_join(together, pa.scalar("\n", lines.type))[0].as_buffer() or b"\n"
        types = dict.fromkeys(self.use, lines.type)
        table = csv.read_csv(
            pa.BufferReader(text),
            csv.ReadOptions(column_names=self.columns, use_threads=False, block_size=len(text) + 1),
            csv.ParseOptions(delimiter=self.mark, quote_char=quoted and '"'),
            csv.ConvertOptions(column_types=types, include_columns=self.use, check_utf8=False),
        )
        trimmed = {name: pc.utf8_trim_whitespace(table[name]) for name in self.use}
        return pd.DataFrame({name: pd.array(cells, "str") for name, cells in trimmed.items()})

    def _is_cut_short(self, lines: pa.Array) -> bool:
        """Whether a last line that lacks its newline has lost more than that."""
        *before, final = (line.rpartition(self.mark)[2] for line in lines[-20:].to_pylist())
        if len(before) > 3 and all(re.fullmatch(r"\d{9,}", cell) for cell in before[1:]):
            return final.isdigit() and len(final) < min(10, *map(len, before[1:]))  # a Unix time
        # A short file in a published layout was typed, not downloaded.
        return self.layout.ends_in_newline and self.line > 1000
