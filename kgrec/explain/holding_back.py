"""Why an item is not in the top ten, and the least steering found that would bring it in."""

import torch
from torch import Tensor

from kgrec.data.histories import Histories
from kgrec.data.id_index import IdIndex
from kgrec.data.ragged import sums
from kgrec.evaluation.ranking import rank_of, top_items
from kgrec.explain.steering import STEP, Steering, steered_scores
from kgrec.models.base import Decomposition, Model
from kgrec.results.explanation import PUBLISHED_ITEMS
from kgrec.results.reasons import HeldBack

_MOST_STEPS = 4
_RIVALS = 100  # the best items, on which steps are tried before any are applied to all


def held_back(
    model: Model,
    index: IdIndex,
    history: Histories,
    item: Tensor,
    plain: Tensor,
    scores: Tensor,
    may: Tensor,
    steering: Steering,
) -> HeldBack:
    """For one history. `plain` [N] are its scores before the `steering`, and `scores` after it."""
    history, steps = history.to(model.device), {STEP: list[str](), 1 / STEP: list[str]()}

    def rivals() -> tuple[Tensor, Decomposition]:
        top = top_items(scores[None], may.index_fill(0, item, False)[None], _RIVALS)[0]
        pool = torch.cat([item, top[top >= 0]]).to(model.device)
        return pool, steering.scale(model.decompose(history, pool * 0, pool), history)

    pool, parts = rivals()
    by_entry = _by(parts.paths.entry, len(history.item), parts, len(pool))
    gaps = by_entry[:, PUBLISHED_ITEMS] - by_entry[:, 0]
    last, worst = int(pool[PUBLISHED_ITEMS]), int(gaps.argmax())
    causes = (
        index.names[last],
        float(scores[last] - scores[item]),
        float(parts.base[PUBLISHED_ITEMS] - parts.base[0]),
        index.names[int(history.item[worst])] if gaps[worst] > 0 else None,
        max(0.0, float(gaps[worst])),
    )
    pooled, none = scores[pool.cpu()], Steering.none(model)
    for _ in range(_MOST_STEPS):
        if not (step := _best_step(index, history, parts, pooled)):
            break
        factor, name = step
        steps[factor].append(name)
        steered = index.steered(name)
        steering = steering.times(factor, *steered)
        before, parts = parts, none.times(factor, *steered).scale(parts, history)
        change = parts.contribution - before.contribution
        pooled = pooled + sums(change, parts.paths.query, len(pool)).cpu()
        if (pooled > pooled[0]).sum() >= PUBLISHED_ITEMS:  # then no other item needs scoring
            continue
        scores = steered_scores(model, history, plain, may, PUBLISHED_ITEMS, steering, item)
        if (rank := int(rank_of(scores[None], may[None], item))) <= PUBLISHED_ITEMS:
            return HeldBack(*causes, tuple(steps[STEP]), tuple(steps[1 / STEP]), rank)
        pool, parts = rivals()
        pooled = scores[pool.cpu()]
    return HeldBack(*causes)


def _by(key: Tensor, keys: int, parts: Decomposition, pool: int) -> Tensor:
    """[keys, pool]: the contributions, summed by a key that each path has."""
    return (
        sums(parts.contribution, key * pool + parts.paths.query, keys * pool).view(-1, pool).cpu()
    )


def _best_step(
    index: IdIndex, history: Histories, parts: Decomposition, scores: Tensor
) -> tuple[float, str] | None:
    """The one that does most for the first of the pool against the tenth of the others."""
    links, link = parts.paths.link.unique(return_inverse=True)
    names = [index.steering_name(item=item) for item in history.item.tolist()]
    names += [index.steering_name(link=each) for each in links.tolist()]
    by_entry = _by(parts.paths.entry, len(history.item), parts, len(scores))
    terms = torch.cat([by_entry, _by(link, len(links), parts, len(scores))])
    terms[[name is None for name in names]] = 0
    factors = torch.tensor([1, STEP, 1 / STEP])
    tried = scores + (factors[:, None, None] - 1) * terms
    margin = tried[..., 0] - tried[..., 1:].topk(PUBLISHED_ITEMS).values[..., -1]
    way, which = divmod(int(margin.argmax()), len(names))
    name = names[which]
    return (float(factors[way]), name) if way and name else None
