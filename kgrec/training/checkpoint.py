"""The state of an unfinished training, in one safetensors file."""

import json
import time
from collections import defaultdict
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save_file
from torch import Tensor

from kgrec import processes
from kgrec.files import replacing
from kgrec.terminal import notify
from kgrec.training.store import writing

FORMAT = 1
_KEY = "kgrec-checkpoint"
_WORK_FOR_EACH_SAVE = 20  # times as long as saving takes


class Checkpoint:
    def __init__(self, path: Path, tensors: list[Tensor], optimizer: torch.optim.Optimizer) -> None:
        self.path, self.tensors, self.optimizer = path, tensors, optimizer
        self._due = 0.0

    def save(self, state: dict[str, Any]) -> None:
        """Skipped if the last one is so recent that saving would slow training down."""
        started = time.monotonic()
        if started < self._due or not processes.is_first():
            return
        tensors = {str(n): tensor.detach() for n, tensor in enumerate(self.tensors)}
        for n, moments in self.optimizer.state_dict()["state"].items():
            tensors |= {f"{n}/{name}": moment for name, moment in moments.items()}
        self.path.parent.mkdir(parents=True, exist_ok=True)
        with writing(), replacing(self.path) as draft:
            packed = {name: tensor.contiguous() for name, tensor in tensors.items()}
            save_file(packed, draft, {_KEY: str(FORMAT), "state": json.dumps(state)})
        self._due = started + _WORK_FOR_EACH_SAVE * (time.monotonic() - started)

    def restore(self) -> dict[str, Any] | None:
        """Fill the tensors and the optimizer, and return the state that was saved with them."""
        # Only the first process's machine has the file.
        found = processes.gathered(self._read() if processes.is_first() else None)[0]
        if found is None:
            return None
        state, saved = found
        with torch.no_grad():
            for n, tensor in enumerate(self.tensors):
                tensor.copy_(saved.pop(str(n)))
        moments: dict[int, dict[str, Tensor]] = defaultdict(dict)
        for key, moment in saved.items():
            weight, name = key.split("/")
            moments[int(weight)][name] = moment
        self.optimizer.load_state_dict(self.optimizer.state_dict() | {"state": moments})
        return state

    def _read(self) -> tuple[dict[str, Any], dict[str, Tensor]] | None:
        if not self.path.exists():
            return None
        try:
            with safe_open(self.path, "pt") as file:
                about = file.metadata() or {}
                saved = {key: file.get_tensor(key).clone() for key in file.offset_keys()}
            fits = all(saved[str(n)].shape == own.shape for n, own in enumerate(self.tensors))
            if fits and about[_KEY] == str(FORMAT):
                return json.loads(about["state"]), saved
        except (SafetensorError, KeyError):
            pass
        notify("The checkpoint is damaged or is from another kgrec, so training starts afresh.")
        return None
