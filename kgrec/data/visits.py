"""A user's events fall into visits, each of which ends after a long gap."""

from dataclasses import dataclass
from functools import cached_property

import torch
from torch import Tensor
from torch.nn import functional as F

from kgrec.data.histories import Histories
from kgrec.data.ragged import pointers

DAY = 86_400
VISIT_GAP = DAY // 4  # short enough for those who come daily


@dataclass(frozen=True)
class Visits:
    """Visit v is the events `ptr[v]:ptr[v + 1]`. Those without a time join the first one."""

    events: Histories  # unmerged
    entry: Tensor  # for each event, its entry before unmerging
    of_event: Tensor

    @staticmethod
    def of(histories: Histories) -> "Visits":
        events, entry = histories.unmerged()
        starts = (events.row.diff() != 0) | (events.time.diff() > VISIT_GAP)
        return Visits(events, entry, F.pad(starts.cumsum(0), (1, 0))[: len(entry)])

    @cached_property
    def ptr(self) -> Tensor:
        return pointers(torch.bincount(self.of_event))

    @cached_property
    def row(self) -> Tensor:
        return self.events.row[self.ptr[:-1]]

    @cached_property
    def start(self) -> Tensor:
        return self.events.time[self.ptr[:-1]]

    @cached_property
    def counts(self) -> Tensor:
        """[H], each history's visits."""
        return torch.bincount(self.row, minlength=len(self.events))

    @cached_property
    def number(self) -> Tensor:
        """How many of the user's visits come before each one."""
        return torch.arange(len(self.row), device=self.row.device) - pointers(self.counts)[self.row]

    @cached_property
    def age(self) -> Tensor:
        """How many come after it."""
        return self.counts[self.row] - 1 - self.number

    @cached_property
    def is_repeat(self) -> Tensor:
        """For each event, whether the user took the item in an earlier visit."""
        first, taken = torch.full_like(self.entry, len(self.entry)), self.events.taken
        first.scatter_reduce_(0, self.entry[taken], self.of_event[taken], "amin")
        return self.of_event > first[self.entry]
