"""A table of the user's own, in any format, as rows under its header."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd

from kgrec.errors import KgrecError

from .columns import Role, header_score, listing
from .delimited import Layout, read_delimited
from .files import File
from .frames import frame_as_text
from .json_lines import read_json
from .parquet import read_parquet
from .quoting import cells_of
from .rows import ABOVE, EMPTY, Rows, distinct
from .workbooks import read_sheets

Source = Path | str | pd.DataFrame

_SEPARATORS = ("\t", ",", ";", "::", "|")
_HEADER_WITHIN, _SAMPLE = 30, 50  # lines
_NULLS = ["\\N", "NULL", "None"]
_TOTAL = r"(?i)(?:grand )?totals?:?|sum:?|summe|gesamt|totaal|totale|合計|合计"


@dataclass(frozen=True)
class ReadOptions:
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
        return _tidied(Rows(file.name, reading.skip_bad_rows, read_parquet(file)))
    if suffix in (".xlsx", ".xlsm"):
        return _tidied(_read_workbook(file, roles, reading, label))
    if suffix in (".json", ".jsonl", ".ndjson"):
        return _tidied(read_json(file, reading.skip_bad_rows))
    return _tidied(_read_text(file, roles, reading))


def _read_text(file: File, roles: Sequence[Role], reading: ReadOptions) -> Rows:
    lines = file.head().split("\n")[:_SAMPLE]
    if not (sample := "".join(lines).strip()):
        raise KgrecError(f"{file.name} is empty. Check that it is the right file.")
    given = (reading.separator or "").replace("\\t", "\t")
    if set(given) & set('"\n\r\0'):
        raise KgrecError("--separator cannot be a quote or a line break. Pass one such as ';'.")
    marks = [given] if given else [*(mark for mark in _SEPARATORS if mark in sample), " "]
    grids = {mark: [cells_of(line, mark) for line in lines] for mark in marks}
    found = {mark: _find_header(grid, roles) for mark, grid in grids.items()}
    # Any text has spaces, so they part cells only if that shows more usual names.
    separator = max(marks, key=lambda mark: (found[mark][1], mark != " ", found[mark][2:]))
    grid, at = grids[separator], found[separator][0]
    widths = pd.Series([len(cells) for cells in grid if any(cells)] or [1])
    if all(map(str.isdigit, sample.split())) and (widths == widths.mode()[0]).mean() < 0.8:
        raise KgrecError(
            f"{file.name} seems to list one user to a line. Read it with `kgrec ingest sequences`."
        )
    names, above = (grid[at], at + 1) if reading.header else ([""] * widths.mode()[0], 0)
    while names[1:] and not names[-1] and not any(each[len(names) - 1 :] for each in grid[above:]):
        names.pop()
    layout = Layout(separator, distinct(names), above, quoted=True, ends_in_newline=False)
    rows = read_delimited(file, layout, reading.skip_bad_rows)
    rows.record(range(1, above), ABOVE)
    return rows


def _read_workbook(file: File, roles: Sequence[Role], reading: ReadOptions, label: str) -> Rows:
    if not (sheets := read_sheets(file)):
        raise KgrecError(f"{file.name} is empty. Check that it is the right file.")
    found = {t: _find_header(s.head(_SAMPLE).to_numpy().tolist(), roles) for t, s in sheets.items()}
    title = max(sheets, key=lambda each: (each.lower().strip() == label, found[each][1]))
    cells, at = sheets.pop(title), found[title][0]
    rows = Rows(file.name, reading.skip_bad_rows, cells.rename(columns=lambda _: ""))
    rows.record(np.setdiff1d(np.arange(1, cells.index[-1]), cells.index), EMPTY)
    if reading.header:
        rows.frame = cells.iloc[at + 1 :].set_axis(cells.iloc[at].tolist(), axis="columns")
        rows.record(cells.index[:at], ABOVE)
    if others := listing([*sheets]):
        rows.notes.append(f"{file.name}: read the sheet {title!r} for the {label}, not {others}.")
    return rows


def _find_header(grid: list[list[str]], roles: Sequence[Role]) -> tuple[int, int, bool, int]:
    """The header's place, then how sure that is: the roles named, and how the rows below fit."""
    filled = [sum(map(bool, cells)) for cells in grid]

    @cache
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
    names = distinct(rows.frame.columns)
    rows.frame = rows.frame.set_axis(names, axis="columns")
    for name in names:
        if (is_null := rows[name].isin(_NULLS)).any():
            rows.frame[name] = rows[name].mask(is_null, "")
    if names and (rows[names[0]] == "").any():
        rows.skip((rows.frame == "").all(axis="columns"), EMPTY)
    if len(names) > 1 and (rows[names[1]] == names[1]).any() and not names[1].isdigit():
        header = pd.Series(["" if name.isdigit() else name for name in names], names)
        rows.skip((rows.frame == header).all(axis="columns"), "repeats the header")
    last = (cell for cell in rows.frame.tail(1).items() if cell[1].any())
    for column, cell in [*last][:1]:
        if (
            re.fullmatch(_TOTAL, cell.iloc[0])
            and (total := rows[str(column)] == cell.iloc[0]).sum() == 1
        ):
            rows.skip(total, "a closing total")
    return rows
