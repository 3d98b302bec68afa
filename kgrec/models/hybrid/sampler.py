"""A Gibbs sampler for user and item vectors whose prior means are regressed on features.

    r(u, i)  ~  N(x_u · v_i + a_u + b_i,  1 / (τ α_u β_i))
    (x_u, a_u) ~ N(Σ_k features_k(u) W_k,  Λ⁻¹), and the same for (v_i, b_i)

Each W_k has a covariance of its own, so the data decides how much a group of features counts. This
is Bayesian PMF (Salakhutdinov and Mnih, 2008) with side information and a noise level for each
user and item. The priors below suit ratings in standard deviations.
"""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.distributions import Gamma

from kgrec.data.histories import Histories
from kgrec.models.shared.rating_blocks import RatingBlocks, squared_error

USER_GAMMA_SHAPE, ITEM_GAMMA_SHAPE = 6.0, 20.0  # the shapes of the Gamma priors on α and β
_OWN_VARIANCE, _OWN_WEIGHT = 0.1, 60  # around the prior mean: a guess, and the rows it counts for
_GROUP_VARIANCE, _GROUP_WEIGHT = 0.007, 50  # of what one group of features adds


class Side:
    """The users, or the items."""

    def __init__(
        self,
        rated: Histories,
        others: int,
        features: Sequence[Tensor],
        vectors: Tensor,
        gamma_shape: float,
    ) -> None:
        self.blocks, self.gamma_shape = RatingBlocks(rated, others), gamma_shape
        self.sample, self.mean = vectors.clone(), vectors.clone()  # `mean` is given the rest
        self.reliability = torch.ones_like(vectors[:, 0])  # α or β
        self.precision = torch.eye(vectors.shape[1], device=vectors.device)  # Λ
        # Those without ratings would only slow the chain down.
        self._warm = (rated.lengths > 0).nonzero()[:, 0]
        self._groups = [_Group(group[self._warm], vectors.shape[1]) for group in features]
        self._prior = torch.zeros_like(vectors)

    @property
    def weights(self) -> Tensor:
        """[features, d + 1]: all W_k."""
        return torch.cat([group.axes @ group.weights for group in self._groups])

    def draw(self, other: "Side", tau: Tensor) -> Tensor:
        """Draw this side given the other. Returns a new τ."""
        self._draw_prior()
        prior_term, errors = self._prior @ self.precision, torch.zeros_like(self.reliability)
        for rows, moments in self.blocks.moments(other.sample, other.reliability):
            evidence = moments * (tau * self.reliability[rows])[:, None, None]
            root = torch.linalg.cholesky_ex(evidence[:, :-1, :-1] + self.precision).L
            target = evidence[:, :-1, -1:] + prior_term[rows, :, None]
            half = torch.linalg.solve_triangular(root, target, upper=False)
            both = torch.cat([half, half + torch.randn_like(half)], 2)
            both = torch.linalg.solve_triangular(root.mT, both, upper=True)
            self.mean[rows], self.sample[rows] = both.unbind(2)
            errors[rows] = squared_error(moments, self.sample[rows])
        counts, shape = self.blocks.lengths, self.gamma_shape
        self.reliability = _gamma(shape + counts / 2, shape + tau * errors / 2)
        return _gamma(1 + counts.sum() / 2, 1 + self.reliability @ errors / 2)

    def _draw_prior(self) -> None:
        residual = (self.sample - self._prior)[self._warm]
        precision = _draw_precision(residual, _OWN_VARIANCE, _OWN_WEIGHT)
        root = torch.linalg.cholesky(precision)
        for group in self._groups:
            group.draw(residual, root)
        self._prior[self._warm] = self.sample[self._warm] - residual
        self.precision = precision.float()


class _Group:
    """Features that share a prior. Once they are orthogonal, W's rows are independent."""

    def __init__(self, features: Tensor, width: int) -> None:
        sizes, axes = torch.linalg.eigh(features.double().T @ features.double())
        real = sizes > 1e-6 * sizes.max()
        self.sizes, self.axes = sizes[real, None].float(), axes[:, real].float()
        self.features = features @ self.axes
        self.weights = features.new_zeros(len(self.sizes), width)
        self.variance = _GROUP_VARIANCE * len(features) / max(1e-6, float(self.sizes.sum()))

    def draw(self, residual: Tensor, root: Tensor) -> None:
        """Draw W, and update `residual` in place. `root` is the Cholesky factor of Λ."""
        # In the basis where Λ and W's precision are both diagonal, every number stands alone.
        inverse = torch.linalg.inv(root)
        precision = _draw_precision(self.weights, self.variance, _GROUP_WEIGHT)
        ridge, turn = torch.linalg.eigh(inverse @ precision @ inverse.T)
        target = (self.features.T @ residual + self.sizes * self.weights) @ (root @ turn).float()
        total = self.sizes + ridge.float()
        drawn = (target + total.sqrt() * torch.randn_like(target)) / total
        weights = drawn @ (turn.T @ inverse).float()
        residual.addmm_(self.features, self.weights - weights)
        self.weights = weights


def _draw_precision(rows: Tensor, variance: float, weight: int) -> Tensor:
    """The precision of centred rows, from its Wishart posterior, by Bartlett's decomposition."""
    count, width = rows.shape
    steps = torch.arange(width, device=rows.device, dtype=torch.float64)
    scatter = (rows.T @ rows).double() + torch.diag(torch.full_like(steps, variance * weight))
    chi = _gamma((count + weight + width + 1 - steps) / 2, torch.full_like(steps, 0.5)).sqrt()
    bartlett = torch.randn_like(scatter).tril(-1) + torch.diag(chi)
    root: Tensor = torch.linalg.solve_triangular(
        torch.linalg.cholesky(scatter).T, bartlett, upper=True
    )
    return root @ root.T


def _gamma(shape: Tensor, rate: Tensor) -> Tensor:
    return Gamma(shape, rate, validate_args=False).sample()
