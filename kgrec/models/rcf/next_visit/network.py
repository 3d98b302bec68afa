"""The terms of the next-visit score, for H histories with E entries, C candidates and T types.

Its few thousand weights are those of small networks on the features. No item has any of its own.
"""

from dataclasses import dataclass
from typing import cast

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
_WIDTH, _AGREEMENT = 24, 8  # hidden units
# Fixed, since a log holds too few histories that are mostly of one value to learn it from.
_DEVOTION = 2.0
_USER = f.USER + _POOLS * f.TAKEN


def _mlp(inputs: int, width: int, outputs: int) -> nn.Sequential:
    """Starts near zero, so that training starts from the simple model beside it."""
    last = nn.Linear(width, outputs)
    nn.init.zeros_(last.bias)
    last.weight.data *= 0.1
    return nn.Sequential(nn.Linear(inputs, width), nn.SiLU(), last)


def _asinh(x: Tensor) -> Tensor:
    """torch's own takes one number at a time on a CPU, and is five times slower."""
    return (x.abs() + (x * x + 1).sqrt()).log().copysign(x)


@dataclass(frozen=True)
class Attention:
    """The histories' side of every term."""

    user: Tensor  # [H, _USER]
    taste: Tensor  # [H, _TASTES]
    alpha: Tensor  # [H, T], the first level
    gain: Tensor  # [H, LATENT_HEADS + T - 1], of each head. A type's is in proportion to its α.
    w: Tensor  # [E, LATENT_HEADS + T - 1], the second level
    hidden: Tensor  # [H, _AGREEMENT]


@dataclass(frozen=True)
class Gates:
    """The candidates' side, on each of D days."""

    features: Tensor  # [D, C, f.ITEM]
    base: Tensor  # [D, C]
    appeal: Tensor  # [D, C, _TASTES]
    # The candidates come last, so that sums over a few terms run along whole rows.
    on_terms: Tensor  # [D, LATENT_HEADS + 1, C], the last on the values
    hidden: Tensor  # [D, _AGREEMENT, C]


@dataclass(frozen=True)
class Mass:
    """The attention on each value's items, by the sources and the slots of `Tastes`."""

    w: Tensor  # [sources]
    total: Tensor  # [S]
    term: Tensor  # [S], before the candidate's share and gate
    odds: Tensor  # [S], that an item with the value is taken for it, and not by chance


class Network(nn.Module):
    def __init__(self, types: int, kinds: int, settings: RcfSettings) -> None:
        super().__init__()
        self.settings, self.heads = settings, LATENT_HEADS + types - 1
        of_entry = f.ENTRY + f.BY_KIND * kinds
        inputs, heads = of_entry + f.TAKEN, self.heads + _POOLS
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
        self.of_user, self.of_item = (nn.Linear(n, _AGREEMENT, False) for n in (_USER, f.ITEM))
        trust = _mlp(LATENT_HEADS + 2, _AGREEMENT, 1)
        self.of_terms, self.agreement = (cast(nn.Linear, trust[n]) for n in (0, 2))
        self.loyalty = nn.Parameter(torch.zeros(types))
        self.again = _mlp(of_entry + f.ITEM + _USER + LATENT_HEADS + 1, 2 * _WIDTH, 1)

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
        taste, a, level, mix, scale = self.user(user).clamp(-8, 8).split(sizes, 1)
        alpha = (2 * a * self.settings.first_level).softmax(1)
        latent = alpha[:, :1] * 2 * self.head_weight * mix.exp()
        gain = torch.cat([latent, 0.6 * alpha[:, 1:]], 1) * (types * level.exp())
        # The smoothed softmax, Eq. 5, with a ρ for each head.
        smoothing = total[:, : self.heads] ** -(2 * self.rho).sigmoid() * scale.exp()
        weights = w[:, : self.heads] * look_up(smoothing, row)
        return Attention(user, 3 * taste + 0.3, alpha, gain, weights, self.of_user(user))

    def gates(self, item: Tensor) -> Gates:
        own, appeal, latent, values = self.item(item).split([1, _TASTES, LATENT_HEADS, 1], 2)
        base = own[..., 0] + 2 * item @ self.item_linear
        on_terms = torch.cat([1 + 2 * latent.mT, (2 * values.mT.tanh()).exp()], 1).contiguous()
        return Gates(item, base, appeal.contiguous(), on_terms, self.of_item(item).mT.contiguous())

    def trust(self, terms: Tensor, total: Tensor, of_user: Tensor, of_item: Tensor) -> Tensor:
        """[H, C]: one factor on all `terms` [H, ·, C], by how they bear each other out."""
        inputs, H = _asinh(torch.cat([terms, total[:, None]], 1)), len(terms)
        hidden = (of_user + self.of_terms.bias)[:, :, None] + of_item
        hidden = F.silu(hidden.baddbmm_(self.of_terms.weight.expand(H, -1, -1), inputs))
        factor = self.agreement.weight.expand(H, -1, -1).bmm(hidden)[:, 0]
        return F.softplus(factor + (1 + self.agreement.bias), beta=4)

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
        tastes, H = features.tastes, len(features.user)
        head = LATENT_HEADS - 1 + catalogue.link_type.take(tastes.link)
        w = look_up(attention.w.flatten(), tastes.entry * self.heads + head)
        total, link, row = sums(w, tastes.slot, len(tastes.key)), tastes.key // H, tastes.key % H
        kind, rarity = catalogue.link_type[link], catalogue.rarity[link]
        steepness, power = look_up(self.by_rarity.T, kind).unbind(1)
        scale = 3 * (2 * look_up(self.saturation, kind) + 3 * steepness * (rarity - 0.5)).exp()
        gain = look_up(attention.gain.flatten(), row * self.heads + LATENT_HEADS - 1 + kind)
        term = gain * (scale * total).log1p() * rarity.clamp(min=0.01) ** (1 + power)
        loyalty = 0.1 * (3 * look_up(self.loyalty, kind)).exp() + _DEVOTION * tastes.excess**2
        return Mass(w, total, term, loyalty * tastes.excess / tastes.chance)
