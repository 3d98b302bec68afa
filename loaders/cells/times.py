"""Dates and times as people write them, turned into Unix seconds. No zone means UTC."""

import time
import warnings
from typing import Any, Literal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from kgrec.errors import KgrecError

from ..reading.rows import Rows, shortened
from .numerals import ROUNDED, grouped_numbers, plain_numbers, store_parsed

TimeFormat = Literal["dmy", "mdy", "ymd", "unix", "excel"]

_ORDERS = ("dmy", "mdy", "ymd")
_DAY = 86_400
_EXCEL_1970, _EXCEL_2100 = 25_569, 73_051  # a spreadsheet's numbers for those years' first days
_YEAR, _MONTH, _OF_MONTH = r"((?:19|20)\d\d)", "(0[1-9]|1[0-2])", r"(0[1-9]|[12]\d|3[01])"
_RUN_TOGETHER = (
    rf"^{_YEAR}{_MONTH}{_OF_MONTH}\b",
    rf"^([0-3]?\d){_OF_MONTH}{_YEAR}\b",
    rf"^(\d\d){_MONTH}(\d\d)$",
    rf"^{_MONTH}{_OF_MONTH}(\d\d)$",
)
_THREE_NUMBERS = r"^(\d{1,4}) *[-/.年] *(\d{1,2}) *[-/.月] *(\d{1,4})(?:[.日,]|\b|(?=T))[\sT]*(.*)$"
_SPELT = r"(?i)jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec"
_CLOCK = (
    r"^(?P<before>[^:]*[T ,])(?P<hour>[01]?\d|2[0-3]):(?P<minute>[0-5]\d)"
    r"(?::(?P<second>[0-5]\d(?:\.\d+)?))?(?P<after>(?:[^:\d.,].*)?)$"
)


def parse_times(rows: Rows, column: str, form: TimeFormat | None = None) -> None:
    cells = rows[column]
    if (never := cells.str.startswith("000")).any():  # what Go, .NET and MySQL write for no time
        rows.frame[column] = cells = cells.mask(never & cells.str.match("000[01]-0[01]-0[01]"), "")
    seconds = _from_iso(cells)
    if seconds is None:
        cells = cells if form in ("unix", "excel") else _with_dashes(cells)
        numbers = plain_numbers(cells)
        if numbers.hasnans:
            numbers = numbers.fillna(grouped_numbers(cells[cells.str.fullmatch(r"[-+\d.,eE ]+")]))
        seconds = _from_numbers(rows, column, numbers, form) if numbers.count() else numbers
        if numbers.hasnans:
            seconds = seconds.fillna(_from_text(rows, column, cells[numbers.isna()], form))
    remedy = "Write it like 2024-01-31 18:30, or as Unix seconds"
    store_parsed(rows, column, seconds, f"{column} is not a whole date or a Unix time", remedy)


def _from_iso(cells: pd.Series) -> pd.Series | None:
    """The quick way, for a column that a program wrote."""
    kind = pa.timestamp("us", "UTC" if cells[:1].str.match(".{11,}[Z+-]").any() else None)
    try:
        pa.array(cells[cells != ""][:9]).cast(kind)
        micros = pa.array(cells.mask(cells == "")).cast(kind).cast(pa.int64())
    except pa.ArrowInvalid:
        return None
    return pd.Series(micros.to_numpy(zero_copy_only=False) / 1e6, cells.index)


def _with_dashes(cells: pd.Series) -> pd.Series:
    """Dates such as 20240131 and 31012024, unless they stand among other such numbers."""
    digits = cells[cells.str.len().isin([4, 6, 7, 8, 12, 14])]
    if (digits := digits[digits.str.isdigit()]).empty:
        return cells
    dated = digits.str.replace(r"^(\d{8})(\d\d)(\d\d)$", r"\1 \2:\3", regex=True)
    dated = dated.str.replace(r"^(\d{8})(\d\d)(\d\d)(\d\d)$", r"\1 \2:\3:\4", regex=True)
    dated = dated.str.replace(f"^{_YEAR}$", r"\1-01-01", regex=True)
    for pattern in _RUN_TOGETHER:
        dated = dated.str.replace(pattern, r"\1-\2-\3", regex=True)
    is_date = dated.str.contains("-")
    if not is_date.any() or is_date.sum() < 0.9 * (
        len(digits) + cells.str.fullmatch(r"\d{1,3}|\d{5}").sum()
    ):
        return cells
    return cells.mask(cells.index.isin(dated.index), dated.where(is_date, "?"))


def _from_numbers(rows: Rows, column: str, numbers: pd.Series, form: str | None) -> pd.Series:
    if form == "excel":
        return ((numbers - _EXCEL_1970) * _DAY).round()
    if form != "unix" and numbers.min() >= _EXCEL_1970 and numbers.max() <= _EXCEL_2100:
        problem = "may be a spreadsheet's day number or a count of seconds"
        raise _ambiguous(rows, column, numbers.first_valid_index(), problem, ["excel", "unix"])
    # Seconds, milliseconds, microseconds and nanoseconds do not overlap from 1973 to 5138.
    seconds: pd.Series = numbers / 1000.0 ** np.digitize(numbers.abs(), [1e11, 1e14, 1e17])
    if rows[column].str.contains("E+", regex=False).any():
        seconds = seconds.mask(rows[column].str.fullmatch(ROUNDED))
    return seconds.where(seconds.abs() < 1e11)


def _from_text(rows: Rows, column: str, cells: pd.Series, form: str | None) -> pd.Series:
    # Parsing is slow, and there are far fewer days than moments. So each cell is set back to
    # midnight, or to noon if it says PM, and its clock is added afterwards.
    found = pc.extract_regex(pa.chunked_array(pa.array(cells)), _CLOCK).flatten()
    before, *clock, after = (pd.Series(pd.array(part, "str"), cells.index) for part in found)
    hour, minute, second = (plain_numbers(part.mask(part == "", "0").fillna("0")) for part in clock)
    halved = after.str.match(r"(?i)\s*[ap]\.?m")
    start = pd.array(["00:00", "12:00"], "str").take(halved.to_numpy(int))
    days = (before + start + after).mask(halved & (hour > 12))
    since = (hour.mask(halved, hour % 12) * 3600 + minute * 60 + second).where(days.notna(), 0)
    days = days.fillna(cells)
    codes = days.factorize()[0]
    texts = days[~pd.Index(codes).duplicated()].str.slice(0, 100)

    parts = texts.str.extract(_THREE_NUMBERS).dropna()
    known, unsure = parts[parts[0].str.len() == 4], parts[parts[0].str.len() < 4]
    order = form if form in _ORDERS else _only_order(rows, column, unsure)
    times = parts[3].str.replace(r"^(\d\d?)[.h](\d\d)$", r"\1:\2", regex=True)
    iso = pd.concat([_iso_dates(known, "ymd"), _iso_dates(unsure, order)]) + " " + times
    # A missing day or year would be made up, so both must be there.
    date = texts.str.replace(r"\d+:[\d:.]+(?:\s*(?:GMT|UTC)?[+-][\d:]+)?", "", regex=True)
    whole = (texts.str.contains(_SPELT) & (date.str.count(r"\d+") == 2)) | date.str.match(r"\d{8}T")
    seconds = _seconds(iso.str.strip().reindex(texts.index).fillna(texts[whole]), "mixed")
    return since.add(seconds.to_numpy()[codes])


def _only_order(rows: Rows, column: str, parts: pd.DataFrame) -> str:
    """The order of day, month and year that fits the dates best, if the others fit worse."""
    read = pd.DataFrame({order: _seconds(_iso_dates(parts, order)) for order in _ORDERS})
    # Where every number could be the year, dates in the future speak against a reading.
    read["ymd"] = read["ymd"].where(read["ymd"] < time.time() + _DAY)
    best = read.loc[:, read.count() == read.count().max()]
    if (differ := best.nunique(axis="columns", dropna=False) > 1).any():
        mixed = best.count().max() < 0.9 * len(parts)
        problem = "is among dates that put day and month in no one order"
        problem = problem if mixed else "does not tell the day from the month"
        raise _ambiguous(rows, column, differ.idxmax(), problem, [] if mixed else [*best.columns])
    return str(best.columns[0])


def _iso_dates(parts: pd.DataFrame, order: str) -> pd.Series:
    """Missing where there is no such day, since the parser would swap day and month to make one."""
    year, month, day = (parts[order.index(letter)] for letter in "ymd")
    year = year.mask(year.str.len() == 2, ("20" + year).where(year < "69", "19" + year))
    dates = year.where(year.str.len() == 4) + "-" + month.str.zfill(2) + "-" + day.str.zfill(2)
    return dates.where(_seconds(dates).notna())


def _seconds(texts: pd.Series, pattern: str = "ISO8601") -> pd.Series:
    # dateutil reads "GMT+2" the POSIX way, as two hours behind.
    texts = texts.str.replace(r"\s*(?:GMT|UTC)([+-]\d)", r" \1", regex=True)
    with warnings.catch_warnings(action="ignore"):
        instants = pd.to_datetime(texts, format=pattern, utc=True, errors="coerce")
    return (instants.dt.as_unit("us") - pd.Timestamp(0, unit="s", tz="UTC")).dt.total_seconds()


def _ambiguous(rows: Rows, column: str, line: Any, problem: str, forms: list[str]) -> KgrecError:
    flags = " or ".join(f"--time-format {form}" for form in forms)
    return KgrecError(
        f"{rows.name}, line {line}: the {column} {shortened(rows[column][line])!r} {problem}, and "
        f"no other row settles it. {f'Pass {flags}' if forms else 'Write all dates alike'}."
    )
