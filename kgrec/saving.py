"""A table as a file, in which users' text stays text."""

from collections.abc import Iterable
from contextlib import ExitStack
from pathlib import Path

import pandas as pd
import pyarrow as pa
from pyarrow.parquet import ParquetWriter

from kgrec.errors import KgrecError
from kgrec.files import replacing
from kgrec.terminal import notify

# What a spreadsheet would take for a formula. A plain signed number is none.
_FORMULA = r"(?![+-]\d+(\.\d+)?$)\s*[=+\-@]"


def check_table_name(path: Path) -> None:
    if path.suffix.lower() not in (".csv", ".parquet"):
        raise KgrecError(f"Cannot tell the format of {path.name}. End it in .csv or .parquet.")


def save_table(parts: Iterable[pd.DataFrame], path: Path) -> int:
    """Write frames with the same columns, holding one at a time. Returns the number of rows."""
    rows, escaped = 0, set[str]()
    with replacing(path) as draft, ExitStack() as stack:
        writer = None
        for number, part in enumerate(parts):
            rows += len(part)
            if path.suffix.lower() == ".parquet":
                table = pa.Table.from_pandas(part, preserve_index=False)
                writer = writer or stack.enter_context(ParquetWriter(draft, table.schema))
                writer.write_table(table)
                continue
            for name, column in part.select_dtypes(exclude="number").items():
                if (is_risky := _looks_like_formula(column)).any():
                    part = part.assign(**{str(name): column.mask(is_risky, "'" + column)})
                    escaped.add(str(name))
            part.to_csv(draft, mode="a", index=False, header=number == 0)
    if escaped:
        notify(
            f"Some values of {', '.join(sorted(escaped))} begin like a spreadsheet formula, so the "
            "CSV has an apostrophe before them. A .parquet file keeps them exactly."
        )
    return rows


def _looks_like_formula(column: pd.Series) -> pd.Series:
    distinct = column.drop_duplicates().dropna().astype(object)
    return column.isin(distinct[distinct.str.match(_FORMULA).astype(bool)])
