"""What an item without interactions is likely to be like, judging by the items that have some."""

import torch
from torch import Tensor

_RIDGE = 3.0
_STEPS = 40
_SOLVED = 1e-16


def predict_cold(features: Tensor, known: Tensor, warm: Tensor) -> Tensor:
    """Ridge regression from sparse `features` [N, F] to the rows of `known` [N, d] that are warm.

    Returns [N, d]. Solved by conjugate gradients, which need nothing the size of F × F.
    """
    mask, transposed = warm[:, None], features.T.coalesce()
    mean = known[warm].mean(0)
    residual = direction = transposed @ ((known - mean) * mask)
    weights = torch.zeros_like(residual)
    for _ in range(_STEPS):
        image = transposed @ (features @ direction * mask) + _RIDGE * direction
        before = residual.square().sum(0)
        # With few features it is solved within a few steps, and the next would divide 0 by 0.
        unsolved = before > _SOLVED
        step = torch.where(unsolved, before / (direction * image).sum(0), 0)
        weights, residual = weights + step * direction, residual - step * image
        direction = (
            residual + torch.where(unsolved, residual.square().sum(0) / before, 0) * direction
        )
    return features @ weights + mean
