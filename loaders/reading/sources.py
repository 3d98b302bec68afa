"""A table of the user's own, in any format, as rows under its header."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from kgrec.errors import KgrecError

from .columns import Role, header_score, listing
from .delimited import Layout, read_delimited
from .files import File
from .frames import frame_as_text
from .json_lines import read_json
from .limits import check_width
from .parquet import read_parquet
from .quoting import Splitter
from .rows import Rows
from .workbooks import read_sheets

Source = Path | str | pd.DataFrame

_SEPARATORS = ("\t", ",", ";", "::", "|")
_HEADER_WITHIN = 30  # lines


@dataclass(frozen=True)
class ReadOptions:
    """How to read the user's files."""

    skip_bad_rows: bool = False
    encoding: str = "utf-8"
    separator: str | None = None
    header: bool = True


def read_table(source: Source, roles: Sequence[Role], reading: ReadOptions, label: str) -> Rows:
    """The header is the line near the top that names the most of `roles`."""
    if isinstance(source, pd.DataFrame):
        name = f"the {label} data frame"
        return _tidied(Rows(name, reading.skip_bad_rows, frame_as_text(source, name)))
    file = File.at(source, reading.encoding)
    suffix = file.unpacked_name.suffix.lower()
    if suffix in (".xls", ".ods", ".numbers", ".xlsb", ".tar", ".tgz", ".7z", ".rar", ".zst"):
        raise KgrecError(f"{file.name} is in a format that kgrec does not read. Save it as CSV.")
    if suffix in (".parquet", ".pq"):
        rows = Rows(file.name, reading.skip_bad_rows, read_parquet(file))
    elif suffix in (".xlsx", ".xlsm"):
        rows = _read_workbook(file, roles, reading, label)
    elif suffix in (".json", ".jsonl", ".ndjson"):
        rows = read_json(file, reading.skip_bad_rows)
    else:
        rows = _read_text(file, roles, reading)
    return _tidied(rows)


def source_name(source: Source) -> str:
    return "table" if isinstance(source, pd.DataFrame) else File.at(source).unpacked_name.stem


def _read_text(file: File, roles: Sequence[Role], reading: ReadOptions) -> Rows:
    lines = [line + "\n" for line in file.head().split("\n")[: _HEADER_WITHIN + 20]]
    if not "".join(lines).strip():
        raise KgrecError(f"{file.name} is empty. Check that it is the right file.")
    separators = (reading.separator.replace("\\t", "\t"),) if reading.separator else _SEPARATORS
    if set(separators[0]) & set('"\n\r\0'):
        raise KgrecError("--separator cannot be a quote or a line break. Pass one such as ';'.")
    grids = {
        separator: [Splitter(separator, 0, quoted=True).split(line).cells for line in lines]
        for separator in separators
    }
    separator = max(grids, key=lambda each: _find_header(grids[each], roles)[1:])
    grid = grids[separator]
    if reading.header:
        at = _find_header(grid, roles)[0]
        names, header_lines = grid[at], at + 1
    else:
        at, names, header_lines = 0, [""] * len(next(filter(any, grid), [""])), 0
    check_width(file.name, len(names))
    if not any(cells[len(names) - 1 :] for cells in grid[header_lines:]):
        names = list(itertools.dropwhile(lambda name: not name, names[::-1]))[::-1] or names
    layout = Layout(separator, _distinct(names), header_lines, quoted=True, ends_in_newline=False)
    rows = read_delimited(file, layout, reading.skip_bad_rows)
    rows.record(range(1, at + 1), "above the header")
    return rows


def _read_workbook(file: File, roles: Sequence[Role], reading: ReadOptions, label: str) -> Rows:
    sheets = read_sheets(file)
    if not sheets:
        raise KgrecError(f"{file.name} is empty. Check that it is the right file.")
    headers = {
        title: _find_header(cells.head(_HEADER_WITHIN + 20).to_numpy().tolist(), roles)
        for title, cells in sheets.items()
    }
    title = max(sheets, key=lambda each: (each.lower().strip() == label, headers[each][1]))
    cells, at = sheets[title], headers[title][0]
    rows = Rows(file.name, reading.skip_bad_rows)
    rows.record(np.setdiff1d(np.arange(1, cells.index[-1]), cells.index), "empty row")
    if reading.header:
        rows.frame = cells.iloc[at + 1 :].set_axis(cells.iloc[at].tolist(), axis="columns")
        rows.record(cells.index[:at], "above the header")
    else:
        rows.frame = cells.set_axis([""] * cells.shape[1], axis="columns")
    if others := [each for each in sheets if each != title]:
        rows.notes.append(
            f"{file.name}: read the sheet {title!r} for the {label}, not {listing(others)}."
        )
    return rows


def _find_header(grid: list[list[str]], roles: Sequence[Role]) -> tuple[int, int, bool, int]:
    """The header's place, then how sure that is: the roles named, and how the rows below fit."""
    filled = [sum(map(bool, cells)) for cells in grid]

    def merit(at: int) -> tuple[int, bool, int]:
        below = [len(cells) for cells in grid[at + 1 :] if any(cells)]
        fits = filled[at] > 1 and 2 * below.count(len(grid[at])) >= len(below)
        return header_score(grid[at], roles), fits, filled[at]

    places = [at for at in range(min(len(grid), _HEADER_WITHIN)) if filled[at]] or [0]
    # A row of data that happens to hold one usual name must not pass for the header.
    first_fit = next((at for at in places if merit(at)[1] and 2 * filled[at] > max(filled)), None)
    candidates = [at for at in places if first_fit is None or at <= first_fit or merit(at)[0] > 1]
    best = max(candidates, key=lambda at: merit(at)[:2])
    return best, *merit(best)


def _tidied(rows: Rows) -> Rows:
    names = [str(name).strip() for name in rows.frame.columns]
    rows.frame = rows.frame.set_axis(_distinct(names), axis="columns")
    if len(names) and (rows.frame.iloc[:, 0] == "").any():
        rows.skip((rows.frame == "").all(axis="columns"), "empty row")
    if len(names) > 1 and (rows.frame.iloc[:, 1] == names[1]).any() and not names[1].isdigit():
        header = pd.Series(["" if name.isdigit() else name for name in names], rows.frame.columns)
        rows.skip((rows.frame == header).all(axis="columns"), "repeats the header")
    return rows


def _distinct(names: Sequence[str]) -> list[str]:
    """A column with no name is called by its number. A name used twice gets a prime."""
    distinct: dict[str, None] = {}
    for number, name in enumerate(names, 1):
        name = name or str(number)
        while name in distinct:
            name += "'"
        distinct[name] = None
    return list(distinct)
