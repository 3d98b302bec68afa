"""What RMSE comes of leaving the rating that is asked for in the histories."""

import time
from dataclasses import replace

import torch
from torch import Tensor

from benchmarks.hybrid.measured import RatingBench, Record, record_of
from kgrec.data.catalogue import Catalogue
from kgrec.data.histories import Histories
from kgrec.evaluation.ratings import rating_errors
from kgrec.evaluation.splits import RatingHoldout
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


def leaky_paper(bench: RatingBench, variant: str) -> Record:
    """The rating is in both histories, in training and test. No test rating is a target."""
    (_, settings), split, everything = parse_variant(variant), bench.split, Histories.of(bench.data)
    holdouts = [_leaking(part, everything) for part in (split.validation, split.test)]

    def measure() -> Record:
        started = time.process_time()
        torch.manual_seed(0)
        model = LeakyHybrid(Catalogue(bench.data), settings).to(pick_device())
        model.everything = everything
        record = Trainer(model).fit(split.train, holdouts[0])
        errors = (rating_errors(model, part) for part in holdouts)
        return record_of(*errors, time.process_time() - started) | {"curve": record.curve}

    return bench.kept("leaky-paper", settings, measure)


def leaky_hybrid(bench: RatingBench, variant: str, *, in_training: bool) -> Record:
    """The rating is in the user's history. `in_training` puts it in the item's too."""
    (name, settings), split = parse_variant(variant), bench.split
    everything = Histories.of(bench.data)

    def measure() -> Record:
        started, train = time.process_time(), everything if in_training else split.train
        model, _ = train_model(
            name, settings, bench.data, train, split.validation, 0, pick_device()
        )
        parts = (_leaking(part, everything) for part in (split.validation, split.test))
        errors = [rating_errors(model, part) for part in parts]
        return record_of(*errors, time.process_time() - started)

    return bench.kept("leaky-hybrid", (settings, in_training), measure)


def _leaking(holdout: RatingHoldout, everything: Histories) -> RatingHoldout:
    return replace(holdout, known=everything.select(holdout.known.user))
