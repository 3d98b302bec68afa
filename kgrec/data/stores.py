"""The export as a `HeteroData` on which PyG's own operations work."""

from typing import Any

import numpy as np
from torch import Tensor
from torch_geometric.data import HeteroData
from torch_geometric.data.storage import EdgeStorage, NodeStorage


class Export(HeteroData):  # type: ignore[misc]
    def get_node_store(self, key: str) -> NodeStorage:
        return self._node_store_dict.setdefault(key, _Nodes(_parent=self, _key=key))

    def get_edge_store(self, src: str, rel: str, dst: str) -> EdgeStorage:
        key = (src, rel, dst)
        return self._edge_store_dict.setdefault(key, _Edges(_parent=self, _key=key))

    def subgraph(self, subset_dict: dict[str, Tensor]) -> Any:
        part = super().subgraph(subset_dict)
        for node_type, subset in subset_dict.items():
            places = np.arange(self[node_type].num_nodes)[subset.cpu().numpy()]
            for name, cells in self[node_type].items():
                if isinstance(cells, list):
                    part[node_type][name] = [cells[place] for place in places]
        return part


class _Nodes(NodeStorage):  # type: ignore[misc]
    def is_node_attr(self, key: str) -> bool:
        """PyG fails to index the lists of ids and names. This way it hands them on whole."""
        return not isinstance(self[key], list) and bool(super().is_node_attr(key))


class _Edges(EdgeStorage):  # type: ignore[misc]
    def is_bipartite(self) -> bool:
        """Two items have an edge for each shared value, and `ToUndirected` would merge those and
        add up their codes. It keeps bipartite edges, and puts their reverses in a new store.
        """
        return self._key[1] == "related" or bool(super().is_bipartite())
