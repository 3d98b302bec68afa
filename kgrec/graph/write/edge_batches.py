"""Edges as the column-shaped batches that the statements under cypher/write/ read."""

from collections.abc import Callable, Iterator, Mapping
from math import ceil
from typing import Any

import numpy as np
import pandas as pd

from kgrec.graph.connection.pipeline import WIDTH, Batch
from kgrec.terminal import progress

_EDGES_PER_BATCH = 10_000  # `WIDTH` of them at once have to fit a heap of 512 MB
_EXACT_INTEGERS = 2**53


def interaction_batches(
    rows: pd.DataFrame, find: Callable[[str, list[Any]], np.ndarray]
) -> Iterator[Batch]:
    """`find` gives the element ids of "users" or "items", so that no batch seeks in an index."""
    user, user_ids = rows["user"].factorize()
    item, item_ids = rows["item"].factorize()
    users, items = find("users", user_ids.tolist()), find("items", item_ids.tolist())
    rating, time, count = (rows[name].to_numpy() for name in ("rating", "time", "count"))
    seq, test, valid = (
        rows["seq"].to_numpy("int64"),
        rows["test"].to_numpy(),
        rows["valid"].to_numpy(),
    )
    has_kind = rows["kind"].notna().to_numpy()
    kind = rows["kind"].to_numpy(object) if has_kind.any() else has_kind
    if count.dtype.kind == "f":  # whole counts stay integers beside fractional ones
        count = np.where(count % 1 == 0, count.astype("int64").astype(object), count.astype(object))
    rated, timed = ~np.isnan(rating), ~np.isnan(time)
    if ((time[timed] % 1 == 0) & (np.abs(time[timed]) < _EXACT_INTEGERS)).all():
        time = np.nan_to_num(time).astype("int64")  # as Cypher's datetime({epochSeconds}) wants it

    with progress("Writing interactions", len(rows)) as advance:
        for places in _disjoint(user, item):
            own_users, start = np.unique(user[places], return_index=True)
            own_items, item_places = np.unique(item[places], return_inverse=True)
            yield {
                "users": users[own_users].tolist(),
                "start": [*start.tolist(), len(places)],
                "items": items[own_items].tolist(),
                "item": item_places.tolist(),
                "seq": seq[places].tolist(),
                "count": count[places].tolist(),
                "rating": _sparse(rating[places], rated[places]),
                "time": _sparse(time[places], timed[places]),
                "test": _sparse(test[places], test[places]),
                "valid": _sparse(valid[places], valid[places]),
                "kind": _sparse(kind[places], has_kind[places]),
            }
            advance(len(places))


def membership_batches(rows: pd.DataFrame, edge_types: Mapping[str, str]) -> Iterator[Batch]:
    item, items = rows["item"].factorize()
    value = rows.groupby(["type", "id"], sort=False).ngroup().to_numpy()
    seq = rows["seq"].to_numpy()
    with progress("Writing the catalogue", len(rows)) as advance:
        # Not `_disjoint`: an item has few values, and its one visit saves more than locks cost.
        by_item, size = np.argsort(item, kind="stable"), _EDGES_PER_BATCH // 2
        for places in (by_item[low : low + size] for low in range(0, len(rows), size)):
            own_items, start = np.unique(item[places], return_index=True)
            _, first, own = np.unique(value[places], return_index=True, return_inverse=True)
            values = rows.iloc[places[first]]
            yield {
                "items": items[own_items].tolist(),
                "start": [*start.tolist(), len(places)],
                "types": values["type"].tolist(),
                "ids": values["id"].tolist(),
                "edges": values["type"].map(edge_types).tolist(),
                "value": own.tolist(),
                "seq": seq[places].tolist(),
            }
            advance(len(places))


def _disjoint(source: np.ndarray, target: np.ndarray) -> Iterator[np.ndarray]:
    """The rows in batches, each sorted by source, such that neighbours share few nodes or none.

    A commit locks its edges' nodes, so batches that share one would commit in turn. Each lane of
    the pipeline has targets of its own, and goes through the sources from a start of its own.
    """
    by_source = np.argsort(source, kind="stable")
    if len(source) <= _EDGES_PER_BATCH:
        yield from [by_source] if len(source) else []
        return
    lane = np.bincount(target).argsort().argsort()[target[by_source]] % WIDTH
    lanes = [by_source[lane == number] for number in range(WIDTH)]
    steps = max(2 * WIDTH, ceil(max(map(len, lanes)) / _EDGES_PER_BATCH))
    pieces = [np.array_split(places, steps) for places in lanes]
    for step in range(steps):
        for number, own in enumerate(pieces):
            yield own[(step + number * steps // WIDTH) % steps]


def _sparse(cells: np.ndarray, present: np.ndarray) -> Any:
    """A list with nulls where cells are absent, or null where all are."""
    if not present.any():
        return None
    return (cells if present.all() else np.where(present, cells, np.array(None))).tolist()
