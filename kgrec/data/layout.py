"""The stores of an export, for code that only reads them. Importing PyG takes a second."""

from collections import defaultdict
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any, TypeAlias

if TYPE_CHECKING:
    from torch_geometric.data import HeteroData

INTERACTED = ("user", "interacted", "item")
REPEATED = ("user", "repeated", "item")  # only where a pair has several events
HAS = ("item", "has", "value")
RELATED = ("item", "related", "item")
GLOBAL = "_global_store"  # HeteroData.to_dict's name for the attributes of the whole graph

Store: TypeAlias = str | tuple[str, ...]


class Stores(SimpleNamespace):
    """Attributes and stores, as a `HeteroData` has them. A saved run's catalogue opens as this."""

    def __init__(self) -> None:
        super().__init__(_stores=defaultdict(SimpleNamespace))

    def __getitem__(self, store: Store) -> Any:
        return self if store == GLOBAL else self._stores[store]

    def to_dict(self) -> dict[Store, dict[str, Any]]:
        whole = {name: value for name, value in vars(self).items() if name != "_stores"}
        return {GLOBAL: whole} | {key: dict(vars(store)) for key, store in self._stores.items()}


Graph: TypeAlias = "HeteroData | Stores"
