"""RCF's second task: keep the item relations in the embeddings (Eq. 10 to 13)."""

from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from kgrec.data.catalogue import Catalogue

Lookup = Callable[[Tensor], Tensor]


class RelationTask(nn.Module):
    triplets_before: Tensor  # for each (source item, link), the triplets up to and including it

    def __init__(self, catalogue: Catalogue) -> None:
        super().__init__()
        self.catalogue = catalogue
        triplets = catalogue.targets.sizes[catalogue.links_from.column].cumsum(0)
        self.triplets_before = nn.Buffer(triplets, persistent=False)
        self.triplets = int(triplets[-1]) if len(triplets) else 0

    def sample(self, size: int, generator: torch.Generator) -> tuple[Tensor, ...]:
        """(i, link, j, j⁻, valid): uniform over the triplets, which are never listed."""
        catalogue, device = self.catalogue, self.triplets_before.device
        triplet = torch.randint(self.triplets, (size,), generator=generator, device=device)
        source = torch.searchsorted(self.triplets_before, triplet, right=True)
        i, link = catalogue.links_from.row[source], catalogue.links_from.column[source]
        from_end = self.triplets_before[source] - triplet
        j = catalogue.targets.column[catalogue.targets.ptr[link + 1] - from_end]
        negative = torch.randint(catalogue.items, (size,), generator=generator, device=device)
        return i, link, j, negative, (i != j) & ~catalogue.targets.has(link, negative)

    def forward(
        self, q: Lookup, x: Tensor, z: Lookup, size: int, generator: torch.Generator
    ) -> Tensor:
        """L_rel over `size` triplets, from item vectors q, types x [T, d] and value vectors z."""
        if not self.triplets:
            return x.new_zeros(())
        i, link, j, negative, valid = self.sample(size, generator)
        r = F.embedding(self.catalogue.link_type[link], x)
        r = r + z(self.catalogue.link_vector[link])  # Eq. 10
        q_i, q_j, q_negative = q(torch.cat([i, j, negative])).chunk(3)
        margin = (q_i * r * (q_j - q_negative)).sum(1)  # Eq. 11
        return -(F.logsigmoid(margin) * valid).mean()  # Eq. 12
