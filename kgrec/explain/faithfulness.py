"""Are the reasons the causes? Take them out of the history, score again, and see what falls."""

from collections import Counter
from dataclasses import dataclass

import torch
from torch import Tensor

from kgrec.data.catalogue import NO_LINK
from kgrec.data.histories import Histories
from kgrec.data.ragged import order_within, reduced, spans
from kgrec.errors import KgrecError
from kgrec.evaluation.ranking import blocks, rank_of, unseen
from kgrec.explain.attribution import Attribution, attribute, typical_items
from kgrec.models.base import Model
from kgrec.terminal import progress

REMOVED = (1, 3)
_BLOCK_USERS = 32


@dataclass(frozen=True)
class Fall:
    removed: str  # "reasons", "random", "recent" or "attention"
    items: int
    score: float  # the mean fall
    rank: float
    median_rank: float


@dataclass(frozen=True)
class Faithfulness:
    users: int
    recommendations: int
    falls: list[Fall]
    named: float  # the share with a named relation among their top three reasons
    distinct_values: int  # among those reasons
    commonest_value: float  # the share of those reasons that the commonest value has

    @property
    def variety(self) -> str:
        return (
            f"{self.named:.0%} of them have a named relation among their top three reasons. "
            f"Those name {self.distinct_values:,} values, and the commonest makes up "
            f"{self.commonest_value:.0%}."
        )


@torch.no_grad()
def measure(model: Model, histories: Histories, top: Tensor, eligible: Tensor) -> Faithfulness:
    """On the `top` [H, k] of each history that has more items than are removed."""
    typical = typical_items(model.counts)
    generator = torch.Generator().manual_seed(0)
    rows = (histories.lengths > max(REMOVED)).nonzero()[:, 0]
    falls: dict[tuple[str, int], list[Tensor]] = {}
    values: Counter[int] = Counter()
    named = total = 0

    with progress("Removing reasons", len(rows)) as advance:
        for part in rows.split(_BLOCK_USERS) if len(rows) else ():
            block, listed = histories.select(part), top[part]
            row, item = (listed >= 0).nonzero()[:, 0], listed[listed >= 0]
            advance(len(part))
            if not len(item):
                continue
            found = attribute(model, block, row, item, typical)
            query, path = spans(found.ptr[:-1], found.ptr.diff().clamp(max=max(REMOVED)))
            is_named = (found.link[path] != NO_LINK) & (found.lift[path] > 0)
            values.update(found.link[path][is_named].tolist())
            named, total = named + len(query[is_named].unique()), total + len(item)

            asked = block.select(row)
            before = _standing(model, eligible, asked, asked, item)
            for name, priority in _priorities(block, asked, row, found, generator).items():
                place = _place_in_history(asked, priority)
                for count in REMOVED:
                    after = _standing(model, eligible, asked.where(place >= count), asked, item)
                    falls.setdefault((name, count), []).append(before - after)

    if not total:
        raise KgrecError(f"The test needs users with more than {max(REMOVED)} items, and has none.")
    return Faithfulness(
        len(rows),
        total,
        [_fall(name, count, torch.cat(changes, 1)) for (name, count), changes in falls.items()],
        named / total,
        len(values),
        max(values.values(), default=0) / max(1, values.total()),
    )


def _priorities(
    block: Histories, asked: Histories, row: Tensor, found: Attribution, generator: torch.Generator
) -> dict[str, Tensor]:
    """For each way of choosing, a number for each entry of `asked`. The highest go first."""
    entries = len(asked.item)
    entry = asked.ptr[found.query] + found.entry - block.ptr[row[found.query]]
    return {
        # Paths come strongest first, by lift or, from a model that is not exact, by attention.
        "reasons": reduced(-torch.arange(len(entry)), entry, "amax", entries),
        "random": torch.rand(entries, generator=generator),
        "recent": -asked.age,
        "attention": reduced(found.attention, entry, "amax", entries),
    }


def _place_in_history(histories: Histories, priority: Tensor) -> Tensor:
    """0 for each history's entry of highest priority, 1 for the next, and so on."""
    order = order_within(histories.row, priority)
    return torch.empty_like(order).index_put_((order,), histories.age)


def _standing(
    model: Model, eligible: Tensor, shown: Histories, whole: Histories, item: Tensor
) -> Tensor:
    """[2, Q]: each item's score and negated rank. Removed items do not become candidates."""
    parts = []
    for rows in blocks(len(item), len(eligible)):
        scores = model(shown.select(rows)).cpu()
        rank = rank_of(scores, unseen(whole.select(rows), eligible), item[rows])
        parts.append(torch.stack([scores.gather(1, item[rows, None])[:, 0], -rank]))
    return torch.cat(parts, 1)


def _fall(name: str, count: int, change: Tensor) -> Fall:
    score, rank = change
    return Fall(name, count, score.mean().item(), rank.mean().item(), rank.median().item())
