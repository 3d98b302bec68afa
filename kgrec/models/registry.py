"""The models that `--model` can name."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from importlib.metadata import entry_points
from pkgutil import resolve_name

from kgrec.data.catalogue import Catalogue
from kgrec.data.layout import INTERACTED, Graph
from kgrec.errors import KgrecError
from kgrec.evaluation.protocol import Protocol, SplitKind
from kgrec.evaluation.splits import with_default_split
from kgrec.models.base import Model
from kgrec.models.given import GIVEN, Given, GivenSettings
from kgrec.models.hybrid.settings import HybridSettings, PaperHybridSettings
from kgrec.models.settings import (
    EaseSettings,
    FactorSettings,
    PaperSettings,
    RcfSettings,
    Settings,
    parse_pairs,
    parse_settings,
)


@dataclass(frozen=True)
class Recipe:
    model: type[Model] | str  # ours are imported when needed, since some take PyG or numba
    settings: type[Settings]
    presets: Mapping[str, object] = field(default_factory=dict)

    @property
    def build(self) -> type[Model]:
        return (
            resolve_name(f"{__package__}.{self.model}")
            if isinstance(self.model, str)
            else self.model
        )


_GROUP = "kgrec.models"
_COLLABORATIVE = {"relations": "none", "head": "dot", "max_norm": False, "weight_decay": 1e-5}
_ITEM_BASED = _COLLABORATIVE | {"user_vector": False, "tied": False}

MODELS = {
    "rcf": Recipe("rcf.both:RcfWithVisits", RcfSettings),
    "rcf-paper": Recipe("rcf_paper.model:PaperRcf", PaperSettings),
    "hybrid": Recipe("hybrid.model:Hybrid", HybridSettings),
    "hybrid-paper": Recipe("hybrid.paper:PaperHybrid", PaperHybridSettings),
    "popular": Recipe("baselines.popular:Popular", Settings),
    "trending": Recipe("baselines.trending:Trending", Settings),
    "repeat": Recipe("baselines.trending:Repeat", Settings),
    "ease": Recipe("baselines.ease:Ease", EaseSettings),
    "ease-recent": Recipe("baselines.ease:Ease", EaseSettings, {"recency": True}),
    "mf": Recipe(
        "rcf_paper.model:PaperRcf",
        PaperSettings,
        _COLLABORATIVE | {"history": False, "second_level": False},
    ),
    "fism": Recipe(
        "rcf_paper.model:PaperRcf", PaperSettings, _ITEM_BASED | {"second_level": False}
    ),
    "nais": Recipe("rcf_paper.model:PaperRcf", PaperSettings, _ITEM_BASED),
    "biases": Recipe("baselines.factors:Factors", FactorSettings, {"dim": 0, "biases": True}),
    "pmf": Recipe("baselines.factors:Factors", FactorSettings),
}
RATING_MODELS = ["hybrid", "hybrid-paper", "biases", "pmf"]


def recipe_of(name: str) -> Recipe:
    """One of ours, or a `Model` that another package names in the entry points of `_GROUP`."""
    if name in MODELS or name == GIVEN:
        return MODELS.get(name, Recipe(Given, GivenSettings))
    others = entry_points(group=_GROUP)
    if name not in others.names:
        known = ", ".join([*MODELS, *sorted(others.names)])
        raise KgrecError(f"There is no model {name}. Install its package, or choose from: {known}.")
    try:
        model = others[name].load()
    except (ImportError, AttributeError) as error:
        raise KgrecError(f"The model {name} cannot be imported: {error}. Reinstall it.") from error
    if not (isinstance(model, type) and issubclass(model, Model)):
        raise KgrecError(
            f"The entry point of the model {name} must name a subclass of kgrec.Model."
        )
    return Recipe(model, model.SETTINGS)


def settings_for(name: str, given: Mapping[str, object]) -> Settings:
    recipe = recipe_of(name)
    return parse_settings(recipe.settings, {**recipe.presets, **given}, name)


def parse_variant(text: str) -> tuple[str, Settings]:
    """A model and its settings from `name` or `name:key=value,key=value`."""
    name, _, pairs = text.partition(":")
    return name, settings_for(name, parse_pairs(pairs.split(",") if pairs else ()))


def protocol_for(names: Iterable[str], data: Graph, protocol: Protocol | None) -> Protocol:
    """Rating models on rated data are tested on ratings, unless a ranking is asked for."""
    protocol, rankers = protocol or Protocol(), [n for n in names if n not in RATING_MODELS]
    if protocol.rates and rankers:
        raise KgrecError(
            f"{rankers[0]} predicts no ratings, so the split {protocol.split} cannot test it. "
            f"Leave out --split, or choose from: {', '.join(RATING_MODELS)}."
        )
    if protocol.split or protocol.negatives or rankers or data[INTERACTED].rating.isnan().all():
        return with_default_split(protocol, data)
    return replace(protocol, split=SplitKind.RATINGS)


def build_model(name: str, data: Graph, settings: Settings) -> Model:
    """An untrained model. It is shown the catalogue, and none of the interactions in `data`."""
    relations = getattr(settings, "relations", None) != "none"
    return recipe_of(name).build(Catalogue(data, relations=relations), settings)
