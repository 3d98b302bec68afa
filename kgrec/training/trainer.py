"""One way to build and fit every model."""

import math
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import torch

from kgrec import processes
from kgrec.data.histories import Histories
from kgrec.data.layout import Graph
from kgrec.evaluation.holdout import Holdout
from kgrec.models.base import GradientModel, Model
from kgrec.models.registry import build_model
from kgrec.models.settings import GradientSettings, Settings
from kgrec.training.limits import within_memory
from kgrec.training.loop import Fit, Stop, TrainingLoop

VALIDATION_USERS = 5000  # enough to choose by; more would only cost time
_MOST_SCORES, _FEWEST_USERS = 10**8, 1000  # of one validation on a large catalogue


class Trainer:
    """Fits a model in place: first beside held-out rows, and then, if asked, on all rows."""

    def __init__(self, model: Model) -> None:
        self.model = model
        self._loop: TrainingLoop | None = None

    def fit(
        self,
        train: Histories,
        validation: Holdout,
        stop: Stop | None = None,
        checkpoint: Path | None = None,
    ) -> Fit:
        model = self.model
        users = min(VALIDATION_USERS, max(_FEWEST_USERS, _MOST_SCORES // model.catalogue.items))
        validation = validation.sample(users)
        train = train.to(model.device)
        started = time.perf_counter()
        model.prepare(train)
        setup = time.perf_counter() - started
        record = Fit(seconds=setup, setup=setup)
        if isinstance(model, GradientModel):
            self._loop = TrainingLoop(model, model.stop_by(validation), record, stop or Stop())
            record = self._loop.run(train, checkpoint)
        started = time.perf_counter()
        model.supplement(train)
        record.seconds += time.perf_counter() - started
        model.eval().calibrate(validation)
        return record

    def fit_all(self, rows: Histories) -> None:
        """Go on with every row. From here on the model cannot be measured, as it has seen all."""
        rows = rows.to(self.model.device)
        self.model.extend(rows)
        if self._loop:
            self._loop.go_on(rows)
        self.model.eval().finish()


@contextmanager
def seeded(seed: int, device: torch.device) -> Iterator[None]:
    with torch.random.fork_rng(devices=[device] if device.type == "cuda" else []):
        torch.manual_seed(seed)
        yield


def new_model(
    name: str,
    settings: Settings,
    data: Graph,
    train: Histories,
    validation: Holdout,
    device: torch.device,
) -> Model:
    settings = _shared(settings, device)
    if device.type == "cuda":
        settings = settings.for_gpu(len(train.item))
    sized = settings.for_next_visit if validation.histories.later else settings.for_size
    return build_model(name, data, sized(len(train.item))).to(device)


def train_model(
    name: str,
    settings: Settings,
    data: Graph,
    train: Histories,
    validation: Holdout,
    seed: int,
    device: torch.device,
    deadline: float = math.inf,
    *,
    until: float = math.inf,
    checkpoint: Path | None = None,
) -> tuple[Model, Fit]:
    """Build and fit a model to be measured. On a CPU, the same seed gives the same one.

    Training ends at `deadline` (by `time.monotonic`), or once validation NDCG@10 reaches `until`.
    """
    with within_memory(data, settings), seeded(seed, device):
        model = new_model(name, settings, data, train, validation, device)
        return model, Trainer(model).fit(train, validation, Stop(deadline, until), checkpoint)


def _shared(settings: Settings, device: torch.device) -> Settings:
    """A GPU takes its share of a step whole, and each process needs a part."""
    if not isinstance(settings, GradientSettings):
        return settings
    if device.type == "cpu" and processes.count() == 1:
        return settings
    return settings.with_defaults({"parts": processes.count()})
