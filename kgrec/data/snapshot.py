"""An export as one safetensors file: tensors as tensors, and all else as JSON. Nothing is run."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Any

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save_file
from torch import Tensor

from kgrec.data.layout import GLOBAL, Graph, Stores
from kgrec.errors import KgrecError
from kgrec.files import check_format, replacing

if TYPE_CHECKING:
    from torch_geometric.data import HeteroData

FORMAT = 2  # 1 has no repeats, and reads as it is
_PLAIN = "plain"


def save_snapshot(data: Graph, path: Path | str) -> None:
    tensors: dict[str, Tensor] = {}
    plain: dict[str, Any] = {}
    for store, attributes in data.to_dict().items():
        prefix = ".".join(store) if isinstance(store, tuple) else store
        for name, value in attributes.items():
            if isinstance(value, Tensor):
                tensors[f"{prefix}/{name}"] = value.contiguous()
            else:
                plain[f"{prefix}/{name}"] = value
    # As bytes, because the ids and text of a large catalogue outgrow the file's header.
    tensors[_PLAIN] = torch.frombuffer(bytearray(json.dumps(plain).encode()), dtype=torch.uint8)
    with replacing(Path(path)) as draft:
        save_file(tensors, draft, metadata={"kgrec-snapshot": str(FORMAT)})


def load_snapshot(path: Path | str) -> "HeteroData":
    from kgrec.data.stores import Export

    data = Export()  # its `from_dict` would make PyG's plain stores
    for store, attributes in read_stores(path).to_dict().items():
        for name, value in attributes.items():
            (data if store == GLOBAL else data[store])[name] = value
    return data


def read_stores(path: Path | str) -> Stores:
    if not Path(path).is_file():
        raise KgrecError(f"There is no snapshot at {path}. Make one with `kgrec export --out`.")
    try:
        with safe_open(path, "pt") as file:
            check_format(f"Snapshot {path}", int((file.metadata() or {})["kgrec-snapshot"]), FORMAT)
            attributes = {key: file.get_tensor(key) for key in file.offset_keys()}
        attributes |= json.loads(attributes.pop(_PLAIN).numpy().tobytes())
    except (SafetensorError, KeyError, ValueError) as error:
        raise KgrecError(
            f"{path} is cut short or is not a kgrec snapshot. Make one with `kgrec export --out`."
        ) from error
    data = Stores()
    for key, value in attributes.items():
        store, name = key.split("/")
        owner = tuple(store.split(".")) if "." in store else store
        setattr(data[owner], name, value)
    return data
