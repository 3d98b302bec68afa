"""Histories as padded blocks, so that a product for each history is one batched product."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional as F

from kgrec.data.histories import Histories
from kgrec.data.ragged import pointers

_LENGTH_RATIO = 1.3  # between the longest history of a block and the shortest
_BLOCK_ENTRIES = 8192  # so that a block's vectors stay in the processor's cache
_ROWS_AT_ONCE = 2048


def transposed(histories: Histories, items: int) -> Histories:
    """Each item's history, in which `item` holds the rows of `histories`."""
    order = histories.item.argsort(stable=True)
    ptr = pointers(torch.bincount(histories.item, minlength=items))
    columns = (column[order] for column in (histories.row, histories.rating, histories.time))
    return Histories(torch.arange(items, device=ptr.device), ptr, *columns)


def pad(ptr: Tensor, rows: Tensor) -> tuple[Tensor, Tensor]:
    """[rows, longest]: the entries of some ragged rows, and which of them are real."""
    start, end = ptr[rows, None], ptr[rows + 1, None]
    entry = start + torch.arange(int((end - start).max()), device=ptr.device)
    return entry * (entry < end), entry < end


def similar_lengths(lengths: Tensor) -> Iterator[Tensor]:
    """The rows that are not empty, in blocks that need little padding."""
    size = ((lengths + 8).log() / math.log(_LENGTH_RATIO)).long() * (lengths > 0)
    for each in size[size > 0].unique():
        rows = (size == each).nonzero()[:, 0]
        yield from rows.split(max(1, _BLOCK_ENTRIES // int(lengths[rows].max())))


@dataclass(frozen=True)
class _Block:
    rows: Tensor  # [B]
    other: Tensor  # [B, L], and padding points past the last vector
    rating: Tensor  # [B, L]


class RatingBlocks:
    """The regression of each history's ratings on the vectors of what it rated."""

    def __init__(self, rated: Histories, others: int) -> None:
        self.lengths = rated.lengths
        self._chunks: list[tuple[slice, list[_Block]]] = []
        for start in range(0, len(rated), _ROWS_AT_ONCE):
            chunk, blocks = slice(start, start + _ROWS_AT_ONCE), []
            for rows in similar_lengths(self.lengths[chunk]):
                entry, real = pad(rated.ptr, rows + start)
                blocks.append(
                    _Block(rows, rated.item[entry].where(real, others), rated.rating[entry])
                )
            self._chunks.append((chunk, blocks))

    def moments(self, vectors: Tensor, weight: Tensor) -> Iterator[tuple[slice, Tensor]]:
        """For some rows at a time, [rows, d + 2, d + 2]: Σ_j weight_j · y yᵀ.

        y is (v_j, 1, r - b_j), and `vectors` [others, d + 1] holds each (v_j, b_j).
        """
        root = weight.sqrt()[:, None]
        table = torch.cat([vectors[:, :-1] * root, root, -vectors[:, -1:] * root], 1)
        table = F.pad(table, (0, 0, 0, 1))
        width = table.shape[1]
        for chunk, blocks in self._chunks:
            moments = table.new_zeros(len(self.lengths[chunk]), width, width)
            for block in blocks:
                y = F.embedding(block.other, table)
                y[..., -1].addcmul_(y[..., -2], block.rating)
                moments[block.rows] = y.mT @ y
            yield chunk, moments


def squared_error(moments: Tensor, vectors: Tensor) -> Tensor:
    """[rows]: the weighted squared error that `vectors` [rows, d + 1] leave."""
    whole = F.pad(vectors, (0, 1), value=-1)
    return (whole[:, None] @ moments * whole[:, None]).sum((1, 2)).clamp(min=0)


def affinity(user: Tensor, item: Tensor) -> Tensor:
    """The rating that two vectors [..., d + 1] give, each with its bias last."""
    return (user[..., :-1] * item[..., :-1]).sum(-1) + user[..., -1] + item[..., -1]
