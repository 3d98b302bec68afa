"""A search for settings on validation data, within a time budget."""

import time
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import torch
from torch_geometric.data import HeteroData

from kgrec.data.histories import Histories
from kgrec.errors import KgrecError
from kgrec.evaluation.holdout import Holdout
from kgrec.evaluation.validation import measure
from kgrec.models.registry import settings_for
from kgrec.terminal import notify
from kgrec.training.trainer import train_model

_REGULARIZED = {"lr": [0.01, 0.02, 0.05, 0.1], "weight_decay": [0.0, 1e-6, 1e-5, 1e-4, 1e-3]}
_SPACES: dict[str, dict[str, list[Any]]] = {
    "rcf": {
        "dim": [32, 64, 96, 128],
        "dropout": [0.1, 0.15, 0.2, 0.3, 0.4, 0.5],
        "lr": [0.001, 0.002, 0.004, 0.008],
        "weight_decay": [0.03, 0.1, 0.3, 1.0],
        "window": [25, 50, 100],
        "id_dropout": [0.0, 0.1, 0.3],
    },
    "rcf-paper": {
        "lr": _REGULARIZED["lr"],
        "dropout": [0.0, 0.1, 0.2, 0.3, 0.5],
        "gamma": [0.0, 0.001, 0.01, 0.1],
        "rho": [0.3, 0.5, 0.7, 1.0],
    },
    "hybrid-paper": {
        "dim": [16, 32, 64],
        "dropout": [0.0, 0.1, 0.2, 0.4],
        "lr": [0.001, 0.003, 0.01],
        "weight_decay": [0.0, 0.03, 0.1, 0.3],
    },
    "pmf": {"dim": [4, 8, 16, 32, 64], "biases": [False, True]},
    "mf": _REGULARIZED | {"dim": [16, 32, 64, 128]},
    "fism": _REGULARIZED | {"rho": [0.3, 0.5, 0.7, 1.0]},
    "nais": _REGULARIZED | {"rho": [0.3, 0.5, 0.7, 1.0]},
}
# The ratings and the lists of `hybrid` hang on different settings.
_SPACES["hybrid"] = {key: _SPACES["rcf"][key] for key in ("dim", "dropout", "lr", "window")}
_VISIT_SPACES = _SPACES | {
    "rcf": {"visit_steps": [250, 500, 1000, 2000], "audience_rank": [64, 128, 256, 512]}
}
_RATING_SPACES = _SPACES | {"hybrid": {"factors": [8, 16, 32, 48], "audience": [64, 256, 512]}}


@dataclass(frozen=True)
class Trial:
    settings: dict[str, Any]  # those that were given or searched
    validation: dict[str, float]


def search(
    name: str,
    fixed: Mapping[str, object],
    data: HeteroData,
    train: Histories,
    validation: Holdout,
    *,
    budget: float,
    seed: int,
    device: torch.device,
) -> list[Trial]:
    """The trials, best first. The first to run has the default settings."""
    try:
        import optuna
    except ImportError:
        raise KgrecError("Tuning needs Optuna. Install kgrec with its extra `[tune]`.") from None
    protocol = validation.protocol
    spaces = _RATING_SPACES if protocol.rates else _SPACES
    spaces = _VISIT_SPACES if validation.histories.later else spaces
    space = {key: options for key, options in spaces.get(name, {}).items() if key not in fixed}
    if not space:
        raise KgrecError(f"Model {name} has nothing left to tune. Use `kgrec train`.")

    deadline = time.monotonic() + budget
    defaults = settings_for(name, fixed).for_size(len(train.item))
    space = {key: sorted({*options, getattr(defaults, key)}) for key, options in space.items()}
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    sampler = optuna.samplers.TPESampler(seed=seed, n_startup_trials=5)
    study = optuna.create_study(direction="minimize", sampler=sampler)
    study.enqueue_trial({key: getattr(defaults, key) for key in space})
    trials: list[Trial] = []

    def objective(trial: optuna.Trial) -> float:
        chosen = {key: trial.suggest_categorical(key, options) for key, options in space.items()}
        settings = settings_for(name, {**fixed, **chosen})
        model, _ = train_model(name, settings, data, train, validation, seed, device, deadline)
        trials.append(Trial({**fixed, **chosen}, measure(model, validation)))
        value = trials[-1].validation[protocol.headline]
        notify(f"Trial {len(trials)}: {protocol.headline.upper()} {value:.4f} with {chosen}")
        return protocol.loss(trials[-1].validation)

    study.optimize(objective, n_trials=1)
    study.optimize(objective, timeout=max(0, deadline - time.monotonic()), catch=KgrecError)
    return sorted(trials, key=lambda trial: protocol.loss(trial.validation))
