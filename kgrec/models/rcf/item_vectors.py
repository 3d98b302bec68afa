"""Item vectors built partly from the items' values, so that rare and new items have one."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from kgrec.data.catalogue import Catalogue
from kgrec.data.matrices import sparse
from kgrec.models.shared.attention import embedding
from kgrec.models.shared.noise import Noise, uniform

_ERAS = 32
_DENSE_ROWS = 12_000


class ItemVectors(nn.Module):
    """q_i = own_i + era(year_i) + Σ_v z_v / √(the item's number of values of v's type).

    In a large catalogue the gradients of `own` and `z` are sparse, so a part of a step costs what
    its items do.
    """

    era: Tensor  # [N], 0 where the year is unknown
    vector: Tensor  # for each entry of `catalogue.links_to`, its row of z...
    weight: Tensor  # ...and that row's weight

    def __init__(self, catalogue: Catalogue, dim: int, id_dropout: float) -> None:
        super().__init__()
        self.catalogue, self.id_dropout = catalogue, id_dropout
        self.sparse = catalogue.items + catalogue.vectors > _DENSE_ROWS
        self.own = embedding(catalogue.items, dim, std=0.05)
        self.z = embedding(catalogue.vectors, dim, std=0.02)
        self.eras = embedding(_ERAS, dim, std=0.02)

        # Single years for new items, and ever wider spans for older ones.
        age = (catalogue.latest_year - catalogue.year).clamp(min=0)
        era = (1 + 4 * torch.log2(1 + age)).nan_to_num(0).clamp(max=_ERAS - 1).long()
        self.era = nn.Buffer(era, persistent=False)
        link = catalogue.links_to.column
        self.vector = nn.Buffer(catalogue.link_vector[link], persistent=False)
        self.weight = nn.Buffer(catalogue.share * ~catalogue.link_given[link], persistent=False)

    def forward(self, item: Tensor, noise: Noise | None = None) -> Tensor:
        """[C, d] for items [C]."""
        return self.with_entries(item, *self.catalogue.links_to.entries(item), noise)

    def with_entries(self, item: Tensor, ptr: Tensor, entry: Tensor, noise: Noise | None) -> Tensor:
        own = F.embedding(item, self.own, sparse=self.sparse)
        if noise:
            own = own * uniform((len(item), 1), noise.generator).ge_(noise.ramp * self.id_dropout)
        from_values = F.embedding_bag(
            self.vector.index_select(0, entry),
            self.z,
            ptr,
            mode="sum",
            sparse=self.sparse,
            per_sample_weights=self.weight.index_select(0, entry),
            include_last_offset=True,
        )
        return own + from_values + self.eras.index_select(0, self.era.index_select(0, item))

    def of_values(self, vector: Tensor) -> Tensor:
        return F.embedding(vector, self.z, sparse=self.sparse)

    def features(self) -> Tensor:
        """Sparse [N, eras + links]: all that is known of an item without its interactions."""
        links, items = self.catalogue.links_to, torch.arange(len(self.era), device=self.era.device)
        row, column = torch.cat([links.row, items]), torch.cat([links.column + _ERAS, self.era])
        shares = F.pad(self.catalogue.share, (0, len(items)), value=1)
        return sparse(row, column, shares, (len(items), _ERAS + self.catalogue.links))
