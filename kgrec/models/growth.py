"""A trained model moved onto a catalogue that has changed since."""

from copy import copy

import pandas as pd
import torch
from torch import Tensor

from kgrec.data.catalogue import Catalogue
from kgrec.data.layout import HAS, RELATED, Graph
from kgrec.models.base import Growth, Model


def grow(model: Model, old: Graph, new: Graph) -> Model:
    """`model`, which was built on `old`, for the items of `new`.

    Items and values are matched by id. A relation type that the model has not met is passed over.
    Items that only gained neighbours keep their scores.
    """
    before, new = model.catalogue, _with_types(new, old.relation_types)
    after = Catalogue(new, relations=len(before.types) > 1).to(model.device)
    item = positions(new["item"].ids, old["item"].ids).to(model.device)
    value = positions(_value_keys(after, new), _value_keys(before, old)).to(model.device)
    _keep_weights(before, after, item, value)
    directions = torch.arange(before.values, before.vectors, device=model.device)
    with torch.random.fork_rng(devices=[]):
        return model.grown(after, Growth(item, torch.cat([value, directions]), new))


def _with_types(data: Graph, types: list[str]) -> Graph:
    number = positions(data.relation_types, types)
    value_type, edge_type = number[data["value"].type], number[data[RELATED].type]
    kept = {HAS: value_type[data[HAS].edge_index[1]] >= 0, RELATED: edge_type >= 0}
    data = copy(data).edge_subgraph({edges: keep.nonzero()[:, 0] for edges, keep in kept.items()})
    data.relation_types = types
    data["value"].type, data[RELATED].type = value_type, edge_type[kept[RELATED]]
    return data


def _value_keys(catalogue: Catalogue, data: Graph) -> list[str]:
    ids, shared = data["value"].ids, slice(catalogue.values)
    links = zip(
        catalogue.link_type[shared].tolist(), catalogue.link_label[shared].tolist(), strict=True
    )
    return [f"{t} {ids[label]}" for t, label in links]


def positions(keys: list[str], among: list[str]) -> Tensor:
    return torch.from_numpy(pd.Index(among, dtype="str").get_indexer(pd.Index(keys, dtype="str")))


def _keep_weights(before: Catalogue, after: Catalogue, item: Tensor, value: Tensor) -> None:
    """What the model was trained with stands, though a value's size and an item's links change."""
    after.latest_year = before.latest_year
    after.rarity[: after.values][value >= 0] = before.rarity[value[value >= 0]]
    after.rarity[after.values :] = after.rarity_of(
        after.targets.sizes[after.values :], before.items
    )
    link = torch.cat([value, value.new_full((after.links - after.values,), -1)])
    old_item, old_link = item[after.links_to.row], link[after.links_to.column]
    known = (old_item >= 0) & (old_link >= 0) & before.links_to.has(old_item, old_link)
    after.share[known] = before.share[before.links_to.find(old_item[known], old_link[known])]
