"""A dataset in the graph as the `HeteroData` that models read."""

from pathlib import Path
from typing import TypeAlias

import pandas as pd
from torch_geometric.data import HeteroData

from kgrec.data.export import to_heterodata
from kgrec.data.snapshot import load_snapshot
from kgrec.errors import KgrecError
from kgrec.graph.connection.database import Database, connect
from kgrec.graph.datasets import Dataset, find_dataset, reading
from kgrec.graph.read.export import read_items, read_relations, read_tables, read_values
from kgrec.tables import Tables

Snapshot: TypeAlias = HeteroData | Path | str


def export_dataset(db: Database, dataset: Dataset, *, derived: bool) -> HeteroData:
    data = to_heterodata(read_tables(db, dataset, derived=derived))
    data.fingerprints = [dataset.fingerprint, dataset.origin]
    data.next_seq, data.lineage = dataset.next_interaction, dataset.lineage
    data.item_changes = dataset.item_changes
    if dataset.rating_scale:
        data.rating_scale = list(dataset.rating_scale)
    return data


def training_data(dataset: str | None, snapshot: Snapshot | None) -> HeteroData:
    """The snapshot or else the graph, without the derived edges, which no model reads."""
    if snapshot is None:
        with connect() as db:
            return export_dataset(db, find_dataset(db, dataset), derived=False)
    data = snapshot if isinstance(snapshot, HeteroData) else load_snapshot(snapshot)
    if dataset not in (None, data.dataset):
        raise KgrecError(f"The snapshot holds {data.dataset}, not {dataset}. Leave out --dataset.")
    return data


def export_catalogue(db: Database, dataset: Dataset) -> HeteroData:
    with reading(db, dataset):
        items, values = read_items(db, dataset), read_values(db, dataset)
        relations = read_relations(db, dataset, derived=False, by_hand=True)
    parts = dataset.name, pd.DataFrame(), items, values, relations
    return to_heterodata(Tables(*parts, ordered=dataset.ordered, domain=dataset.domain).tidy())
