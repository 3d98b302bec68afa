"""What `--set KEY=VALUE` can change in the rating models."""

from typing import Literal, Self

from pydantic import Field

from kgrec.models.settings import GradientSettings

NO_GLOVE = "none"
SWEEPS = 240


class PaperHybridSettings(GradientSettings):
    ratings: bool = Field(True, description="Histories show ratings (4.2.1).")
    pooling: Literal["attention", "mean", "max"] = Field(
        "attention", description="Or mean, or max."
    )
    item_history: bool = Field(True, description="Items have histories (4.2.3).")
    text: Literal["cnn", "minilm", "none"] = "cnn"  # 4.2.4
    word_dim: int = Field(300, ge=1, le=1024, description="Unless a GloVe file sets it.")
    glove: str = Field("download", description="A file, download or none.")
    ranking: float = Field(0.3, ge=0, description="Weight of the ranking loss.")
    history: int = Field(64, ge=1, description="hybrid-paper: items sampled in training.")
    dim: int = Field(32, ge=2, le=1024)
    dropout: float = Field(0.1, ge=0, lt=1)
    lr: float = Field(0.003, gt=0)
    batch_size: int = Field(256, ge=1)
    epochs: int = Field(30, ge=1)
    averaging: float = Field(0.5, ge=0)


class HybridSettings(GradientSettings):
    text: Literal["words", "minilm", "none"] = Field("words", description="Or minilm, or none.")
    glove: str = NO_GLOVE  # or a file, or download
    relations: Literal["both", "none"] = "both"  # none: no values and no given edges
    factors: int = Field(16, ge=1, le=128, description="Size of the taste vectors.")
    sweeps: int = Field(SWEEPS, ge=8, description="Passes of the Gibbs sampler.")
    audience: int = Field(256, ge=0, le=1024, description="Axes of who had what.")
    attention: bool = Field(True, description="False: no attention and no MLP.")
    window: int = Field(64, ge=1, le=1024)  # history items that a list is made from
    negatives: int = Field(1024, ge=1)
    lr: float = Field(0.005, gt=0)
    weight_decay: float = Field(0.1, ge=0)
    batch_size: int = Field(1024, ge=1)
    epochs: int = Field(12, ge=1)
    patience: int = Field(2, ge=1)
    averaging: float = Field(1.0, ge=0)

    def for_size(self, interactions: int) -> Self:
        """More data bears more factors, and needs fewer passes."""
        scale = min(1.0, 200_000 / max(1, interactions))
        defaults = {
            "factors": 16 if scale == 1 else 32,
            "sweeps": round(SWEEPS * max(1 / 6, scale**0.4)),
            "epochs": max(2, round(12 * scale**0.7)),
        }
        return self.with_defaults(defaults)
