"""How much input is too much. Each limit is far beyond any published data set."""

from kgrec.errors import KgrecError

MAX_ROW = 8_000_000  # characters in one row, and so in one cell
MAX_COLUMNS = 2_000

# Tables shrink to between a third and a thirtieth. Only an archive bomb shrinks much more.
MAX_EXPANSION = 250
ALWAYS_UNPACKED = 32_000_000  # bytes that may be unpacked whatever their expansion
ALWAYS_EXPANDED = 250_000_000  # the same for Parquet and xlsx, which store a repeated value once
CELL_BYTES = 32  # what even an empty cell takes while it loads


def check_width(name: str, columns: int) -> None:
    if columns > MAX_COLUMNS:
        raise KgrecError(
            f"{name} has more columns than the limit of {MAX_COLUMNS:,}. "
            "Give one row for each user and item, not one column for each item."
        )


def check_row(name: str, characters: int) -> None:
    if characters >= MAX_ROW:
        raise KgrecError(
            f"{name} has a row longer than the limit of {MAX_ROW:,} characters. "
            "Check that it is the right file, or shorten that row."
        )


def check_expansion(name: str, packed: int, unpacked: int, always: int = 0) -> None:
    if unpacked > max(always or ALWAYS_UNPACKED, MAX_EXPANSION * packed):
        raise KgrecError(
            f"{name} unpacks to more than {MAX_EXPANSION} times its size, which is the limit. "
            "If you trust it, save it as plain CSV."
        )
