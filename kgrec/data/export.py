"""Tables as a PyG `HeteroData`, the models' only input."""

import numpy as np
import pandas as pd
import torch
from torch import Tensor
from torch_geometric.data import HeteroData

from kgrec.data.layout import HAS, INTERACTED, RELATED, REPEATED
from kgrec.data.stores import Export
from kgrec.events import history_order, repeats_of
from kgrec.kinds import with_goal_first
from kgrec.tables import Tables


def to_heterodata(tables: Tables) -> HeteroData:
    """Number the nodes and edges of tidied tables. docs/graph.md lists every attribute."""
    data = Export()
    data.dataset, data.ordered, data.domain = tables.name, tables.ordered, tables.domain
    types = pd.Index(sorted({*tables.values["type"].unique(), *tables.relations["type"].unique()}))
    data.relation_types = types.tolist()

    items = pd.Index(tables.items["id"])
    data["item"].num_nodes = len(items)
    data["item"].ids = items.tolist()
    data["item"].names = tables.items["name"].tolist()
    data["item"].text = tables.items["text"].fillna("").tolist()
    data["item"].year = torch.tensor(tables.items["year"].to_numpy("float32", na_value=np.nan))

    if kinds := with_goal_first(tables.kinds, tables.goal if tables.kinds else ""):
        data.event_kinds = list(kinds)
    _add_interactions(data, tables.interactions, items)
    if len(attributes := tables.users.set_index("user").columns):
        rows = tables.users.set_index("user").reindex(data["user"].ids).astype(object)
        data.user_attributes = attributes.tolist()
        data["user"].attributes = rows.where(rows.notna(), None).to_numpy().tolist()
    if len(repeats := repeats_of(tables.interactions, tables.repeats)):
        _add_repeats(data, repeats, items)
    _add_values(data, tables.values, items, types)
    _add_relations(data, tables.relations, items, types)
    return data


def _add_interactions(data: HeteroData, rows: pd.DataFrame, items: pd.Index) -> None:
    user, users = pd.factorize(rows["user"])
    data["user"].num_nodes = len(users)
    data["user"].ids = users.tolist()
    by_time = history_order(rows)
    order = by_time[np.argsort(user[by_time], kind="stable")]
    edges = data[INTERACTED]
    edges.edge_index = _edge_index(user[order], items.get_indexer(pd.Index(rows["item"]))[order])
    edges.rating = torch.from_numpy(rows["rating"].to_numpy("float32")[order])
    for column in ("time", "count", "test", *["valid"] * bool(rows["valid"].any())):
        edges[column] = torch.from_numpy(rows[column].to_numpy()[order])
    _add_kinds(data, INTERACTED, rows["kind"], order)


def _add_repeats(data: HeteroData, rows: pd.DataFrame, items: pd.Index) -> None:
    user = pd.Index(data["user"].ids).get_indexer(pd.Index(rows["user"]))
    item = items.get_indexer(pd.Index(rows["item"]))
    order = np.lexsort((item, user))
    edges = data[REPEATED]
    edges.edge_index = _edge_index(user[order], item[order])
    for column, dtype in {"rating": "float32", "time": "float64", "count": "float64"}.items():
        edges[column] = torch.from_numpy(rows[column].to_numpy(dtype)[order])
    _add_kinds(data, REPEATED, rows["kind"], order)


def _add_kinds(
    data: HeteroData, edges: tuple[str, ...], kind: pd.Series, order: np.ndarray
) -> None:
    if kinds := getattr(data, "event_kinds", None):
        codes = pd.Index(kinds).get_indexer(pd.Index(kind.fillna(kinds[0])))
        data[edges].kind = torch.from_numpy(codes.astype(np.int8)[order])


def _add_values(data: HeteroData, rows: pd.DataFrame, items: pd.Index, types: pd.Index) -> None:
    # Sorted, so that the numbers do not depend on the order in which the rows were read.
    rows = rows.assign(item=items.get_indexer(pd.Index(rows["item"])))
    rows = rows.sort_values(["type", "id", "item"])
    first = ~rows.duplicated(["type", "id"])
    values = rows[first]
    data["value"].num_nodes = len(values)
    data["value"].ids = values["id"].tolist()
    data["value"].names = values["name"].tolist()
    data["value"].type = torch.from_numpy(types.get_indexer(pd.Index(values["type"])))
    data[HAS].edge_index = _edge_index(rows["item"].to_numpy(), first.to_numpy().cumsum() - 1)


def _add_relations(data: HeteroData, rows: pd.DataFrame, items: pd.Index, types: pd.Index) -> None:
    label, labels = pd.factorize(rows["value"], sort=True)
    source, target = (items.get_indexer(pd.Index(rows[end])) for end in ("source", "target"))
    kind = types.get_indexer(pd.Index(rows["type"]))
    order = np.lexsort((label, target, source, kind))
    data.relation_values = labels.tolist()
    edges = data[RELATED]
    edges.edge_index = _edge_index(source[order], target[order])
    edges.type = torch.from_numpy(kind[order])
    edges.value = torch.from_numpy(label[order])
    edges.derived = torch.from_numpy(rows["derived"].to_numpy()[order])


def _edge_index(source: np.ndarray, target: np.ndarray) -> Tensor:
    return torch.from_numpy(np.stack([source, target]).astype(np.int64))
