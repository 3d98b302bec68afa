"""What RMSE comes of leaving the rating that is asked for in the histories."""

from dataclasses import replace

import torch
from torch import Tensor

from benchmarks.bench import Bench
from kgrec.data.catalogue import Catalogue
from kgrec.data.histories import Histories
from kgrec.evaluation.holdout import RatingHoldout
from kgrec.evaluation.ratings import rating_errors
from kgrec.models.hybrid.paper import PaperHybrid
from kgrec.models.registry import parse_variant
from kgrec.models.shared.rating_blocks import transposed
from kgrec.training.devices import pick_device
from kgrec.training.trainer import Trainer, train_model


class LeakyHybrid(PaperHybrid):
    """The paper's model as it would be with its histories built once, from all the data."""

    everything: Histories

    def without(self, histories: Histories, left_out: Tensor) -> Histories:
        return histories

    def complete(self) -> None:
        training = self.audiences
        self.audiences = transposed(self.everything.to(self.device), self.catalogue.items)
        super().complete()
        self.audiences = training


def leaky_paper(bench: Bench, variant: str) -> Tensor:
    """The rating is in both histories, in training and test. No test rating is a target."""
    torch.manual_seed(0)
    model = LeakyHybrid(Catalogue(bench.data), parse_variant(variant)[1]).to(pick_device())
    model.everything = Histories.of(bench.data)
    Trainer(model).fit(bench.split.train, _leaking(bench, bench.split.validation))
    return rating_errors(model, _leaking(bench, bench.split.test))


def leaky_hybrid(bench: Bench, variant: str, *, in_training: bool) -> Tensor:
    """The rating is in the user's history. `in_training` puts it in the item's too."""
    train = Histories.of(bench.data) if in_training else bench.split.train
    parts = bench.data, train, bench.split.validation
    model, _ = train_model(*parse_variant(variant), *parts, 0, pick_device())
    return rating_errors(model, _leaking(bench, bench.split.test))


def _leaking(bench: Bench, holdout: RatingHoldout) -> RatingHoldout:
    return replace(holdout, known=Histories.of(bench.data).select(holdout.known.user))
