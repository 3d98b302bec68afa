"""The terms of the next-visit score, for H histories with E entries, C candidates and T types.

Its few thousand weights are those of small networks on the features. No item has any of its own.
"""

from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from kgrec.data.catalogue import Catalogue
from kgrec.data.ragged import sums
from kgrec.models.rcf.next_visit import features as f
from kgrec.models.rcf.next_visit.audiences import KINDS, Audiences
from kgrec.models.rcf.next_visit.features import Features
from kgrec.models.settings import RcfSettings
from kgrec.models.shared.attention import look_up

AXIS_HEADS = 2 * KINDS
LATENT_HEADS = AXIS_HEADS + 1  # the last goes to the neighbours
_POOLS = 2  # heads that sum up what kind of items a user takes
_TASTES = 4  # ways in which users differ in the base, such as for new or for well-known items
_KNOTS = 8  # of the filter on the axes, which is piecewise linear in the log of their variance
_WIDTH = 24
_USER = f.USER + _POOLS * f.TAKEN


def _mlp(inputs: int, width: int, outputs: int) -> nn.Sequential:
    """Starts near zero, so that training starts from the simple model beside it."""
    last = nn.Linear(width, outputs)
    nn.init.zeros_(last.bias)
    last.weight.data *= 0.1
    return nn.Sequential(nn.Linear(inputs, width), nn.SiLU(), last)


@dataclass(frozen=True)
class Attention:
    """The histories' side of every term."""

    user: Tensor  # [H, _USER]
    taste: Tensor  # [H, _TASTES]
    alpha: Tensor  # [H, T], the first level
    gain: Tensor  # [H, LATENT_HEADS + T - 1], of each head. A type's is in proportion to its α.
    w: Tensor  # [E, LATENT_HEADS + T - 1], the second level


@dataclass(frozen=True)
class Gates:
    """The candidates' side, on each of D days."""

    features: Tensor  # [D, C, f.ITEM]
    base: Tensor  # [D, C]
    appeal: Tensor  # [D, C, _TASTES]
    latent: Tensor  # [D, C, LATENT_HEADS]
    values: Tensor  # [D, C]


@dataclass(frozen=True)
class Mass:
    """The attention on each value's items. A source is one link of one entry."""

    entry: Tensor
    link: Tensor
    w: Tensor
    slot: Tensor  # the source's link in its history, among the S of those
    key: Tensor  # [S], link · H + history
    total: Tensor  # [S]
    term: Tensor  # [S], before the candidate's share and gate


class Network(nn.Module):
    def __init__(self, types: int, settings: RcfSettings) -> None:
        super().__init__()
        self.settings, self.heads = settings, LATENT_HEADS + types - 1
        inputs, heads = f.ENTRY + f.TAKEN, self.heads + _POOLS
        self.entry = _mlp(inputs, _WIDTH, heads)
        # The heads start out between weighing all entries alike and weighing the latest most.
        start = torch.zeros(heads, inputs)
        start[:, f.POSITION] = -torch.tensor([0.0, 2.0] * KINDS + [1.0] * heads)[:heads]
        start[:, f.RATING] = 0.3
        self.entry_linear = nn.Parameter(start)
        self.rho = nn.Parameter(torch.zeros(self.heads))
        self.user = _mlp(_USER, _WIDTH, _TASTES + types + 1 + LATENT_HEADS + self.heads)
        self.item = _mlp(f.ITEM, _WIDTH, 1 + _TASTES + LATENT_HEADS + 1)
        self.item_linear = nn.Parameter(
            torch.zeros(f.ITEM).index_fill(0, torch.tensor([2, f.EVER]), 0.7)
        )
        self.head_weight = nn.Parameter(torch.full((LATENT_HEADS,), 0.3))
        self.knots = nn.Parameter(torch.linspace(-1, 0, _KNOTS).repeat(AXIS_HEADS, 1))
        self.saturation = nn.Parameter(torch.zeros(types))  # the latent type's is the neighbours'
        self.by_rarity = nn.Parameter(torch.zeros(2, types))
        self.again = _mlp(f.ENTRY + f.ITEM + _USER + LATENT_HEADS + 1, 2 * _WIDTH, 1)

    def attend(self, features: Features, counted: Tensor) -> Attention:
        """Only the `counted` entries get a weight."""
        row, H, types = features.histories.row, len(features.user), len(self.saturation)
        inputs = torch.cat([features.entry, features.taken], 1)
        logits = self.entry(inputs) + F.linear(inputs, self.entry_linear)
        w = (logits * self.settings.second_level).clamp(-30, 8).exp() * counted[:, None]
        total = w.new_zeros(H, w.shape[1]).index_add(0, row, w) + 1e-6
        pooled = (w[:, self.heads :, None] * features.taken[:, None]).flatten(1)
        pooled = w.new_zeros(H, pooled.shape[1]).index_add(0, row, pooled)
        pooled = pooled / total[:, self.heads :].repeat_interleave(f.TAKEN, 1)
        user = torch.cat([features.user, pooled], 1)

        sizes = [_TASTES, types, 1, LATENT_HEADS, self.heads]
        taste, a, trust, mix, scale = self.user(user).clamp(-8, 8).split(sizes, 1)
        alpha = (2 * a * self.settings.first_level).softmax(1)
        latent = alpha[:, :1] * 2 * self.head_weight * mix.exp()
        gain = torch.cat([latent, 0.6 * alpha[:, 1:]], 1) * (types * trust.exp())
        # The smoothed softmax, Eq. 5, with a ρ for each head.
        smoothing = total[:, : self.heads] ** -(2 * self.rho).sigmoid() * scale.exp()
        return Attention(
            user, 3 * taste + 0.3, alpha, gain, w[:, : self.heads] * look_up(smoothing, row)
        )

    def gates(self, item: Tensor) -> Gates:
        own, appeal, latent, values = self.item(item).split([1, _TASTES, LATENT_HEADS, 1], 2)
        base = own[..., 0] + 2 * item @ self.item_linear
        return Gates(item, base, appeal, 1 + 2 * latent, (2 * values[..., 0].tanh()).exp())

    def filters(self, audiences: Audiences) -> Tensor:
        """[AXIS_HEADS, rank]. EASE's σ² / (σ² + ridge) is one such filter."""
        variance = audiences.variance.repeat_interleave(AXIS_HEADS // KINDS, 0)
        place = (variance.log() + _KNOTS - 1).clamp(0, _KNOTS - 1.001)
        low, high = (self.knots.gather(1, place.long() + step) for step in (0, 1))
        return 10 * (3 * low.lerp(high, place.frac())).exp()

    def saturated(self, mass: Tensor) -> Tensor:
        """Each further neighbour in a history adds less."""
        return (10 * (2 * self.saturation[0]).exp() * mass).log1p()

    def value_mass(self, features: Features, attention: Attention, catalogue: Catalogue) -> Mass:
        histories, H = features.histories, len(features.user)
        entry, link = catalogue.links_from.of(histories.item)
        key, slot = (link * H + histories.row.take(entry)).unique(return_inverse=True)
        head = LATENT_HEADS - 1 + catalogue.link_type.take(link)
        w = look_up(attention.w.flatten(), entry * self.heads + head)
        total, kind, rarity = (
            sums(w, slot, len(key)),
            catalogue.link_type[key // H],
            catalogue.rarity[key // H],
        )
        steepness, power = look_up(self.by_rarity.T, kind).unbind(1)
        scale = 3 * (2 * look_up(self.saturation, kind) + 3 * steepness * (rarity - 0.5)).exp()
        gain = look_up(attention.gain.flatten(), key % H * self.heads + LATENT_HEADS - 1 + kind)
        term = gain * (scale * total).log1p() * rarity.clamp(min=0.01) ** (1 + power)
        return Mass(entry, link, w, slot, key, total, term)
