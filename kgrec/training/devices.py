"""Where a model computes."""

import torch

from kgrec.errors import KgrecError
from kgrec.terminal import notify


def pick_device(name: str | None = None) -> torch.device:
    """The device of this name or else a GPU that works, or the CPU."""
    if name not in (None, "auto"):
        return _ready(str(name))
    if torch.cuda.is_available():
        try:
            return _ready("cuda")
        except KgrecError as error:
            notify(f"Using the CPU, as PyTorch cannot compute on this GPU: {_cause(error)}")
    return torch.device("cpu")


def _ready(name: str) -> torch.device:
    if name.startswith("mps"):
        raise KgrecError("Device mps has no float64, which times need. Use --device cpu.")
    try:
        # A card that is too old for this build has memory to give, and fails only in a kernel.
        probe = torch.ones(1, device=name) + 1
        probe.item()
    except (RuntimeError, AssertionError, ImportError) as error:
        raise KgrecError(f"Device {name} is not available here. Use --device cpu.") from error
    if probe.is_cuda:
        # cuDNN's LSTM would keep ten bits of each number, too few for reasons to add up.
        torch.backends.cudnn.allow_tf32 = False
    return probe.device


def _cause(error: KgrecError) -> str:
    return str(error.__cause__).partition("\n")[0]
