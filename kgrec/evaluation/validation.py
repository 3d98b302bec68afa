"""Any model on any holdout: ranks for a ranking question, and errors for a rating question."""

from typing import cast

from torch import Tensor

from kgrec.evaluation.holdout import Holdout, RatingHoldout
from kgrec.evaluation.metrics import mean_metrics
from kgrec.evaluation.ranking import Scorer, target_ranks
from kgrec.evaluation.ratings import Predictor, error_metrics, rating_errors


def outcomes(model: Scorer, holdout: Holdout) -> Tensor:
    """Each held-out rating's error, or each user's rank."""
    if isinstance(holdout, RatingHoldout):
        return rating_errors(cast(Predictor, model), holdout)
    return target_ranks(model, holdout)


def metrics_of(outcome: Tensor, holdout: Holdout) -> dict[str, float]:
    return error_metrics(outcome) if holdout.protocol.rates else mean_metrics(outcome, holdout.row)


def measure(model: Scorer, holdout: Holdout) -> dict[str, float]:
    return metrics_of(outcomes(model, holdout), holdout)


def measure_lists(model: Scorer, holdout: Holdout) -> dict[str, float]:
    """By ranks, even where the holdout asks for ratings."""
    return mean_metrics(target_ranks(model, holdout), holdout.row)
