"""The parts of RCF's attention that `rcf` and `rcf-paper` share. Equations are the paper's."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from kgrec.models.settings import RelationalSettings

# Adam moves every weight by about the learning rate. A small table that must move far is multiplied
# by this where it is used, which raises its learning rate as much.
LR_MULTIPLIER = 4
_SMALLEST_TOTAL = 1e-8


def embedding(*shape: int, std: float) -> nn.Parameter:
    return nn.Parameter(torch.randn(shape) * std)


def look_up(table: Tensor, row: Tensor) -> Tensor:
    """`table[row]`, whose own gradient is several times slower on a CPU."""
    return table.index_select(0, row.flatten()).view(*row.shape, *table.shape[1:])


class TypeAttention(nn.Module):
    """The first level, Eq. 2 and 3: α(u,t) = softmax_t h1ᵀ ReLU(W1 (p_u ⊗ x_t) + b1)."""

    def __init__(self, dim: int, attention_dim: int) -> None:
        super().__init__()
        self.W1 = nn.Linear(dim, attention_dim)
        self.h1 = nn.Linear(attention_dim, 1, bias=False)

    def forward(self, p: Tensor, x: Tensor) -> Tensor:
        """p [..., d] and x [T, d] give α [..., T]."""
        # W1 (p ⊗ x_t) is (W1 ⊗ x_t) p, which spares a copy of p for each type.
        W1, b1 = (self.W1.weight * x[:, None]).flatten(0, 1), self.W1.bias.repeat(len(x))
        hidden = F.linear(p, W1, b1).relu()
        a: Tensor = hidden.unflatten(-1, (len(x), -1)) * self.h1.weight
        return a.sum(-1).softmax(-1)


class UniformTypes(nn.Module):
    """The paper's Avg-1, in the place of `TypeAttention`."""

    def forward(self, p: Tensor, x: Tensor) -> Tensor:
        return p.new_full((*p.shape[:-1], len(x)), 1 / len(x))


def first_level(settings: RelationalSettings) -> nn.Module:
    if settings.first_level:
        return TypeAttention(settings.dim, settings.attention_dim)
    return UniformTypes()


def smoothing(total: Tensor, rho: float) -> Tensor:
    """The smoothed softmax's factor, Eq. 5: β = exp(b) · (Σ exp(b))^-ρ. An empty sum is safe."""
    total = total.clamp(min=_SMALLEST_TOTAL)
    return total.rsqrt() if rho == 0.5 else total**-rho  # rsqrt's gradient is far cheaper
