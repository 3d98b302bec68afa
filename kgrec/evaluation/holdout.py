"""Questions for a model, with their answers."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import torch
from torch import Tensor

from kgrec.data.histories import Histories
from kgrec.data.ragged import gather_rows, pointers
from kgrec.evaluation.protocol import Protocol
from kgrec.request import Among


@dataclass(frozen=True)
class Holdout:
    """Given history h, how high do the items `target[ptr[h]:ptr[h + 1]]` rank?"""

    histories: Histories
    target: Tensor
    ptr: Tensor  # [H + 1]
    eligible: Tensor  # [N], the items among which the targets are ranked
    protocol: Protocol
    among: Among = field(default="new", kw_only=True)
    # The same visits with all their targets, where users repeat items.
    with_repeats: "Holdout | None" = field(default=None, kw_only=True)

    def __len__(self) -> int:
        return len(self.histories)

    @cached_property
    def row(self) -> Tensor:
        """The history that each target belongs to."""
        return torch.repeat_interleave(self.ptr.diff())

    @cached_property
    def is_repeat(self) -> Tensor:
        """Whether each target was taken in its history."""
        return self.histories.has_taken(self.row, self.target)

    def select(self, rows: Tensor) -> Self:
        target, ptr = self.target[gather_rows(self.ptr, rows)[1]], pointers(self.ptr.diff()[rows])
        return replace(self, histories=self.histories.select(rows), target=target, ptr=ptr)

    def sample(self, most: int, generator: torch.Generator | None = None) -> Self:
        rows = torch.randperm(len(self), generator=generator)[:most].sort().values
        return self.select(rows) if most < len(self) else self

    def only(self, among: Among) -> Self:
        """Just those targets, and the histories that have one."""
        keep = self.is_repeat == (among == "repeats")
        sizes = torch.bincount(self.row[keep], minlength=len(self))
        fewer = replace(self, target=self.target[keep], ptr=pointers(sizes), among=among)
        fewer = replace(fewer, with_repeats=self if self.is_repeat.any() else None)
        return fewer.select(sizes.nonzero()[:, 0])


@dataclass(frozen=True)
class RatingHoldout(Holdout):
    """Given the history `known[h]`, what are the ratings of the entries of `asked[h]`?

    As a `Holdout` it asks for the rank of one of those entries, to stop a ranking loss by.
    """

    known: Histories
    asked: Histories

    def select(self, rows: Tensor) -> Self:
        ranked = super().select(rows)
        return replace(ranked, known=self.known.select(rows), asked=self.asked.select(rows))


@dataclass(frozen=True)
class Split:
    train: Histories  # one for each user, in the export's order
    validation: Holdout
    test: Holdout
