"""Excel workbooks, with each cell as the sheet shows it."""

import io
import warnings
import zipfile
from typing import Any

import pandas as pd

from kgrec.errors import KgrecError

from .files import File, damaged
from .frames import frame_as_text, value_as_text
from .limits import ALWAYS_EXPANDED, CELL_BYTES, check_expansion, check_width


def read_sheets(file: File) -> dict[str, pd.DataFrame]:
    """The filled rows of each visible sheet, by their number, with no header taken off."""
    import openpyxl

    packed = len(content := file.content())
    try:
        with (
            zipfile.ZipFile(io.BytesIO(content)) as parts,
            warnings.catch_warnings(action="ignore"),
        ):
            check_expansion(file.name, packed, sum(part.file_size for part in parts.infolist()))
            book = openpyxl.load_workbook(io.BytesIO(content), read_only=True, data_only=True)
            visible = [sheet for sheet in book.worksheets if sheet.sheet_state == "visible"]
            sheets = {sheet.title: _cells(sheet, file.name, packed) for sheet in visible}
    except KgrecError:
        raise
    except Exception as error:  # openpyxl passes on whatever its parsers raise
        raise damaged(file.name, error) from None
    return {title: cells for title, cells in sheets.items() if len(cells)}


def _cells(sheet: Any, name: str, packed: int) -> pd.DataFrame:
    sheet.reset_dimensions()  # some programs state them wrongly, which would drop rows
    grid, width, characters = {}, 0, 0
    for line, row in enumerate(sheet.iter_rows(), 1):
        if cells := {at: _as_shown(cell) for at, cell in enumerate(row) if cell.value is not None}:
            grid[line], width = cells, max(width, max(cells) + 1)
            characters += sum(len(cell) for cell in cells.values() if isinstance(cell, str))
            check_width(name, width)
            size = CELL_BYTES * width * len(grid) + characters
            check_expansion(name, packed, size, ALWAYS_EXPANDED)
    frame = pd.DataFrame(grid.values(), columns=range(width), dtype=object)
    return frame_as_text(frame, name).set_axis(list(grid))


def _as_shown(cell: Any) -> object:
    """The number 7 in a cell formatted as 000 is the id 007."""
    if type(cell.value) is int and set(cell.number_format) == {"0"}:
        return value_as_text(float(cell.value)).zfill(len(cell.number_format))
    return float(cell.value) if type(cell.value) is int else cell.value
