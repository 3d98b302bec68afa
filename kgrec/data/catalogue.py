"""The items and the links between them, in the form that models compute with.

A link is whatever joins a history item to a candidate. A shared value is one link, with the
value's items on both sides. Edges given outright make one link for each item, label and direction,
with that item as the only source. Pairs are never listed, so a value costs what its items do, and
no score depends on which `RELATED` edges the budget allowed.
"""

import math
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from kgrec.data.histories import Histories
from kgrec.data.layout import HAS, INTERACTED, RELATED, REPEATED, Graph
from kgrec.data.ragged import gather_rows, pointers, spans
from kgrec.domains import LATENT

NO_LINK = -1  # the link of a latent path
ITSELF = -2  # that of the path from a repeated item to itself


def _key(row: Tensor, column: Tensor) -> Tensor:
    return (row << 32) + column


class Incidence(nn.Module):
    """A sparse 0/1 matrix, read by rows."""

    keys: Tensor  # ends with a key that matches nothing
    ptr: Tensor
    row: Tensor
    column: Tensor
    sizes: Tensor  # of the rows

    def __init__(self, row: Tensor, column: Tensor, rows: int) -> None:
        super().__init__()
        keys, order = _key(row, column).sort()
        self.keys = nn.Buffer(nn.functional.pad(keys, (0, 1), value=-1), persistent=False)
        self.ptr = nn.Buffer(pointers(torch.bincount(row, minlength=rows)), persistent=False)
        self.row = nn.Buffer(row[order], persistent=False)
        self.column = nn.Buffer(column[order], persistent=False)
        self.sizes = nn.Buffer(self.ptr.diff(), persistent=False)

    def has(self, row: Tensor, column: Tensor) -> Tensor:
        """Whether each (row, column) is marked."""
        return self.keys[self.find(row, column)] == _key(row, column)

    def find(self, row: Tensor, column: Tensor) -> Tensor:
        """The entry of each marked (row, column)."""
        return torch.searchsorted(self.keys[:-1], _key(row, column))

    def of(self, rows: Tensor) -> tuple[Tensor, Tensor]:
        """The marks in some rows, as (position in `rows`, column)."""
        position, entry = gather_rows(self.ptr, rows)
        return position, self.column.index_select(0, entry)

    def entries(self, rows: Tensor) -> tuple[Tensor, Tensor]:
        """The entries of some rows, as (pointers, entry)."""
        return pointers(self.sizes.index_select(0, rows)), gather_rows(self.ptr, rows)[1]


@dataclass(frozen=True)
class Paths:
    """Path n leads from history entry `entry[n]`, over `link[n]`, to the item of `query[n]`."""

    query: Tensor
    entry: Tensor
    link: Tensor
    pair: Tensor  # numbers the distinct (query, entry), from 0

    @property
    def even_share(self) -> Tensor:
        """For each path, one over the number of paths of its pair."""
        return 1 / self.pair.bincount()[self.pair]


class Catalogue(nn.Module):
    """N items and K links. Type 0 is the latent relation."""

    year: Tensor  # [N]
    link_type: Tensor  # [K]
    link_vector: Tensor  # [K], the link's row among the value embeddings
    link_label: Tensor  # [K], its value node or, for a given edge, its `relation_values` or -1
    link_given: Tensor  # [K]
    share: Tensor  # for each entry of `links_to`, 1 / √(the item's links of that type)
    rarity: Tensor  # [K], from 0 for a link to all items to 1 for a link to one

    def __init__(self, data: Graph, *, relations: bool = True) -> None:
        super().__init__()
        self.items: int = data["item"].num_nodes
        self.users: int = data["user"].num_nodes
        self.ordered: bool = data.ordered
        self.scale: list[float] | None = getattr(data, "rating_scale", None)  # if it is stated
        self.types: list[str] = [LATENT, *data.relation_types] if relations else [LATENT]
        self.kinds: list[str] = getattr(data, "event_kinds", [])  # the goal first
        self.text: list[str] = getattr(data["item"], "text", None) or [""] * self.items
        self.year = nn.Buffer(data["item"].year, persistent=False)
        self.latest_year = float(self.year.nan_to_num(0).max())

        item, value = data[HAS].edge_index
        shared = (torch.bincount(value)[value] > 1) & relations
        item = item[shared]
        values, value_link = value[shared].unique(return_inverse=True)
        self.values = len(values)

        edges = data[RELATED]
        given = ~edges.derived & (edges.edge_index[0] != edges.edge_index[1]) & relations
        start, end = edges.edge_index[:, given]
        kind, label = edges.type[given], edges.value[given]
        forward = torch.stack([start, label, 2 * kind], 1)
        backward = torch.stack([end, label, 2 * kind + 1], 1)
        keys, edge_link = torch.cat([forward, backward]).unique(dim=0, return_inverse=True)
        edge_source, edge_label, direction = keys.T

        self.links = self.values + len(keys)
        self.vectors = self.values + 2 * (len(self.types) - 1)
        link = torch.arange(self.links)
        for name, tensor in {
            "link_type": 1 + torch.cat([data["value"].type[values], direction // 2]),
            "link_vector": torch.cat([link[: self.values], self.values + direction]),
            "link_label": torch.cat([values, edge_label]),
            "link_given": link >= self.values,
        }.items():
            self.register_buffer(name, tensor, persistent=False)

        source = torch.cat([item, edge_source]), torch.cat([value_link, link[self.values :]])
        target = torch.cat([item, end, start]), torch.cat([value_link, self.values + edge_link])
        self.links_from = Incidence(*source, self.items)  # history item -> links
        self.links_to = Incidence(*target, self.items)  # candidate -> links
        self.targets = Incidence(target[1], target[0], self.links)  # link -> candidates
        kind = self.links_to.row * len(self.types) + self.link_type[self.links_to.column]
        self.share = nn.Buffer(torch.bincount(kind)[kind] ** -0.5, persistent=False)
        self.rarity = nn.Buffer(self.rarity_of(self.targets.sizes, self.items), persistent=False)

    @staticmethod
    def rarity_of(sizes: Tensor, items: int) -> Tensor:
        return 1 - sizes.log() / math.log(items + 1)

    def paths(self, histories: Histories, row: Tensor, item: Tensor) -> Paths:
        """Every path from history `row[q]` to `item[q]`, for each query q.

        An entry that shares no link with the item has one latent path. An item has none to itself.
        """
        entry, link = self.links_from.of(histories.item)
        keys, order = _key(histories.row.take(entry), link).sort(stable=True)
        query, link = self.links_to.of(item)
        wanted = _key(row.take(query), link)
        first = torch.searchsorted(keys, wanted)
        match, found = spans(first, torch.searchsorted(keys, wanted, right=True) - first)
        query, entry, link = query.take(match), entry.take(order.take(found)), link.take(match)

        start, length = histories.ptr.take(row), histories.lengths.take(row)
        pair_query, pair_entry = spans(start, length)
        pair = (length.cumsum(0) - length - start).take(query) + entry
        latent = torch.ones_like(pair_query, dtype=torch.bool).index_fill_(0, pair, False)
        pair = torch.cat([pair, latent.nonzero()[:, 0]])
        link = nn.functional.pad(link, (0, len(pair) - len(link)), value=NO_LINK)
        query, entry = pair_query.index_select(0, pair), pair_entry.index_select(0, pair)
        itself = histories.item.index_select(0, entry) == item.index_select(0, query)
        if itself.any():
            query, entry, link, pair = (column[~itself] for column in (query, entry, link, pair))
        return Paths(query, entry, link, pair)


def without_histories(data: Graph, *, keep_users: bool) -> Graph:
    """What a run needs of its export: no interaction, no derived edge and no text."""
    bare = data.edge_subgraph(
        {
            INTERACTED: torch.zeros(0, dtype=torch.long),
            RELATED: (~data[RELATED].derived).nonzero()[:, 0],
        }
    )
    del bare["item"].text, bare["user"].attributes, bare[REPEATED]
    if not keep_users:
        bare["user"].ids, bare["user"].num_nodes = [], 0
    return bare
