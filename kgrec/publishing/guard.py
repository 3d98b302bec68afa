"""Whether a new run may take the place of the published one.

The published run was fitted on all the rows that it had, the new run's validation rows among them,
so it is never scored again. Where its own record does not compare, its model and settings are
trained on the new run's split.
"""

import math
from typing import Any

import torch
from torch_geometric.data import HeteroData

from kgrec.errors import KgrecError
from kgrec.evaluation.metrics import HEADLINE
from kgrec.evaluation.splits import make_split
from kgrec.evaluation.validation import measure, measure_lists
from kgrec.graph.publish.runs import RunNode
from kgrec.models.registry import RATING_MODELS, recipe_of, settings_for
from kgrec.terminal import notify
from kgrec.training.store import RunInfo
from kgrec.training.trainer import train_model

# By how much two seeds of one model differ, as a share of the figure.
_NOISE = {HEADLINE: 0.05, "rmse": 0.005}
_CLEAR_LEAD = 1.25  # once the published settings are this far ahead, their training can stop


def decide(
    published: RunNode | None, new: RunInfo, data: HeteroData, device: torch.device
) -> tuple[bool, str]:
    """Whether to publish, and that in words."""
    done = f"Published {new.name}."
    if published is None or new.start:
        return True, done
    asked = new.model_dump(mode="json", include={"digest", "protocol"})
    is_alike = all(published.config.get(key) == value for key, value in asked.items())
    if is_alike and "validation" in published.metrics:
        metric, noise = new.protocol.headline, 0.0
        ours, theirs = new.metrics["validation"][metric], published.metrics["validation"][metric]
    elif _same_recipe(published, new):
        return True, done
    else:
        try:
            metric, ours, theirs = _on_one_split(published, new, data, device)
        except KgrecError as error:
            return True, (
                f"{done} It could not be compared with {published.name}, which `kgrec publish "
                f"{published.name}` puts back: {error}"
            )
        noise = _NOISE[metric]
    if (ours - theirs if metric == "rmse" else theirs - ours) <= noise * theirs:
        return True, done
    return False, (
        f"Not published: {new.name} validates worse than {published.name} ({metric.upper()} "
        f"{ours:.4f} against {theirs:.4f}). `kgrec publish {new.name}` publishes it all the same."
    )


def _same_recipe(published: RunNode, new: RunInfo) -> bool:
    return published.model == new.model and _settings_of(published) in (new.given, new.settings)


def _settings_of(run: RunNode) -> dict[str, Any]:
    """Those that were asked for or, where the record lacks them, all."""
    if (given := run.config.get("given")) is not None:
        return dict(given)
    known = recipe_of(run.model).settings.model_fields
    return {key: value for key, value in run.config.items() if key in known}


def _on_one_split(
    published: RunNode, new: RunInfo, data: HeteroData, device: torch.device
) -> tuple[str, float, float]:
    """The metric, the new run's figure and the other's. Unless both rate, their lists count."""
    name, settings = published.model, settings_for(published.model, _settings_of(published))
    rates = new.protocol.rates and name in RATING_MODELS
    metric = "rmse" if rates else HEADLINE
    ours = new.metrics["lists" if new.protocol.rates and not rates else "validation"][metric]
    notify(f"Training the settings of {published.name} on the same split, to compare")
    split, enough = make_split(data, new.protocol), math.inf if rates else _CLEAR_LEAD * ours
    validation = split.validation
    rival, _ = train_model(
        name, settings, data, split.train, validation, new.seed, device, until=enough or math.inf
    )
    theirs = measure(rival, validation) if rates else measure_lists(rival, validation)
    return metric, ours, theirs[metric]
