"""What a model tells of itself, so that a shortlist can be found without scoring every item."""

from abc import ABC, abstractmethod
from typing import NamedTuple

from torch import Tensor

from kgrec.data.histories import Histories


class Leads(NamedTuple):
    """For H histories with E entries.

    A score is roughly `taste` times the item's priors, plus `query` times its keys, plus the
    weights of its links.
    """

    taste: Tensor  # [H, P]
    query: Tensor  # [H, D]
    row: Tensor  # [S]
    link: Tensor  # [S]
    weight: Tensor  # [S]
    neighbour: Tensor  # [E, K], items that each entry lifts besides
    closeness: Tensor  # [E, K]


class Retrievable(ABC):
    @abstractmethod
    def keys(self, items: Tensor) -> Tensor:
        """[C, D]."""

    @abstractmethod
    def priors(self) -> Tensor:
        """[P, N]."""

    @abstractmethod
    def leads(self, histories: Histories) -> Leads: ...
