"""The errors of predicted ratings, and their uncertainty."""

from typing import Protocol

import numpy as np
import torch
from torch import Tensor

from kgrec.data.histories import Histories
from kgrec.errors import KgrecError
from kgrec.evaluation.holdout import RatingHoldout
from kgrec.evaluation.metrics import RESAMPLES

_BLOCK_USERS = 256
_MAX_CLUSTERS = 2000


class Predictor(Protocol):
    def predict(self, histories: Histories, row: Tensor, item: Tensor) -> Tensor: ...


def rating_errors(model: Predictor, holdout: RatingHoldout) -> Tensor:
    """Prediction less rating, for each entry of `holdout.asked`."""
    blocks = map(holdout.select, torch.arange(len(holdout)).split(_BLOCK_USERS))
    predicted = [model.predict(block.known, block.asked.row, block.asked.item) for block in blocks]
    errors = torch.cat(predicted).double() - holdout.asked.rating
    if errors.isnan().any():
        raise KgrecError("The model gives ratings that are not numbers. Lower --set lr=….")
    return errors


def error_metrics(errors: Tensor) -> dict[str, float]:
    return {"rmse": errors.square().mean().sqrt().item(), "mae": errors.abs().mean().item()}


def resampled_metrics(errors: Tensor, user: Tensor) -> dict[str, np.ndarray]:
    """RMSE and MAE of `errors` [seeds, entries] in each bootstrap sample of the users.

    The samples depend on `user` alone, so two models' results are paired. Many users are dealt
    into fewer groups first, which leaves the variance of a mean as it is.
    """
    terms = torch.stack([errors.square().mean(0), errors.abs().mean(0), torch.ones(len(user))], 1)
    cluster = user % _MAX_CLUSTERS
    sums = (
        terms.new_zeros(int(cluster.max()) + 1, *terms.shape[1:])
        .index_add_(0, cluster, terms)
        .numpy()
    )
    even = np.full(len(sums), 1 / len(sums))
    drawn = np.random.default_rng(0).multinomial(len(sums), even, RESAMPLES)
    squared, absolute, count = (drawn @ sums).T
    return {"rmse": np.sqrt(squared / count), "mae": absolute / count}
