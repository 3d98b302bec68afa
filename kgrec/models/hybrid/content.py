"""What is known of an item before anyone has had it: its text, its year and its values."""

import numpy as np
import torch
from scipy.sparse import csr_array
from scipy.sparse.linalg import LinearOperator, cg
from torch import Tensor, nn

from kgrec.data.catalogue import Catalogue
from kgrec.data.fitted import Fitted
from kgrec.data.matrices import main_axes, sparse
from kgrec.text.vectors import TextVectors

TEXT_AXES = 64
_VALUE_AXES = 64
_HUBS = 64  # the commonest links, such as genres, are features of their own
_HUB_SHARE = 1 / 100  # of the catalogue
_ERAS = (1900, 1930, 1945, 1960, 1970, 1980, 1985, 1990, 1993, *range(1995, 2041, 2))
_TEXT_WEIGHTS = (
    0.1,
    1.0,
    10.0,
)  # in the regression, against 1 for the year and for each type of value
_CLEAR_GAIN = 1.1  # a higher weight must beat the first by this much, or it is likely chance
_HALF_TRUST = 100  # interactions at which an item counts half in the regression
_STEPS = 100


def era_of(year: Tensor) -> Tensor:
    """[N, eras]: a year shared between the two nearest eras, so that close years are alike."""
    eras, year = year.new_tensor(_ERAS), year[:, None]
    passed = ((year - eras[:-1]) / eras.diff()).clamp(0, 1)
    steps = torch.cat([torch.ones_like(year), passed, torch.zeros_like(year)], 1)
    return -steps.diff().nan_to_num()


def is_hub(catalogue: Catalogue) -> Tensor:
    """[K]: the links that so many items have that they say little about a pair."""
    sizes = catalogue.targets.sizes
    largest = sizes.sort(descending=True).values[_HUBS : _HUBS + 1].sum()
    return sizes > max(_HUB_SHARE * catalogue.items, int(largest), 10)


class Content(Fitted):
    text: Tensor  # [N, TEXT_AXES]
    text_weight: Tensor

    def __init__(self, encoder: TextVectors | None) -> None:
        super().__init__()
        self.encoder = encoder
        self.declare("text")
        self.text_weight = nn.Buffer(torch.tensor(_TEXT_WEIGHTS[0]))

    def fit(self, texts: list[str]) -> None:
        blank = self.text.new_zeros(len(texts), TEXT_AXES)
        self.text = self.encoder.fit(texts) if self.encoder and any(texts) else blank

    def add(self, items: Tensor, texts: list[str]) -> None:
        if self.encoder and self.encoder.axes.numel():
            self.text[items] = self.encoder(texts)

    def groups(self, catalogue: Catalogue) -> list[Tensor]:
        """Dense features [N, ·], by kind."""
        hubs, rare = _links(catalogue)
        groups = self.text, era_of(catalogue.year), hubs, rare @ main_axes(rare, _VALUE_AXES)
        return [group for group in groups if group.any()]

    def weigh_text(self, catalogue: Catalogue, known: Tensor, counts: Tensor) -> None:
        """Choose how much the text counts in `regress`, by trying on a fifth of the items."""
        asked = (counts > 0).cumsum(0) % 5 == 0

        def error(weight: float) -> float:
            self.text_weight.fill_(weight)
            expected = self.regress(catalogue, known, counts * ~asked)
            margin = 1 if weight == _TEXT_WEIGHTS[0] else _CLEAR_GAIN
            return margin * float((counts * asked) @ (expected - known).square().sum(1))

        if self.text.any():
            self.text_weight.fill_(min(_TEXT_WEIGHTS, key=error))

    def regress(self, catalogue: Catalogue, known: Tensor, counts: Tensor) -> Tensor:
        """Each item's row of `known` [N, d] as its content suggests it.

        A ridge regression on the items with some of `counts`, solved for one weight an item, so
        that nothing the size of features × features is needed.
        """
        hubs, rare = _links(catalogue)
        trust = counts / (counts + _HALF_TRUST)
        dense = torch.cat([self.text * self.text_weight.sqrt(), era_of(catalogue.year), hubs], 1)
        dense, mean = dense - trust @ dense / trust.sum(), trust @ known / trust.sum()
        D, root = dense.cpu().numpy(), trust.sqrt()[:, None].cpu().numpy()
        R = csr_array((rare.values().cpu().numpy(), rare.indices().cpu().numpy()), rare.shape)

        def predicted(weights: np.ndarray) -> np.ndarray:
            weights = root * weights.reshape(known.shape)
            return np.asarray(D @ (D.T @ weights) + R @ (R.T @ weights))

        target = (root * (known - mean).cpu().numpy()).ravel()
        system = LinearOperator(
            (len(target),) * 2, lambda x: (root * predicted(x)).ravel() + x, dtype=target.dtype
        )
        weights, _ = cg(system, target, rtol=1e-2, maxiter=_STEPS)
        return mean + torch.from_numpy(predicted(weights)).to(mean)


def _links(catalogue: Catalogue) -> tuple[Tensor, Tensor]:
    """[N, hubs], and sparse [N, K] for the other links."""
    item, link, hub = catalogue.links_to.row, catalogue.links_to.column, is_hub(catalogue)
    share, common = catalogue.share, hub[link]
    hubs = share.new_zeros(catalogue.items, int(hub.sum()))
    hubs[item[common], (hub.cumsum(0) - 1)[link[common]]] = share[common]
    shape = catalogue.items, catalogue.links
    return hubs, sparse(item[~common], link[~common], share[~common], shape)
