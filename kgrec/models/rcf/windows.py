"""Stretches of histories as padded blocks, to score from and to train on."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional as F

from kgrec.data.histories import Histories
from kgrec.data.ragged import batches_by_size, gather_rows, spans
from kgrec.models.shared.noise import uniform

_PADDING = 8  # a training window is padded to a multiple of this


class Windows(NamedTuple):
    """B stretches of L entries, from each of which P predictions are made."""

    item: Tensor  # [B, L]
    rating: Tensor  # [B, L]
    time: Tensor  # [B, L]
    filled: Tensor  # [B, L], False for padding
    at: Tensor  # [B or 1, P], the position at which each prediction is made
    visible: Tensor  # [B or 1, P, L], the entries that each prediction may read

    def blanked(self, share: float, generator: torch.Generator) -> "Windows":
        """Some windows lose their ratings and some their times, as a typed history has neither."""
        draw = uniform((len(self.item), 1), generator) / share
        return self._replace(
            rating=self.rating.masked_fill(draw < 1, torch.nan),
            time=self.time.masked_fill((draw > 0.2) & (draw < 1.2), torch.nan),
        )


class Seen(NamedTuple):
    """`item[n]` is no candidate for window `row[n]`, from position `since[n]` on."""

    row: Tensor
    item: Tensor
    since: Tensor


class Batch(NamedTuple):
    windows: Windows
    target: Tensor  # [B, P]
    asked: Tensor  # [B, P], False for padding
    seen: Seen


def latest(histories: Histories, size: int) -> Windows:
    """The last `size` entries of each history, for one prediction after them."""
    length = histories.lengths.clamp(max=size)
    width = max(1, int(length.max()))
    item, rating, time, filled = _padded(histories, histories.ptr[1:] - length, length, width)
    return Windows(item, rating, time, filled, (length - 1).clamp(min=0)[:, None], filled[:, None])


def epoch(
    train: Histories, size: int, batch_size: int, *, ordered: bool
) -> Iterator[tuple[Callable[[], Batch], int]]:
    """Every training interaction once as a target, in windows that are cut anew each epoch.

    In ordered data a target is predicted from the entries before it. Otherwise the histories are
    shuffled, and it is predicted from all the others in its window. Each batch comes as the call
    that makes it, for any thread to make, and its number of targets.
    """
    device = train.item.device
    if not ordered:
        train = train.sorted_by(torch.rand(len(train.item), device=device))
    targets = (train.lengths - int(ordered)).clamp(min=0)
    offset = torch.randint(size, targets.shape, device=device) * (targets > size) * ordered
    windows = (targets + offset + size - 1) // size
    row, number = spans(torch.zeros_like(windows), windows)
    if ordered:
        stop = (targets + offset)[row] - number * size
        start, stop = (stop - size).clamp(min=0), stop.minimum(targets[row])
    else:
        start, stop = (targets[row] * n // windows[row] for n in (number, number + 1))
    length = stop - start

    # Windows of like length share a batch, which spares padding.
    width = (length + _PADDING - 1) // _PADDING * _PADDING
    order = (width + torch.rand(len(length), device=device)).argsort()
    sizes = [len(batch) for batch in batches_by_size(width[order], batch_size)]
    batches = list(
        zip(*(column[order].split(sizes) for column in (row, start, length)), strict=True)
    )
    ends = torch.tensor(sizes, device=device).cumsum(0) - 1
    widths = width[order][ends].tolist()
    counts = length[order].cumsum(0)[ends].diff(prepend=ends.new_zeros(1)).tolist()
    make = _next_items if ordered else _other_items
    for n in torch.randperm(len(batches)).tolist():
        rows, starts, lengths = batches[n]
        yield partial(make, train, rows, starts, lengths, widths[n]), counts[n]


def _next_items(train: Histories, row: Tensor, start: Tensor, length: Tensor, width: int) -> Batch:
    first = train.ptr.index_select(0, row) + start
    item, rating, time, filled = _padded(train, first, length + 1, width + 1)
    asked, at = filled[:, 1:].contiguous(), torch.arange(width, device=row.device)[None]
    windows = Windows(item[:, :-1], rating[:, :-1], time[:, :-1], asked, at, at.T[None] >= at)
    seen_row, entry = spans(first - start, start + length)
    seen = Seen(
        seen_row, train.item.index_select(0, entry), entry - first.index_select(0, seen_row)
    )
    return Batch(windows, item[:, 1:], asked, seen)


def _other_items(train: Histories, row: Tensor, start: Tensor, length: Tensor, width: int) -> Batch:
    item, rating, time, filled = _padded(train, train.ptr[row] + start, length, width)
    at = torch.arange(width, device=row.device)[None]
    windows = Windows(item, rating, time, filled, at, (at != at.T) & filled[:, None])
    seen_row, entry = gather_rows(train.ptr, row)
    seen = Seen(seen_row, train.item.index_select(0, entry), torch.zeros_like(entry))
    return Batch(windows, item, filled & (length > 1)[:, None], seen)


def _padded(
    histories: Histories, first: Tensor, length: Tensor, width: int
) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    position = torch.arange(width, device=first.device)
    filled = position < length[:, None]
    entry = (first[:, None] + position) * filled
    columns = (histories.item, histories.rating, histories.time)
    item, rating, time = (
        (column if len(column) else F.pad(column, (0, 1))).take(entry) for column in columns
    )
    return item, rating, time, filled
