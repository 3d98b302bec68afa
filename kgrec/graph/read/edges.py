"""Edges that lead to items, read in bulk as collected lists."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from neo4j import Record

from kgrec.errors import KgrecError
from kgrec.graph.connection.database import Database
from kgrec.graph.connection.pipeline import batches, pipelined

_EDGES_PER_BATCH = 15_000
_NODES_PER_BATCH = 10_000
_COST_OF_A_NODE = 3  # in edges


def read_edges(
    db: Database,
    load: str,
    name: str,
    nodes: Record,
    columns: Mapping[str, pa.DataType],
    defaults: Mapping[str, Any],
    **parameters: Any,
) -> pd.DataFrame:
    """A row for each edge that the statement `name` finds between `nodes` and the load's items.

    `nodes` has the lists `node` (element ids) and `edges` (how many to expect). A row has the entry
    of each other list there, the `item`'s id, and `columns`, with `defaults` for absent properties.
    """
    known = dict(zip(nodes.keys(), nodes, strict=True))
    elements = known.pop("node")
    spans = list(_spans(np.array(known.pop("edges"), dtype=int)))
    asked = ({"nodes": elements[span], **parameters} for span in spans)
    schema = {"item": pa.string(), **columns}
    table = pa.concat_tables(
        _flat(record, span.start, schema)
        for span, (record,) in zip(spans, pipelined(db, name, asked), strict=True)
    )
    items = table["item"].combine_chunks()
    ids = _item_ids(db, load, items.dictionary.to_pylist())
    place = table["place"].to_numpy()
    rows = pd.DataFrame(
        {
            **{key: pd.array(cells, dtype="str").take(place) for key, cells in known.items()},
            "item": ids.take(items.indices.to_numpy()),
            **{key: table[key].fill_null(defaults.get(key)).to_pandas() for key in columns},
        }
    )
    return rows.dropna(subset="item", ignore_index=True) if ids.isna().any() else rows


def _spans(edges: np.ndarray) -> Iterator[slice]:
    """Runs of nodes with about the same work in each. There is always one."""
    batch = np.cumsum(edges + _COST_OF_A_NODE) // _EDGES_PER_BATCH
    cuts = (np.flatnonzero(np.diff(batch)) + 1).tolist()
    return map(slice, [0, *cuts], [*cuts, len(edges)])


def _flat(record: Record, first: int, schema: Mapping[str, pa.DataType]) -> pa.Table:
    lists = {}
    for key, type_ in schema.items():
        try:
            lists[key] = pa.array(record[key], pa.list_(type_))
        except (pa.ArrowException, OverflowError) as error:
            raise KgrecError(
                f"An edge that was changed by hand has the wrong kind of {key}: {error}. "
                "Correct it in Neo4j Browser."
            ) from error
    places = np.array(record["place"], dtype=np.int32) + first
    flat = {key: nested.flatten() for key, nested in lists.items()}
    flat["item"] = flat["item"].dictionary_encode()
    return pa.table({"place": places[lists["item"].value_parent_indices().to_numpy()], **flat})


def _item_ids(db: Database, load: str, nodes: list[str]) -> pd.api.extensions.ExtensionArray:
    """Missing where a node is no item of the load."""
    ids = np.full(len(nodes), None)
    asked = ({"load": load, "nodes": batch} for batch in batches(nodes, _NODES_PER_BATCH))
    for number, ((places, found),) in enumerate(pipelined(db, "export/item_ids", asked)):
        ids[number * _NODES_PER_BATCH :][places] = found
    return pd.array(ids, dtype="str")
