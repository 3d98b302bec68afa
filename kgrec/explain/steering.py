"""More or less of a history item, a value or a type: their paths are scaled, so the sum holds."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import torch
from torch import Tensor

from kgrec.data.catalogue import ITSELF, NO_LINK
from kgrec.data.histories import Histories
from kgrec.data.ragged import sums
from kgrec.evaluation.ranking import top_items
from kgrec.models.base import Decomposition, Model

STEP = 4.0  # `more` multiplies by this, and `less` divides
_BLOCK_PATHS = 1 << 17
_SHORTLIST, _SHORTLIST_PATHS = 200, 1 << 16  # whichever gives more items


@dataclass(frozen=True)
class Steering:
    by_item: Tensor  # [N], the factor on the paths from each history item
    by_link: Tensor  # [K + 2], on those over each link. The last two are ITSELF's and NO_LINK's.

    @staticmethod
    def none(model: Model) -> "Steering":
        links = model.catalogue.links - min(ITSELF, NO_LINK)
        return Steering(torch.ones(model.catalogue.items), torch.ones(links))

    def times(self, factor: float, items: list[int], links: list[int]) -> "Steering":
        by_item, by_link = self.by_item.clone(), self.by_link.clone()
        by_item[items] *= factor
        by_link[links] *= factor
        return Steering(by_item, by_link)

    def scale(self, parts: Decomposition, histories: Histories) -> Decomposition:
        device, source = parts.base.device, histories.item.take(parts.paths.entry)
        factor = self.by_item.to(device)[source] * self.by_link.to(device)[parts.paths.link]
        scaled = {name: getattr(parts, name) * factor for name in ("contribution", "affinity")}
        return replace(parts, **scaled)


def steered_scores(
    model: Model,
    history: Histories,
    scores: Tensor,
    may: Tensor,
    k: int,
    steering: Steering,
    wanted: Tensor | None = None,
    pick: Callable[[Tensor, Tensor, int], Tensor] = top_items,
) -> Tensor:
    """[N] from the plain `scores` of one history. Those of the top k and of `wanted` are exact.

    Taking every item apart is slow, so it is done for the best ones, for the best that each `more`
    can lift, and for any others that then lead.
    """
    size = max(_SHORTLIST, 2 * k, _SHORTLIST_PATHS // (len(history.item) + 1))

    def best(by: Tensor, among: Tensor, count: int = size) -> Tensor:
        top = by.masked_fill(~among, -torch.inf).topk(min(count, len(by))).indices
        return top[among[top]]

    shortlist = [best(scores, may), *([] if wanted is None else [wanted])]
    shortlist += (best(by, may & among) for by, among in _lifted(model, history, scores, steering))
    items, steered, exact = torch.cat(shortlist).unique(), scores.clone(), torch.zeros_like(may)
    while len(items):
        steered[items] = _scored(model, history, items, steering)
        exact[items] = True
        leaders = pick(steered[None], may[None], k)[0]
        items = leaders[(leaders >= 0) & ~exact[leaders]]
        items = torch.cat([items, best(steered, may & ~exact)]).unique() if len(items) else items
    return steered


def _lifted(
    model: Model, history: Histories, scores: Tensor, steering: Steering
) -> list[tuple[Tensor, Tensor]]:
    """What `more` may lift: as an order of the items, and those that it applies to."""
    catalogue, found = model.catalogue, []
    if (raised := steering.by_item.to(history.item.device)[history.item] > 1).any():
        found.append((model(history.where(raised)).cpu()[0], scores.isfinite()))
    links = catalogue.links_from.of(history.item.to(model.device))[1].unique()
    links = links[steering.by_link.to(model.device)[links] > 1]
    if len(links):
        sharing = torch.bincount(catalogue.targets.of(links)[1], minlength=len(scores)).cpu()
        found += [(scores, sharing > 0), (sharing + scores.softmax(0), sharing > 1)]
    return found


def _scored(model: Model, history: Histories, items: Tensor, steering: Steering) -> Tensor:
    """Unless the model scores repeats, a history's own item is scored from the rest of it."""
    history, items = history.to(model.device), items.to(model.device)
    is_scored = (model.for_later if history.later else model).scores_repeats
    is_own, scores = torch.isin(items, history.item) & (not is_scored), torch.empty(len(items))
    for from_the_rest in (False, True):
        places = (is_own == from_the_rest).nonzero()[:, 0]
        for block in places.split(1 + _BLOCK_PATHS // len(history.item)) if len(places) else ():
            histories, item, row = history, items[block], torch.zeros_like(block)
            if from_the_rest:
                histories, row = history.select(row).without(item), torch.arange(len(row)).to(row)
            parts = steering.scale(model.decompose(histories, row, item), histories)
            total = parts.base + sums(parts.contribution, parts.paths.query, len(item))
            scores[block.cpu()] = total.cpu()
    return scores
