"""What users did, oldest first."""

from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import TYPE_CHECKING

import torch
from torch import Tensor

from kgrec.data.ragged import gather_rows, order_within, pointers, spans
from kgrec.ratings import Scale, read_scale

if TYPE_CHECKING:
    from torch_geometric.data import HeteroData

NO_USER = -1


@dataclass(frozen=True)
class Histories:
    """History h is the entries `ptr[h]:ptr[h + 1]`. Absent ratings and times are NaN."""

    user: Tensor  # [H], NO_USER for someone whom the model has not met
    ptr: Tensor  # [H + 1]
    item: Tensor  # [entries]
    rating: Tensor  # [entries]
    time: Tensor  # [entries]

    @staticmethod
    def of(data: "HeteroData") -> "Histories":
        edges = data["user", "interacted", "item"]
        user, item = edges.edge_index
        users = data["user"].num_nodes
        ptr = pointers(torch.bincount(user, minlength=users))
        whole = Histories(torch.arange(users), ptr, item, edges.rating, edges.time)
        return whole.on_scale(scale_of(data))

    def __len__(self) -> int:
        return len(self.user)

    @cached_property
    def lengths(self) -> Tensor:
        return self.ptr.diff()

    @cached_property
    def row(self) -> Tensor:
        """The history that each entry belongs to."""
        return torch.repeat_interleave(self.lengths)

    @cached_property
    def age(self) -> Tensor:
        """How many entries follow each one in its history."""
        return self.ptr[1:][self.row] - 1 - torch.arange(len(self.item), device=self.item.device)

    def select(self, rows: Tensor) -> "Histories":
        return self._take(self.user[rows], self.lengths[rows], gather_rows(self.ptr, rows)[1])

    def cut(self, rows: Tensor, start: Tensor, length: Tensor) -> "Histories":
        """A stretch of each of `rows`, starting `start` entries into it."""
        return self._take(self.user[rows], length, spans(self.ptr[rows] + start, length)[1])

    def where(self, keep: Tensor) -> "Histories":
        """The same histories with only the entries that `keep` marks."""
        lengths = torch.bincount(self.row[keep], minlength=len(self))
        return self._take(self.user, lengths, keep.nonzero()[:, 0])

    def without(self, item: Tensor) -> "Histories":
        """Each history less its entry for `item[h]`."""
        return self.where(self.item != item.index_select(0, self.row))

    def sorted_by(self, key: Tensor) -> "Histories":
        """Each history reordered by a key that each entry has."""
        return self._take(self.user, self.lengths, order_within(self.row, key))

    def on_scale(self, scale: Scale | None) -> "Histories":
        """A number outside the scale, such as 0 for "not rated", is no rating."""
        if scale is None:
            return self
        return replace(self, rating=self.rating.where(scale.holds(self.rating), torch.nan))

    def to(self, device: torch.device) -> "Histories":
        if self.item.device == device:
            return self
        columns = {field.name: getattr(self, field.name) for field in fields(Histories)}
        return replace(self, **{name: column.to(device) for name, column in columns.items()})

    def _take(self, user: Tensor, lengths: Tensor, entries: Tensor) -> "Histories":
        columns = (self.item, self.rating, self.time)
        return Histories(user, pointers(lengths), *(c.index_select(0, entries) for c in columns))


def scale_of(data: "HeteroData") -> Scale | None:
    ratings = data["user", "interacted", "item"].rating
    return read_scale(ratings, getattr(data, "rating_scale", None))
