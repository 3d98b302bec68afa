"""The trace that a forgotten user leaves, so that their old rows are not appended again.

It is a hash of the id, salted with the dataset's load key, and the time of their latest row.
"""

import hashlib
import math
from collections.abc import Iterable

from kgrec.graph.datasets import Dataset


def with_forgotten(dataset: Dataset, user: str, times: Iterable[float]) -> tuple[str, ...]:
    """The dataset's `forgotten`, and this user."""
    key, latest = _key(dataset, user), _latest_times(dataset)
    latest[key] = max([latest.get(key, -math.inf), *times])
    return tuple(f"{key} {time}" for key, time in latest.items())


def was_forgotten(dataset: Dataset, user: str) -> bool:
    return _key(dataset, user) in _latest_times(dataset)


def forgotten_until(dataset: Dataset, users: Iterable[str]) -> dict[str, float]:
    """For those that were forgotten, their latest time. Any later row of theirs is new."""
    latest = _latest_times(dataset)
    keys = {user: _key(dataset, user) for user in users} if latest else {}
    return {user: latest[key] for user, key in keys.items() if key in latest}


def _key(dataset: Dataset, user: str) -> str:
    return hashlib.sha256(f"{dataset.load} {user}".encode()).hexdigest()[:16]


def _latest_times(dataset: Dataset) -> dict[str, float]:
    return {key: float(time) for key, time in map(str.split, dataset.forgotten)}
