"""Item vectors built partly from the items' values, so that rare and new items have one."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from kgrec.data.catalogue import Catalogue
from kgrec.data.matrices import sparse
from kgrec.data.ragged import gather_rows
from kgrec.models.shared.attention import embedding, look_up
from kgrec.models.shared.noise import Noise

_ERAS = 32
_DENSE_ROWS = 12_000


class Items(NamedTuple):
    """C items and the E links to them."""

    item: Tensor  # [C]
    row: Tensor  # [E], among the C
    link: Tensor  # [E]
    share: Tensor  # [E], as in the catalogue

    @staticmethod
    def of(catalogue: Catalogue, item: Tensor) -> "Items":
        row, entry = gather_rows(catalogue.links_to.ptr, item)
        columns = catalogue.links_to.column, catalogue.share
        return Items(item, row, *(column.index_select(0, entry) for column in columns))


class ItemVectors(nn.Module):
    """q_i = own_i + era(year_i) + Σ_v z_v / √(the item's number of values of v's type).

    In a large catalogue the gradients of `own` and `z` are sparse, so a part of a step costs what
    its items do. A GPU sweeps the whole table sooner than it would sort their rows.
    """

    era: Tensor  # [N], 0 where the year is unknown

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

    def forward(self, items: Items, noise: Noise | None = None) -> Tensor:
        """[C, d]."""
        own, catalogue = self._rows(self.own, items.item), self.catalogue
        if noise:
            own = own * noise.kept((len(own), 1), self.id_dropout)
        weight = items.share * ~look_up(catalogue.link_given, items.link)
        from_values = self.of_values(look_up(catalogue.link_vector, items.link)) * weight[:, None]
        own = own + look_up(self.eras, look_up(self.era, items.item))
        return own.index_add_(0, items.row, from_values)

    def of_values(self, vector: Tensor) -> Tensor:
        return self._rows(self.z, vector)

    def features(self) -> Tensor:
        """Sparse [N, eras + links]: all that is known of an item without its interactions."""
        links, items = self.catalogue.links_to, torch.arange(len(self.era), device=self.era.device)
        row, column = torch.cat([links.row, items]), torch.cat([links.column + _ERAS, self.era])
        shares = F.pad(self.catalogue.share, (0, len(items)), value=1)
        return sparse(row, column, shares, (len(items), _ERAS + self.catalogue.links))

    def _rows(self, table: Tensor, row: Tensor) -> Tensor:
        if self.sparse and not table.is_cuda:
            return F.embedding(row, table, sparse=True)
        return look_up(table, row)
