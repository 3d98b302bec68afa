"""What `--set KEY=VALUE` can change. This module does not import torch."""

from collections.abc import Iterable, Mapping
from typing import Literal, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from kgrec.errors import KgrecError

FULL_EASE_RANK = 4096
_GPU_STEP = {"batch_size": 6144, "lr": 0.012}


class Settings(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    def for_size(self, interactions: int) -> Self:
        """These settings, with the defaults that depend on the amount of data filled in."""
        return self

    def for_next_visit(self, interactions: int) -> Self:
        """As `for_size`, where the next visit is what counts."""
        return self.for_size(interactions)

    def for_gpu(self, interactions: int) -> Self:
        """With the defaults that differ there. It comes before `for_size`."""
        return self

    def with_defaults(self, defaults: Mapping[str, object]) -> Self:
        unset = {key: value for key, value in defaults.items() if key not in self.model_fields_set}
        return self.model_copy(update=unset)


class EaseSettings(Settings):
    ridge: float | None = Field(None, gt=0, description="Unless set, chosen on validation.")
    recency: bool = Field(False, description="Decay older history items.")
    rank: int = Field(FULL_EASE_RANK, ge=1, description="Exact up to this many users or items.")


class FactorSettings(Settings):
    dim: int = Field(16, ge=0, le=256)
    biases: bool = Field(False, description="Add user and item biases.")
    ridge: float | None = Field(None, gt=0)  # None: chosen on validation


class GradientSettings(Settings):
    dim: int = Field(64, ge=2, le=1024, description="Vector size.")
    attention_dim: int = Field(32, ge=1, le=1024, description="Attention width.")
    dropout: float = Field(0.2, ge=0, lt=1, description="Dropout rate.")
    lr: float = Field(0.05, gt=0, description="Learning rate.")
    weight_decay: float = Field(0.0, ge=0, description="L2 penalty.")
    batch_size: int = Field(512, ge=1, description="Interactions in a step.")
    parts: int = Field(1, ge=1, le=1024, description="Of a step, for threads or processes.")
    epochs: int = Field(100, ge=1, description="At most.")
    validate_every: float = Field(1, ge=0.01, description="Epochs between validations.")
    patience: int = Field(3, ge=1, description="Validations without a gain.")
    averaging: float = Field(0.0, ge=0, description="Epochs of weight averaging.")

    @property
    def part_size(self) -> int:
        return max(1, self.batch_size // self.parts)


class RelationalSettings(GradientSettings):
    rho: float = Field(0.5, ge=0, le=1, description="Softmax smoothing (Eq. 5).")
    gamma: float = Field(0.01, ge=0, description="The relation task's weight (Eq. 14).")
    first_level: bool = Field(True, description="False: all types weigh the same.")
    second_level: bool = Field(True, description="False: all history items weigh the same.")


class PaperSettings(RelationalSettings):
    relations: Literal["both", "type", "value", "none"] = "both"  # Table 5
    head: Literal["mlp", "dot"] = Field("mlp", description="mlp or dot.")
    user_vector: bool = Field(True, description="Learn a vector for each user.")
    history: bool = Field(True, description="rcf-paper: read the history.")
    tied: bool = Field(True, description="One vector as history item and candidate.")
    max_norm: bool = Field(True, description="Keep vectors in the unit ball.")
    dropout: float = Field(0.5, ge=0, lt=1)
    validate_every: float = Field(4, ge=0.01)  # the curve is too noisy to stop by single epochs
    patience: int = Field(2, ge=1)


class RcfSettings(RelationalSettings):
    relations: Literal["both", "none"] = Field(
        "both", description="Or none. rcf-paper: or type, or value."
    )
    window: int = Field(48, ge=2, le=1024, description="History items that attention reads.")
    heads: int = Field(2, ge=1, le=16, description="Attention heads.")
    attention_dim: int = Field(16, ge=1, le=1024)
    negatives: int = Field(1000, ge=1, description="Sampled candidates in a step.")
    ignore_disliked: bool = Field(True, description="Disliked items lift nothing.")
    id_dropout: float = Field(0.15, ge=0, lt=1, description="Share of items known by values alone.")
    ease_rank: int | None = Field(
        None,
        ge=0,
        description="Of the EASE term: 512, or up to 4096 without an order. 0 for none.",
    )
    visit_steps: int = Field(1000, ge=0, description="At most, for the next visit; 0 for none.")
    audience_rank: int = Field(256, ge=1, le=4096, description="Of its co-occurrence terms.")
    lr: float = Field(0.005, gt=0)
    weight_decay: float = Field(0.1, ge=0)
    batch_size: int = Field(1536, ge=1)
    parts: int = Field(2, ge=1, le=1024)
    averaging: float = Field(1.0, ge=0)
    dropout: float = Field(0.35, ge=0, lt=1)

    def for_size(self, interactions: int) -> Self:
        """More data needs less regularization and fewer passes."""
        amount = max(1, interactions)
        scale = min(1.0, 100_000 / amount)
        # Larger steps, so that updating large tables does not outweigh the gradients.
        larger = max(1, round((amount / 500_000) ** 0.5))
        defaults = {
            "batch_size": self.batch_size * larger,
            "parts": self.parts * larger,
            "dropout": round(max(0.1, 0.35 * scale**0.75), 2),
            "id_dropout": round(max(0.05, 0.15 * scale**0.75), 2),
            "epochs": round(max(5, min(12, 6e6 / amount), min(100, 1.2e6 / amount))),
        }
        if amount < 50_000:  # or an epoch would have too few steps
            defaults |= {"batch_size": self.batch_size // 2, "lr": 0.8 * self.lr}
        return self.with_defaults(defaults)

    def for_next_visit(self, interactions: int) -> Self:
        """The epochs then serve only the next action, which gains little from the last ones."""
        epochs = round(0.55 * self.for_size(interactions).epochs)
        return self.with_defaults({"epochs": epochs}).for_size(interactions)

    def for_gpu(self, interactions: int) -> Self:
        """A step takes it hardly longer for being larger, and 64 in an epoch are enough."""
        if "batch_size" in self.model_fields_set or interactions < 64 * _GPU_STEP["batch_size"]:
            return self
        return self.with_defaults(_GPU_STEP)


def parse_pairs(pairs: Iterable[str]) -> dict[str, object]:
    parsed: dict[str, object] = {}
    for pair in pairs:
        key, equals, value = pair.partition("=")
        if not equals:
            raise KgrecError(f"A setting is written KEY=VALUE, as in dim=64, not {pair!r}.")
        parsed[key.strip()] = value.strip()
    return parsed


def parse_settings(kind: type[Settings], given: Mapping[str, object], model: str) -> Settings:
    try:
        return kind.model_validate(given)
    except ValidationError as error:
        problem = error.errors()[0]
        key = problem["loc"][0]
        if problem["type"] == "extra_forbidden":
            known = ", ".join(kind.model_fields) or "none"
            raise KgrecError(f"Model {model} has no setting {key}. It has: {known}.") from None
        raise KgrecError(f"Setting {key}={problem['input']}: {problem['msg']}.") from None
