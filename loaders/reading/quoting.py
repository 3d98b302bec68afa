"""The rows that Arrow would misread in silence: with stray, escaped or multi-line quotes."""

import re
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
        if not stray_quotes and any(cell.count('"') % 2 for cell in self.strays):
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
    return _split(line.replace(separator, "\x1f"), 0, "\x1f").cells


def row_at(text: str, start: int, mark: str, width: int, quoted: bool) -> Row:
    """By the first reading that leaves no doubt, or else as one line."""
    end = text.find("\n", start)
    line = text[start : end if end >= 0 else None]
    if not quoted or '"' not in line:
        return Row([cell.strip() for cell in line.split(mark)], [line], [])
    unescaped = re.sub(r'\\(\\)|\\(")', r"\1\2\2", line)
    for row in (_split(text, start, mark), _split(unescaped, 0, mark)):
        if not (row.strays or row.problem(width) or _holds_rows(row, mark, width)):
            return row
    return _split(line, 0, mark)


def _split(text: str, start: int, mark: str) -> Row:
    code, pad = re.escape(mark), " *+" * (mark != " ")
    cell = re.compile(rf'(?:{pad}"((?:[^"]++|"")*+)"{pad}|([^{code}\n]*+))({code}|\n|\Z)')
    cells, strays = [], []
    for found in cell.finditer(text, start, start + MAX_ROW):
        inside, bare, ending = found.groups()
        cells.append((inside.replace('""', '"') if inside else bare or "").strip())
        if bare and cells[-1].startswith('"'):
            strays.append(bare)
        if ending != mark or len(cells) > 2 * MAX_COLUMNS:
            break
    return Row(cells, text[start : found.start(3)].split("\n"), strays)


def _holds_rows(row: Row, mark: str, width: int) -> bool:
    """Whether its lines are rows between two stray quotes: all are wide enough, with like ids."""
    split = [line.split(mark) for line in row.lines if line.strip()]
    ids = [cells[0] for cells in split]
    if len(row.lines) == 1 or width < 2 or any(len(cells) < width for cells in split):
        return False
    numbered = len({re.sub(r"\d+", "0", each) for each in ids}) == 1
    return numbered or all(len(each) == len(ids[0]) >= 8 and " " not in each for each in ids)
