"""The simple models that a run is shown beside, on its own split."""

from typing import Any

import torch

from kgrec.data.layout import Graph
from kgrec.evaluation.holdout import Split
from kgrec.evaluation.summary import summarize_ranks
from kgrec.models.base import Model
from kgrec.models.registry import parse_variant
from kgrec.training.trainer import Trainer, new_model, seeded

_EASE_RANK = 1024  # a full EASE would take longer than the run itself on a large catalogue

Metrics = dict[str, dict[str, float]]


def fit_baseline(variant: str, data: Graph, split: Split, device: torch.device) -> Model:
    """Memory is not checked again, since a refusal now would lose the run itself."""
    with seeded(0, device):
        model = new_model(*parse_variant(variant), data, split.train, split.validation, device)
        Trainer(model).fit(split.train, split.validation)
    return model


def against_rivals(
    model: Model, data: Graph, split: Split, device: torch.device
) -> tuple[Metrics, dict[str, Any]]:
    """Metrics and details: of the rival that tests best, and of both with repeats counted."""
    test, ease = split.test, "ease-recent" if data.ordered else "ease"
    # A trend is fair only where each question has its time. Among new items, `repeat` is the trend,
    # unless there are kinds of event: then it lists first what was viewed and not taken.
    trend = "repeat" if test.histories.kind is not None else "trending"
    variants = {trend: "repeat"} if test.histories.later else {"popular": "popular"}
    variants[ease] = f"{ease}:rank={_EASE_RANK}"
    rivals = {name: fit_baseline(each, data, split, device) for name, each in variants.items()}
    found = {name: summarize_ranks(rival, test, split)[0] for name, rival in rivals.items()}
    best = max(found, key=lambda name: found[name][test.protocol.headline])
    metrics, details = {"rival": found[best]}, dict[str, Any](rival=best)
    if (whole := test.with_repeats) and model.for_later.scores_repeats:
        details["repeat_share"] = whole.is_repeat.double().mean().item()
        for part, holdout in {"with_repeats": whole, "repeats": whole.only("repeats")}.items():
            metrics[part], intervals, _ = summarize_ranks(model, holdout, split)
            details[part] = {"users": len(holdout), "intervals": intervals}
            metrics[f"rival_{part}"] = summarize_ranks(rivals[trend], holdout, split)[0]
    return metrics, details
