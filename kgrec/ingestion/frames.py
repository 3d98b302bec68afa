"""Data frames and files, read as `kgrec ingest table` reads them."""

from importlib.metadata import entry_points
from typing import Any

from kgrec.tables import Tables


def read_tables(**options: Any) -> Tables:
    """By its entry point, as `kgrec/` does not import the loaders."""
    tables: Tables = entry_points(group="kgrec.loaders")["table"].load()(**options)
    return tables
