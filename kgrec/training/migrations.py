"""Runs of an earlier format, as the present one has them. Their scores stay as they were."""

import re
from typing import Any

import torch
from torch import Tensor, nn

# Format 1's names for tensors.
_RENAMED = {
    r"^encoder\.(query|key|age_bias|time_bias)": r"encoder.attention.\1",
    r"^encoder\.(norm|lstm|gaps)": r"encoder.summary.\1",
    r"^opinion_": "rating_",
    r"\.fade$": ".decay",
    r"^taste\.doubt$": "taste.variance",
}
_ADDED = {"scale.unrated": torch.tensor(torch.nan)}


def migrated_settings(settings: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in settings.items() if key != "head_start"}


def migrated_weights(weights: dict[str, Tensor], model: nn.Module) -> dict[str, Tensor]:
    """Format 1 also held the unused weights of an attention that was switched off."""
    for pattern, name in _RENAMED.items():
        weights = {re.sub(pattern, name, key): tensor for key, tensor in weights.items()}
    return {key: (_ADDED | weights)[key] for key in model.state_dict()}
