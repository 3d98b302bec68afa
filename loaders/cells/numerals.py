"""Numbers as people and spreadsheets write them."""

import pandas as pd
import pyarrow as pa

from kgrec.errors import KgrecError

from ..reading.rows import MEND, Rows

NOTHING = ["", "-", "na", "n/a", "#n/a", "nan", "nat", "none", "null", "\\n"]
ROUNDED = r"\d[.,]\d{1,5}E\+\d\d"  # a long number as a spreadsheet shows and saves it
_PLAIN = r"[+-]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]{1,2})?"


def plain_numbers(cells: pd.Series) -> pd.Series:
    """Numbers as programs write them, and NaN for any other cell."""
    try:
        pa.array(cells.iloc[:100]).cast(pa.float64())  # a cast that fails is slow on every cell
        numbers = pa.array(cells).cast(pa.float64())
    except pa.ArrowInvalid:
        numbers = pa.array(cells.where(cells.str.fullmatch(_PLAIN))).cast(pa.float64())
    parsed = pd.Series(numbers.to_numpy(zero_copy_only=False), cells.index)
    return parsed.where(parsed.abs() < float("inf"))


def grouped_numbers(cells: pd.Series, thousands: str = ".,") -> pd.Series:
    """Those marks and spaces are dropped between groups of three digits. Any other is decimal."""
    marks = f"[{thousands} '’\u00a0\u202f]"
    grouped = cells.str.fullmatch(rf"[+-]?[1-9]\d{{0,2}}(?:{marks}\d{{3}})+(?:[.,]\d*)?")
    cells = cells.mask(grouped, cells.str.replace(rf"{marks}(\d{{3}})", r"\1", regex=True))
    return plain_numbers(cells if thousands == "," else cells.str.replace(",", "."))


def parse_numbers(rows: Rows, column: str, decimal: str | None = None, whole: bool = False) -> None:
    """Turn a column into floats. If they are expected to be `whole`, 1.200 may be 1200."""
    cells = rows[column]
    numbers = plain_numbers(cells)
    if decimal == "," or numbers.isna().any() or (whole and (numbers % 1).any()):
        marks = {".": ",", ",": "."}.get(decimal or "") or _thousands(rows, column, whole)
        numbers = grouped_numbers(cells.str.normalize("NFKC").str.replace("−", "-"), marks)
    store_parsed(rows, column, numbers, f"{column} is not a number")


def parse_counts(rows: Rows, column: str, decimal: str | None = None) -> None:
    """Amounts, such as plays, hours or pieces. An empty cell counts once."""
    parse_numbers(rows, column, decimal, whole=True)
    rows.reject(rows[column] > 1e12, f"{column} is above the limit of a trillion")
    rows.skip(rows[column] == 0, f"{column} is zero")
    rows.skip(rows[column] < 0, f"{column} is negative, as for a return")
    rows.frame[column] = rows[column].fillna(1)


def store_parsed(rows: Rows, column: str, parsed: pd.Series, why: str, remedy: str = MEND) -> None:
    """Replace a column by its parsed values, rejecting cells that said something and gave none."""
    if (failed := parsed.isna()).any():
        rows.reject(failed & ~rows[column].str.lower().isin(NOTHING), why, column, remedy)
    rows.frame[column] = parsed.reindex(rows.frame.index)


def _thousands(rows: Rows, column: str, whole: bool) -> str:
    """The marks that can be no decimal mark, going by the column's own cells."""
    either = rows[column].str.fullmatch(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")
    sure, doubtful = rows[column][~either], rows[column][either & rows[column].str.contains(",")]
    if sure.str.fullmatch(r"[^,]*,\d+|[^,]*\.\d{3}\.\d{3}").any():
        return "."
    if sure.str.fullmatch(r"[^.]*\.\d+|.*,\d{3},\d{3}").any() or not (whole or len(doubtful)):
        return ","
    if whole:
        return ".,"
    raise KgrecError(
        f"{rows.name}, line {doubtful.index[0]}: the comma in {column} {doubtful.iloc[0]!r} may "
        "mark decimals or thousands. Pass --decimal , or --decimal . to name the decimal mark."
    )
