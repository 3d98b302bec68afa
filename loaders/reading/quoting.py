"""The rows that Arrow would misread in silence: with stray, escaped or multi-line quotes."""

import re
from functools import cache
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from .limits import MAX_COLUMNS, MAX_ROW


class Row(NamedTuple):
    cells: list[str]
    lines: list[str]
    strays: list[str]  # the cells that open with a quote and do not end with its twin

    def problem(self, width: int, stray_quotes: bool = False) -> str:
        if self.strays and not stray_quotes and any(cell.count('"') % 2 for cell in self.strays):
            return "a quote is never closed"
        if width <= len(self.cells) <= 2 * MAX_COLUMNS and not any(self.cells[width:]):
            return ""
        return f"too {'few' if len(self.cells) < width else 'many'} cells for {width} columns"


def is_plain(lines: pa.Array, mark: str, width: int, quoted: bool) -> np.ndarray:
    """Which lines are one whole row, with every quote in its place."""
    if not quoted:
        return np.asarray(pc.equal(pc.count_substring(lines, mark), width - 1))
    code = f"\\x{ord(mark):02x}"
    cells = code.join([f'(?:"(?:[^"]|"")*"|[^"{code}]*)'] * width)
    return np.asarray(pc.match_substring_regex(lines, f"^{cells}$"))


def cells_of(line: str, separator: str) -> list[str]:
    mark = mark_for(separator)
    return _split(line.replace(separator, mark), 0, mark).cells


def mark_for(separator: str) -> str:
    """What stands in for a separator, since Arrow's is one byte."""
    return separator if len(separator.encode()) == 1 else "\x1f"


def row_at(text: str, start: int, mark: str, width: int, quoted: bool) -> Row:
    """By the first reading that leaves no doubt, or else as one line."""
    end = text.find("\n", start)
    line = text[start : end if end >= 0 else None]
    if not quoted or '"' not in line:
        return Row([cell.strip() for cell in line.split(mark)], [line], [])
    row = _split(text, start, mark)
    if (row.strays or row.problem(width)) and '\\"' in line:
        row = _split(re.sub(r'\\(\\)|\\(")', r"\1\2\2", line), 0, mark)
    if row.strays or row.problem(width) or (row.lines[1:] and _holds_rows(row, mark, width)):
        return _split(line, 0, mark)
    return row


@cache
def _cell(mark: str) -> re.Pattern[str]:
    code, pad = re.escape(mark), " *+" * (mark != " ")
    return re.compile(rf'(?:{pad}"((?:[^"]++|"")*+)"{pad}|([^{code}\n]*+))({code}|\n|\Z)')


def _split(text: str, start: int, mark: str) -> Row:
    cells, strays = [], []
    for found in _cell(mark).finditer(text, start, start + MAX_ROW):
        inside, bare, ending = found.groups()
        cells.append((inside.replace('""', '"') if inside else bare or "").strip())
        if bare and cells[-1].startswith('"'):
            strays.append(bare)
        if ending != mark or len(cells) > 2 * MAX_COLUMNS:
            break
    return Row(cells, text[start : found.start(3)].split("\n"), strays)


def _holds_rows(row: Row, mark: str, width: int) -> bool:
    """Whether its lines are rows between two stray quotes: all are wide enough, with like ids."""
    lines = [line for line in row.lines if line.strip()]
    if width < 2 or any(line.count(mark) < width - 1 for line in lines):
        return False
    ids = [line.partition(mark)[0] for line in lines]
    numbered = len({re.sub(r"\d+", "0", each) for each in ids}) == 1
    return numbered or all(len(each) == len(ids[0]) >= 8 and " " not in each for each in ids)
