"""Rows of different lengths, stored end to end with a pointer to the start of each."""

import torch
from torch import Tensor
from torch.nn import functional as F


def pointers(lengths: Tensor) -> Tensor:
    return F.pad(lengths.cumsum(0), (1, 0))


def spans(start: Tensor, length: Tensor) -> tuple[Tensor, Tensor]:
    """Every index in the ranges `[start, start + length)`, as (range number, index)."""
    row = torch.repeat_interleave(length)
    shift = start - length.cumsum(0) + length
    return row, torch.arange(len(row), device=row.device) + shift.index_select(0, row)


def gather_rows(ptr: Tensor, rows: Tensor) -> tuple[Tensor, Tensor]:
    """The entries of some rows, as (position in `rows`, entry)."""
    start = ptr.index_select(0, rows)
    return spans(start, ptr[1:].index_select(0, rows) - start)


def order_within(row: Tensor, key: Tensor, *, descending: bool = False) -> Tensor:
    """The order that sorts entries by row, and within a row by key. Ties keep their places."""
    order = key.argsort(descending=descending, stable=True)
    return order[row[order].argsort(stable=True)]


def batches_by_size(sizes: Tensor, limit: int) -> tuple[Tensor, ...]:
    """The positions in `sizes`, cut into runs whose sizes add up to about `limit`."""
    counts = (sizes.cumsum(0) // limit).unique_consecutive(return_counts=True)[1]
    return torch.arange(len(sizes), device=sizes.device).split_with_sizes(counts.tolist())


def sums(terms: Tensor, row: Tensor, rows: int) -> Tensor:
    return terms.new_zeros(rows).index_add_(0, row, terms)


def reduced(values: Tensor, row: Tensor, how: str, rows: int | None = None) -> Tensor:
    """The "sum", "mean", "amin" or "amax" of each row's values, and 0 for a row without any."""
    if rows is None:
        rows = int(row.max()) + 1 if len(row) else 0
    return values.new_zeros(rows).scatter_reduce_(0, row, values, how, include_self=False)


def matches(wanted: Tensor, among: Tensor) -> tuple[Tensor, Tensor]:
    """The natural numbers `wanted` that are in the rising `among`, as their places in each."""
    place = torch.searchsorted(among, wanted)
    found = (F.pad(among, (0, 1), value=-1).take(place) == wanted).nonzero()[:, 0]
    return found, place.take(found)


def places(wanted: Tensor, among: Tensor, bound: int) -> Tensor:
    """Each number's place in `among`, or `len(among)` if it is absent. All are below `bound`."""
    place = among.new_full((bound,), len(among), dtype=torch.int32)
    place[among] = torch.arange(len(among), dtype=torch.int32, device=among.device)
    return place[wanted].long()
