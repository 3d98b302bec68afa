"""The items' taste vectors, and a user's as a function of their history alone."""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor
from torch.nn import functional as F

from kgrec.data.fitted import Fitted
from kgrec.data.histories import Histories
from kgrec.models.hybrid.sampler import ITEM_GAMMA_SHAPE, USER_GAMMA_SHAPE, Side
from kgrec.models.shared.rating_blocks import RatingBlocks, affinity, squared_error, transposed

HEADS = 4
_BY_ITEM = ("vectors", "variance", "reliability")


class Chain:
    """A run of the sampler, which can go on from where one on less data ended."""

    def __init__(self, users: int, items: int, factors: int, device: torch.device) -> None:
        self._start = [0.1 * torch.randn(n, factors + 1, device=device) for n in (users, items)]
        self.tau = torch.tensor(2.0, device=device)

    def read(self, rated: Histories, of_user: Sequence[Tensor], of_item: Sequence[Tensor]) -> None:
        users, items = self._start
        self.users = Side(rated, len(items), of_user, users, USER_GAMMA_SHAPE)
        by_item = transposed(rated, len(items))
        self.items = Side(by_item, len(users), of_item, items, ITEM_GAMMA_SHAPE)
        self._start = [self.users.sample, self.items.sample]

    def sweep(self) -> None:
        self.tau = self.users.draw(self.items, self.items.draw(self.users, self.tau))

    def effects(self) -> Tensor:
        """The item vectors, scaled so that a distance is the change that it makes to ratings."""
        users = F.pad(self.users.sample[:, :-1], (0, 1), value=1)
        effects: Tensor = self.items.mean @ torch.linalg.qr(users, "r").R.T
        return effects


class Taste(Fitted):
    """The posterior over the items, as G heads. Each is the mean of one stretch of the chain.

    Vectors turn slowly as the chain runs, so a mean over all of it would blur them. Nothing is kept
    of any user.
    """

    vectors: Tensor  # [N, G, d + 1], each item's (v, b)
    variance: Tensor  # [N, G], the item's covariance is this times `shape`
    reliability: Tensor  # [N, G], τ β
    shape: Tensor  # [G, d + 1, d + 1]
    precision: Tensor  # [G, d + 1, d + 1], the users' Λ
    weights: Tensor  # [G, features, d + 1], the users' W

    def __init__(self) -> None:
        super().__init__()
        self.declare(*_BY_ITEM, "shape", "precision", "weights")

    def blank(self, items: int) -> None:
        """For data without ratings."""
        for name in _BY_ITEM:
            setattr(self, name, self.shape.new_zeros(items, 0))

    def fit(self, chain: Chain, sweeps: int, advance: Callable[[float], None]) -> None:
        heads = [_average(chain, max(1, sweeps // HEADS), advance) for _ in range(HEADS)]
        for name in heads[0]:
            setattr(self, name, torch.stack([head[name] for head in heads], int(name in _BY_ITEM)))

    def forward(self, rated: Histories, features: Tensor) -> tuple[Tensor, Tensor]:
        """[H, G, d + 1], each user's posterior mean, and [H], the precision of their noise."""
        blocks = RatingBlocks(rated, len(self.vectors))
        variances = F.embedding_bag(
            rated.item, self.variance * self.reliability, rated.ptr[:-1], mode="sum"
        )
        prior_terms = features @ self.weights @ self.precision
        users, noise_precision = torch.zeros_like(prior_terms), torch.ones_like(prior_terms[..., 0])
        for head, precision in enumerate(self.precision):
            # An item's bias enters the last column with a minus, and the one before is a constant.
            spread = torch.eye(len(precision) + 1, device=precision.device)
            spread = torch.cat([spread[:-2], -spread[-1:]])
            spread = spread.T @ self.shape[head] @ spread
            for rows, moments in blocks.moments(self.vectors[:, head], self.reliability[:, head]):
                moments += variances[rows, head, None, None] * spread
                found = _posterior(moments, rated.lengths[rows], precision, prior_terms[head, rows])
                users[head, rows], noise_precision[head, rows] = found
        return users.transpose(0, 1), noise_precision.mean(0)

    def expected(self, users: Tensor, row: Tensor, item: Tensor) -> Tensor:
        return affinity(users[row], self.vectors[item]).mean(1)


def _posterior(
    moments: Tensor, counts: Tensor, precision: Tensor, prior_term: Tensor
) -> tuple[Tensor, Tensor]:
    """Solve with α = 1, estimate α from the errors that this leaves, and solve again."""
    gram, target = moments[:, :-1, :-1], moments[:, :-1, -1]
    covariance = torch.linalg.inv(gram + precision)
    first = (covariance @ (target + prior_term)[..., None])[..., 0]
    errors = squared_error(moments, first) + (covariance * gram).sum((1, 2))
    alpha = ((USER_GAMMA_SHAPE + counts / 2) / (USER_GAMMA_SHAPE + errors / 2))[:, None]
    mean = torch.linalg.solve(alpha[..., None] * gram + precision, alpha * target + prior_term)
    return mean, alpha[:, 0]


def _average(chain: Chain, sweeps: int, advance: Callable[[float], None]) -> dict[str, Tensor]:
    users, items = chain.users, chain.items
    counts, head = items.blocks.lengths[:, None], dict[str, Tensor]()
    for _ in range(sweeps):
        chain.sweep()
        advance(1)
        for name, value in {
            "vectors": items.mean,
            "sample": items.sample,
            "variance": items.sample.square().sum(1),
            "shape": items.sample.T @ (counts * items.sample),
            "reliability": chain.tau * items.reliability,
            "precision": users.precision,
            "weights": users.weights,
        }.items():
            head[name] = head.get(name, 0) + value / sweeps
    centre = head.pop("sample")
    head["variance"] = (head["variance"] - centre.square().sum(1)).clamp(min=0)
    shape = head["shape"] - centre.T @ (counts * centre)
    head["shape"] = shape / shape.trace().clamp(min=1e-2)
    return head
