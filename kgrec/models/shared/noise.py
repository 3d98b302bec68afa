"""Training's random draws. They come from a generator, so threads and processes draw alike."""

from typing import NamedTuple

import torch
from torch import Tensor


class Noise(NamedTuple):
    generator: torch.Generator
    ramp: Tensor  # [1], the share of each dropout rate that applies

    def kept(self, shape: tuple[int, ...], rate: float) -> Tensor:
        """1 or 0."""
        return uniform(shape, self.generator).ge_(self.ramp * rate)

    def dropout(self, values: Tensor, rate: float) -> Tensor:
        return values * self.kept(values.shape, rate).div_(1 - self.ramp * rate)


def uniform(shape: tuple[int, ...], generator: torch.Generator) -> Tensor:
    return torch.rand(shape, generator=generator, device=generator.device)


def dropout(values: Tensor, rate: float, generator: torch.Generator | None) -> Tensor:
    """Nothing is dropped without a generator."""
    if generator is None or not rate:
        return values
    return values * uniform(values.shape, generator).ge_(rate).div_(1 - rate)
