"""The trace that a forgotten user leaves, so that their old rows are not appended again.

It is a hash of the id, salted with the dataset's load key, and the time of their latest row.
"""

import hashlib
import math
from dataclasses import replace

import pandas as pd

from kgrec.graph.datasets import Dataset
from kgrec.tables import Tables


def with_forgotten(dataset: Dataset, user: str, times: pd.Series) -> tuple[str, ...]:
    """The dataset's `forgotten`, and this user."""
    key, latest = _key(dataset, user), _latest_times(dataset)
    latest[key] = max([latest.get(key, -math.inf), *times.dropna()])
    return tuple(f"{key} {time}" for key, time in latest.items())


def was_forgotten(dataset: Dataset, user: str) -> bool:
    return _key(dataset, user) in _latest_times(dataset)


def without_forgotten(tables: Tables, dataset: Dataset) -> Tables:
    """Rows that are later than all that was forgotten are new, and stay."""
    if not (latest := _latest_times(dataset)):
        return tables
    rows = tables.interactions
    until = {user: latest.get(_key(dataset, user), math.nan) for user in rows["user"].unique()}
    old = rows["time"] <= rows["user"].map(until).astype(float)
    return replace(tables, interactions=rows[~old].reset_index(drop=True))


def _key(dataset: Dataset, user: str) -> str:
    return hashlib.sha256(f"{dataset.load} {user}".encode()).hexdigest()[:16]


def _latest_times(dataset: Dataset) -> dict[str, float]:
    return {key: float(time) for key, time in map(str.split, dataset.forgotten)}
