"""RCF's second task: keep the item relations in the embeddings (Eq. 10 to 13)."""

from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from kgrec.data.catalogue import Catalogue
from kgrec.models.shared.attention import look_up

Lookup = Callable[[Tensor], Tensor]


class Triplets(NamedTuple):
    item: Tensor  # [3 · size]: i, j and j⁻ of each in turn
    link: Tensor
    weight: Tensor  # in the mean, or 0 where the triplet is none


class RelationTask(nn.Module):
    triplets_before: Tensor  # for each (source item, link), the triplets up to and including it

    def __init__(self, catalogue: Catalogue) -> None:
        super().__init__()
        self.catalogue = catalogue
        triplets = catalogue.targets.sizes[catalogue.links_from.column].cumsum(0)
        self.triplets_before = nn.Buffer(triplets, persistent=False)
        self.triplets = int(triplets[-1]) if len(triplets) else 0

    def sample(self, size: int, generator: torch.Generator) -> Triplets:
        """Uniform over the triplets, which are never listed. There must be some."""
        catalogue, device = self.catalogue, self.triplets_before.device
        triplet = torch.randint(self.triplets, (size,), generator=generator, device=device)
        source = torch.searchsorted(self.triplets_before, triplet, right=True)
        i, link = catalogue.links_from.row[source], catalogue.links_from.column[source]
        from_end = self.triplets_before[source] - triplet
        j = catalogue.targets.column[catalogue.targets.ptr[link + 1] - from_end]
        negative = torch.randint(catalogue.items, (size,), generator=generator, device=device)
        valid = (i != j) & ~catalogue.targets.has(link, negative)
        return Triplets(torch.stack([i, j, negative], 1).flatten(), link, valid / size)

    def forward(self, triplets: Triplets, q: Tensor, x: Tensor, z: Lookup) -> Tensor:
        """L_rel, from the vectors q of the triplets' items, types x [T, d] and value vectors z."""
        r = look_up(x, self.catalogue.link_type.take(triplets.link))
        r = r + z(self.catalogue.link_vector.take(triplets.link))  # Eq. 10
        q_i, q_j, q_negative = q[: 3 * len(r)].view(len(r), 3, -1).unbind(1)
        margin = (q_i * r * (q_j - q_negative)).sum(1)  # Eq. 11
        return -(F.logsigmoid(margin) * triplets.weight).sum()  # Eq. 12
