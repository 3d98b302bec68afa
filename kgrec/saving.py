"""A table as a file, in which users' text stays text."""

from pathlib import Path

import pandas as pd

from kgrec.errors import KgrecError
from kgrec.files import replacing
from kgrec.terminal import notify

# What a spreadsheet would take for a formula. A plain signed number is none.
_FORMULA = r"(?![+-]\d+(\.\d+)?$)\s*[=+\-@]"


def check_table_name(path: Path) -> None:
    if path.suffix.lower() not in (".csv", ".parquet"):
        raise KgrecError(f"Cannot tell the format of {path.name}. End it in .csv or .parquet.")


def save_table(rows: pd.DataFrame, path: Path) -> None:
    with replacing(path) as draft:
        if path.suffix.lower() == ".parquet":
            rows.to_parquet(draft, index=False)
        else:
            texts = {
                str(name): _as_text(rows[name]) for name in rows.select_dtypes(exclude="number")
            }
            rows.assign(**texts).to_csv(draft, index=False)


def _as_text(column: pd.Series) -> pd.Series:
    distinct = column.drop_duplicates().dropna().astype(object)
    risky = distinct[distinct.str.match(_FORMULA)]
    if len(risky):
        notify(
            f"{len(risky):,} values of {column.name} begin like a spreadsheet formula, so the "
            "CSV has an apostrophe before them. A .parquet file keeps them exactly."
        )
    return column.mask(column.isin(risky), "'" + column)
