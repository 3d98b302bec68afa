"""Gradient descent, with weight averaging, early stopping and checkpoints."""

import copy
import math
import time
from collections.abc import Iterator
from dataclasses import asdict, dataclass, field, replace
from itertools import islice
from pathlib import Path

import torch
from torch import Tensor, nn

from kgrec import processes
from kgrec.data.histories import Histories
from kgrec.errors import KgrecError
from kgrec.evaluation.holdout import Holdout
from kgrec.evaluation.metrics import HEADLINE, full_ndcg, mean_metrics
from kgrec.evaluation.ranking import target_ranks
from kgrec.evaluation.validation import measure
from kgrec.models.base import GradientModel
from kgrec.models.rating import RatingModel
from kgrec.terminal import notify, progress
from kgrec.training.checkpoint import Checkpoint
from kgrec.training.gradients import Gradients, SharedGradients
from kgrec.training.replay import ReplayedGradients

_ROUNDING = 1e-6
_FINAL_SHARE = 0.2  # of the steps taken beside held-out rows, for the fit on all rows


@dataclass
class Fit:
    curve: list[dict[str, float]] = field(default_factory=list)  # one row for each validation
    epochs: int = 0  # begun
    seconds: float = 0.0  # without validation
    setup: float = 0.0  # the part of those before the first step
    steps: int = 0
    best: float = -math.inf  # validation score
    misses: int = 0  # validations since the best


@dataclass(frozen=True)
class Stop:
    """What ends training, besides the settings' `epochs` and `patience`."""

    deadline: float = math.inf  # by `time.monotonic`
    until: float = math.inf  # a validation NDCG@10 that is good enough


class TrainingLoop:
    def __init__(self, model: GradientModel, validation: Holdout, record: Fit, stop: Stop) -> None:
        self.model, self.validation, self.record, self.stop = model, validation, record, stop
        self.settings, self.optimizer = model.settings, model.optimizer()
        # What is validated and kept: a running average of the weights, or the weights themselves.
        self.kept = model
        if self.settings.averaging:
            self.kept = copy.deepcopy(model, {id(buffer): buffer for buffer in model.buffers()})
            for module in self.kept.modules():
                if isinstance(module, nn.RNNBase):
                    module.flatten_parameters()  # cuDNN wants them in one block
        self.weights: list[Tensor] = list(model.parameters())
        self.averages: list[Tensor] = list(self.kept.parameters())
        self.best_weights = [weight.detach().clone() for weight in self.weights]
        self.gradients = _gradients_for(model)
        self._seed = int(torch.randint(1 << 31, ()))

    def run(self, train: Histories, path: Path | None) -> Fit:
        """Leave the best weights in the model. A checkpoint at `path` is resumed and kept up."""
        averages = self.averages if self.settings.averaging else []
        tensors = [*self.weights, *averages, *self.best_weights]
        checkpoint = Checkpoint(path, tensors, self.optimizer) if path else None
        if checkpoint and (state := checkpoint.restore()):
            self.record = Fit(**state)
            _say(f"Resuming after epoch {self.record.epochs}")
        while True:
            self._begin_epoch()
            if not self._epoch(train):
                break
            if checkpoint:
                checkpoint.save(asdict(self.record))
        with torch.no_grad():
            torch._foreach_copy_(self.weights, self.best_weights)
        return self.record

    def go_on(self, rows: Histories) -> None:
        """After `run`: whole epochs from the best weights, with nothing left to validate on."""
        self.record = replace(self.record)  # the first stays as it was returned
        with torch.no_grad():
            torch._foreach_copy_(self.averages, self.best_weights)
        self.model.train()
        self.gradients.forget()
        epochs = max(1, int(_FINAL_SHARE * self.record.epochs))
        with self.gradients.on_all_cores(), progress("Fitting on all rows", epochs) as advance:
            for _ in range(epochs):
                self._begin_epoch()
                total = torch.zeros((), device=self.model.device)
                for loss, share in self._steps(rows):
                    total += loss
                    advance(share)
                    if self._is_late():
                        break
                self._check(total)
        self.model.zero_grad()
        with torch.no_grad():
            torch._foreach_copy_(self.weights, self.averages)

    def adapt(self, rows: Histories) -> None:
        """In the place of `run`, for weights that are trained: one epoch, at full dropout."""
        self.record = Fit(epochs=round(1 / _FINAL_SHARE))
        self.go_on(rows)

    def _begin_epoch(self) -> None:
        """Each has a seed, so that a resumed run goes on as an unbroken one would."""
        self.record.epochs += 1
        torch.default_generator.manual_seed(self._seed + self.record.epochs)
        if self.model.device.type == "cuda":
            torch.cuda.manual_seed(self._seed + self.record.epochs)

    def _check(self, loss: Tensor) -> None:
        if not loss.isfinite():
            raise KgrecError(
                f"The loss diverged in epoch {self.record.epochs}. "
                f"Lower --set lr={self.settings.lr}."
            )

    def _epoch(self, train: Histories) -> bool:
        """Whether to go on after it."""
        every, before = self.settings.validate_every, self.record.epochs - 1
        steps, done = self._steps(train), 0.0
        total = torch.zeros((), device=self.model.device)
        while done < 1:
            due = (math.floor((before + done) / every + _ROUNDING) + 1) * every - before
            started = time.perf_counter()
            self.model.train()
            with self.gradients.on_all_cores(), progress(f"Epoch {before + 1}", 1) as advance:
                advance(done)
                for loss, share in steps:
                    total, done = total + loss * share, done + share
                    advance(share)
                    if (due <= done and due < 1 - _ROUNDING) or self._is_late():
                        break
                else:
                    done = 1
            self._check(total)
            self.record.seconds += time.perf_counter() - started

            last = before + done >= self.settings.epochs or self._is_late()
            is_due = last or due <= done + _ROUNDING
            if is_due and (not self._validate(before + done, total.item() / done) or last):
                return False
        return True

    def _steps(self, train: Histories) -> Iterator[tuple[Tensor, float]]:
        """Each step's loss, and its share of the epoch."""
        parts, self.model.epochs_done = self.model.losses(train), self.record.epochs - 1
        while step := list(islice(parts, self.settings.parts)):
            losses, shares = zip(*step, strict=True)
            loss, share = self.gradients.compute(losses), sum(shares)
            self.optimizer.step()
            self.record.steps += 1
            self.model.epochs_done += share
            with torch.no_grad():
                self.model.constrain()
                if self.settings.averaging:
                    rate = max(share / self.settings.averaging, 4 / (self.record.steps + 3))
                    torch._foreach_lerp_(self.averages, self.weights, min(1.0, rate))
            yield loss, share

    def _validate(self, epoch: float, loss: float) -> bool:
        """Whether to go on."""
        with torch.no_grad():
            self.kept.eval().complete()
        record, (score, metric, value) = self.record, validate(self.kept, self.validation)
        row = {"epoch": round(epoch, 4), "seconds": record.seconds, "loss": loss}
        record.curve.append(row | {metric: value})
        figure = f"{metric.upper()} {value:.4f}"
        _say(f"Epoch {round(epoch, 2):g}: loss {loss:.4f}, validation {figure}")
        record.misses += 1
        reached = value >= self.stop.until
        if score > record.best or reached:
            record.best, record.misses = score, 0
            with torch.no_grad():
                torch._foreach_copy_(self.best_weights, self.averages)
        return record.misses < self.settings.patience and not reached

    def _is_late(self) -> bool:
        if self.stop.deadline == math.inf:
            return False
        return any(processes.gathered(time.monotonic() > self.stop.deadline))


def validate(model: GradientModel, holdout: Holdout) -> tuple[float, str, float]:
    """Of what the steps change: a score to stop by, higher being better, and a metric to show."""
    if holdout.protocol.rates and isinstance(model, RatingModel) and model.steps_change_ratings:
        rmse = measure(model, holdout)["rmse"]
        return -rmse, "rmse", rmse
    rank = target_ranks(model, holdout)
    return full_ndcg(rank, holdout.row), HEADLINE, mean_metrics(rank, holdout.row)[HEADLINE]


def _gradients_for(model: GradientModel) -> Gradients:
    if processes.count() > 1:
        return SharedGradients(model)
    is_whole = model.device.type == "cuda" and model.settings.parts == 1
    return ReplayedGradients(model) if is_whole else Gradients(model)


def _say(message: str) -> None:
    if processes.is_first():
        notify(message)
