"""How a model is tested."""

from dataclasses import dataclass
from enum import StrEnum

from kgrec.errors import KgrecError


class SplitKind(StrEnum):
    VISIT = "visit"  # each user's last visit, and the one before it for validation
    LAST = "last"  # each user's last interaction, and the one before it for validation
    RANDOM = "random"  # two of each user's interactions, at random
    GIVEN = "given"  # the rows that the source holds out
    TIME = "time"  # one moment for everyone
    COLD = "cold"  # whole items
    RATINGS = "ratings"  # ratings at random, 80/10/10
    COLD_RATINGS = "cold-ratings"  # the ratings of whole items


_NAMES = {
    SplitKind.VISIT: "the next visit",
    SplitKind.LAST: "leave-one-out by time",
    SplitKind.RANDOM: "random leave-one-out",
    SplitKind.GIVEN: "the given split",
    SplitKind.TIME: "one global time cut",
    SplitKind.COLD: "cold items",
    SplitKind.RATINGS: "ratings split 80/10/10 at random",
    SplitKind.COLD_RATINGS: "ratings of cold items",
    None: "leave-one-out",
}


@dataclass(frozen=True)
class Protocol:
    split: SplitKind | None = None  # None: RATINGS for a rating model, else by the data
    negatives: int | None = None  # None: rank all items
    seed: int = 0  # apart from the model's seed, so that every run meets the same split

    def __post_init__(self) -> None:
        if self.split not in (None, *SplitKind):
            raise KgrecError(
                f"There is no split {self.split}. Choose from: {', '.join(SplitKind)}."
            )
        if self.negatives is not None and self.negatives < 1:
            raise KgrecError("Give at least one negative, or None to rank all items.")
        if self.negatives and self.rates:
            raise KgrecError(
                f"The split {self.split} tests ratings and ranks nothing. Leave out --negatives "
                "or --split."
            )

    @property
    def rates(self) -> bool:
        """Whether the question is a rating, and not a rank."""
        return self.split in (SplitKind.RATINGS, SplitKind.COLD_RATINGS)

    @property
    def headline(self) -> str:
        """The metric by which runs are compared."""
        return "rmse" if self.rates else "ndcg@10"

    @property
    def shown(self) -> tuple[str, str]:
        """The metrics for a short table."""
        return ("rmse", "mae") if self.rates else ("hr@10", "ndcg@10")

    @property
    def unit(self) -> str:
        """What a metric is a mean over."""
        return "ratings" if self.rates else "users"

    @property
    def baseline(self) -> str:
        """The simple model whose test figures every run records."""
        return "biases" if self.rates else "popular"

    def loss(self, metrics: dict[str, float]) -> float:
        """The headline metric, signed so that lower is better."""
        return metrics[self.headline] * (1 if self.rates else -1)

    def describe(self) -> str:
        split = _NAMES[self.split]
        if self.rates:
            return split
        if self.negatives:
            return f"{split}, sampled: {self.negatives} negatives"
        return f"{split}, all {'cold ' if self.split == SplitKind.COLD else ''}items ranked"
