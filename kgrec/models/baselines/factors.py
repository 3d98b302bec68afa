"""The rating baselines `biases` and `pmf` (Mnih and Salakhutdinov, 2007), by alternating ridges.

Only the items' vectors are kept. A user's is solved from their history, so each rating in it adds
a term of its own to the score.
"""

from collections.abc import Iterator
from typing import ClassVar, Literal

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from kgrec.data.catalogue import Catalogue
from kgrec.data.histories import Histories
from kgrec.errors import KgrecError
from kgrec.evaluation.holdout import Holdout, RatingHoldout
from kgrec.evaluation.ratings import error_metrics, rating_errors
from kgrec.models.base import Decomposition
from kgrec.models.rating import RatingModel
from kgrec.models.settings import FactorSettings
from kgrec.models.shared.rating_blocks import RatingBlocks, affinity, transposed
from kgrec.models.shared.search import hill_climb

RIDGES = [1.5**n for n in range(11)]
_ROUNDS = 10
_NEVER = 1e12  # a ridge that holds the biases at zero


class Factors(RatingModel):
    settings: FactorSettings
    ROWS: ClassVar[dict[str, Literal["item", "vector"]]] = {"vectors": "item"}
    vectors: Tensor  # [N, d + 1], with the bias last
    ridge: Tensor  # [d + 1]

    def __init__(self, catalogue: Catalogue, settings: FactorSettings) -> None:
        super().__init__(catalogue, settings)
        self.vectors = nn.Buffer(torch.zeros(catalogue.items, settings.dim + 1))
        self.ridge = nn.Buffer(torch.ones(settings.dim + 1))

    def prepare(self, train: Histories) -> None:
        super().prepare(train)
        if not self.rates:
            raise KgrecError(
                "This model learns from ratings, and the data has none. Use --model rcf."
            )
        self._read(train)
        self._start = 0.1 * torch.randn_like(self.vectors)

    def extend(self, rows: Histories) -> None:
        super().extend(rows)
        self._read(rows)
        self._fit(float(self.ridge[0]))

    def finish(self) -> None:
        del self._sides, self._start

    def calibrate(self, validation: Holdout) -> None:
        ridge = self.settings.ridge
        if ridge is None and isinstance(validation, RatingHoldout):

            def quality(ridge: float) -> float:
                self._fit(ridge)
                return -error_metrics(rating_errors(self, validation))["rmse"]

            (ridge,) = hill_climb(quality, [RIDGES])
        self._fit(ridge or RIDGES[len(RIDGES) // 2])

    def rate(self, histories: Histories, row: Tensor, item: Tensor) -> Tensor:
        return affinity(self._users(histories)[row], self.vectors[item])

    def item_vectors(self) -> Tensor | None:
        return self.vectors[:, :-1] if self.settings.dim else None

    def score(self, histories: Histories) -> Tensor:
        """The predicted ratings, not cut off at the ends of the scale."""
        _, _, mean, spread = self.scale.numbers.unbind()
        users = self._users(self.scale.filled(histories))
        return mean + spread * (users @ self._design.T + self.vectors[:, -1])

    def decompose(self, histories: Histories, row: Tensor, item: Tensor) -> Decomposition:
        _, _, mean, spread = self.scale.numbers.unbind()
        histories = self.scale.filled(histories)
        design, paths = self._design, self.catalogue.paths(histories, row, item)
        blocks = RatingBlocks(self.scale.rated(histories), len(design))
        grams = torch.cat([self._gram(moments) for moments in self._moments(blocks, self.vectors)])
        asked = torch.linalg.solve(grams[row], design[item])
        source, share = histories.item[paths.entry], paths.even_share
        weight = share * (asked[paths.query] * design[source]).sum(1)
        rating = self.scale.standardize(histories.rating[paths.entry])
        terms = spread * weight * (rating - self.vectors[source, -1]).nan_to_num()
        base = mean + spread * self.vectors[item, -1]
        return Decomposition(base, paths, weight.abs(), terms, terms, share)

    @property
    def _design(self) -> Tensor:
        return F.pad(self.vectors[:, :-1], (0, 1), value=1)

    def _read(self, rows: Histories) -> None:
        rated, items = self.scale.rated(rows), self.catalogue.items
        self._sides = RatingBlocks(rated, items), RatingBlocks(transposed(rated, items), len(rated))

    def _fit(self, ridge: float) -> None:
        self.ridge.fill_(ridge)[-1] = ridge if self.settings.biases else _NEVER
        (by_user, by_item), self.vectors = self._sides, self._start
        for _ in range(_ROUNDS):
            self.vectors = self._solve(by_item, self._solve(by_user, self.vectors))

    def _users(self, histories: Histories) -> Tensor:
        return self._solve(
            RatingBlocks(self.scale.rated(histories), len(self.vectors)), self.vectors
        )

    def _solve(self, blocks: RatingBlocks, others: Tensor) -> Tensor:
        return torch.cat(
            [
                torch.linalg.solve(self._gram(moments), moments[:, :-1, -1])
                for moments in self._moments(blocks, others)
            ]
        )

    def _gram(self, moments: Tensor) -> Tensor:
        return moments[:, :-1, :-1] + self.ridge.diag()

    def _moments(self, blocks: RatingBlocks, others: Tensor) -> Iterator[Tensor]:
        return (moments for _, moments in blocks.moments(others, torch.ones_like(others[:, 0])))
