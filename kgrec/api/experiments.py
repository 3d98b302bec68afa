"""Comparing models and tuning one. Nothing is saved or published."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from kgrec.errors import KgrecError
from kgrec.evaluation.comparison import Standing, standings_on
from kgrec.evaluation.protocol import Protocol
from kgrec.evaluation.splits import make_split
from kgrec.evaluation.validation import outcomes
from kgrec.exporting import Snapshot, training_data
from kgrec.models.registry import parse_variant, protocol_for, settings_for
from kgrec.terminal import notify
from kgrec.training.devices import pick_device
from kgrec.training.trainer import train_model
from kgrec.training.tuning import Trial, search

DEFAULT_MODELS = ("rcf", "trending", "ease-recent", "ease", "popular")
DEFAULT_RATING_MODELS = ("hybrid", "pmf", "biases")


@dataclass(frozen=True)
class Comparison:
    dataset: str
    protocol: Protocol
    users: int
    seeds: int
    models: list[Standing]


def compare(
    models: Sequence[str] | None = None,
    *,
    dataset: str | None = None,
    snapshot: Snapshot | None = None,
    seeds: int = 1,
    protocol: Protocol | None = None,
    device: str | None = None,
) -> Comparison:
    """Train models on one split. Each is a name, or a name and settings: `rcf:relations=none`."""
    if models is None:
        models = DEFAULT_RATING_MODELS if protocol and protocol.rates else DEFAULT_MODELS
    variants, on = {model: parse_variant(model) for model in models}, pick_device(device)
    if not variants or seeds < 1:
        raise KgrecError("Name at least one model, and at least one seed.")
    data = training_data(dataset, snapshot)
    split = make_split(data, protocol_for((name for name, _ in variants.values()), data, protocol))
    test, found = split.test, {}
    for label, (name, settings) in variants.items():
        notify(f"Training {label}")
        trained = (
            train_model(name, settings, data, split.train, split.validation, seed, on)[0]
            for seed in range(seeds)
        )
        found[label] = [outcomes(model, test) for model in trained]
    table = standings_on(test, found)
    return Comparison(data.dataset, test.protocol, len(test), seeds, table)


def tune(
    model: str = "rcf",
    *,
    budget: float = 600,
    settings: Mapping[str, object] | None = None,
    dataset: str | None = None,
    snapshot: Snapshot | None = None,
    seed: int = 0,
    protocol: Protocol | None = None,
    device: str | None = None,
) -> list[Trial]:
    """Search for `budget` seconds, holding `settings` fixed. Returns the trials, best first."""
    fixed, on = settings or {}, pick_device(device)
    settings_for(model, fixed)  # refuses a wrong one before the export
    data = training_data(dataset, snapshot)
    split = make_split(data, protocol_for([model], data, protocol))
    return search(
        model, fixed, data, split.train, split.validation, budget=budget, seed=seed, device=on
    )
