"""Which paths lift an item over a typical candidate. Tensors in, tensors out."""

from dataclasses import dataclass

import torch
from torch import Tensor

from kgrec.data.histories import Histories
from kgrec.data.ragged import matches, order_within, pointers, sums
from kgrec.explain.steering import Steering
from kgrec.models.base import Model

TYPICAL_ITEMS = 24


@dataclass(frozen=True)
class Attribution:
    """The paths of query q are `ptr[q]:ptr[q + 1]`, highest lift first.

    From a model that is not exact, they come by attention, and every other number is 0.
    """

    base: Tensor  # [Q]
    base_lift: Tensor  # [Q]
    ptr: Tensor  # [Q + 1]
    query: Tensor
    entry: Tensor
    link: Tensor
    attention: Tensor
    contribution: Tensor
    lift: Tensor
    affinity: Tensor


def typical_items(counts: Tensor) -> Tensor:
    """The items at even steps through all training interactions, sorted by popularity."""
    mass, order = counts.double().sort(stable=True)
    steps = (torch.arange(TYPICAL_ITEMS, device=counts.device) + 0.5) / TYPICAL_ITEMS
    items: Tensor = order[torch.searchsorted(mass.cumsum(0), steps * mass.sum())].unique()
    return items


@torch.no_grad()
def attribute(
    model: Model,
    histories: Histories,
    row: Tensor,
    item: Tensor,
    typical: Tensor,
    steering: Steering | None = None,
) -> Attribution:
    """Take apart the score of `item[q]` for history `row[q]`, and compare it with typical ones."""
    device, queries = model.device, len(item)
    histories, row, item = histories.to(device), row.to(device), item.to(device)
    if not model.exact:
        return _attention(model, histories, row, item)
    typical_row, typical_item = _unseen_pairs(histories, typical)
    parts = model.decompose(
        histories, torch.cat([row, typical_row]), torch.cat([item, typical_item])
    )
    parts = steering.scale(parts, histories) if steering else parts

    is_own = parts.paths.query < queries
    own = is_own.nonzero()[:, 0]
    compared = torch.bincount(typical_row, minlength=len(histories)).clamp(min=1)
    query, entry, share, contribution, affinity = take(
        own, parts.paths.query, parts.paths.entry, parts.share, parts.contribution, parts.affinity
    )
    share = share / compared.index_select(0, row).index_select(0, query)
    # The paths to the items themselves are summed into a spare last place.
    typical_entry = parts.paths.entry.masked_fill(is_own, len(histories.item))

    def usual(terms: Tensor) -> Tensor:
        return share * sums(terms, typical_entry, len(histories.item) + 1).index_select(0, entry)

    lift = contribution - usual(parts.contribution)
    # Without a relation term, the whole lift is affinity.
    affinity = torch.where(affinity == contribution, lift, affinity - usual(parts.affinity))
    order = order_within(query, lift, descending=True)
    base, usual_base = parts.base[:queries], sums(parts.base[queries:], typical_row, len(histories))
    columns = (
        base,
        base - (usual_base / compared)[row],
        pointers(torch.bincount(query, minlength=queries)),
        *take(order, query, entry),
        *take(own.index_select(0, order), parts.paths.link, parts.attention),
        *take(order, contribution, lift, affinity),
    )
    return Attribution(*(column.cpu() for column in columns))


def _attention(model: Model, histories: Histories, row: Tensor, item: Tensor) -> Attribution:
    """One path for each history entry: over the rarest link that it has to the item, if any."""
    parts = model.decompose(histories, row, item)
    paths = parts.paths
    link_size = torch.nn.functional.pad(model.catalogue.targets.sizes, (0, 1))[paths.link]
    order = order_within(paths.pair, link_size)
    repeats = paths.pair[order].unique_consecutive(return_counts=True)[1]
    kept = order[pointers(repeats)[:-1]]
    kept = kept[order_within(paths.query[kept], parts.attention[kept], descending=True)]
    query, entry, link, attention = (
        column.cpu() for column in take(kept, paths.query, paths.entry, paths.link, parts.attention)
    )
    ptr = pointers(torch.bincount(query, minlength=len(item)))
    base, none = torch.zeros(len(item)), torch.zeros(len(kept))
    return Attribution(base, base, ptr, query, entry, link, attention, none, none, none)


def _unseen_pairs(histories: Histories, items: Tensor) -> tuple[Tensor, Tensor]:
    """Each history with each of the sorted `items` that it does not hold, as (row, item)."""
    held, place = matches(histories.item, items)
    unseen = torch.ones(len(histories), len(items), dtype=torch.bool, device=items.device)
    unseen[histories.row.take(held), place] = False
    row, place = unseen.nonzero(as_tuple=True)
    return row, items.index_select(0, place)


def take(index: Tensor, *columns: Tensor) -> list[Tensor]:
    return [column.index_select(0, index) for column in columns]
