"""Items like a given one, by their values and by what the model has learned of their audiences.

Complements are taken together with it and are unlike it. Substitutes are like it, in values and
name, and go with the same complements.
"""

from collections.abc import Sequence

import torch
from torch import Tensor

from kgrec.data.catalogue import Incidence
from kgrec.data.ragged import sums
from kgrec.evaluation.ranking import top_items
from kgrec.request import Filters, History, Likeness
from kgrec.results.explanation import SharedValue, SimilarItem, SimilarItems
from kgrec.serving.ranker import Ranker, on_one_thread

_COMPLEMENTS = 10  # of an item, by which others that go with the same are found


@on_one_thread()
def similar(ranker: Ranker, item_id: str, kind: Likeness, k: int, filters: Filters) -> SimilarItems:
    index = ranker.index
    item = index.number(item_id)
    others = ranker.eligible.index_fill(0, item, False)

    def scaled(signal: Tensor) -> Tensor:
        """By its best among all items, so that filters change no score."""
        return signal / (signal * others).max().clamp(min=1e-9)

    overlap, together = scaled(_overlap(index.values_of, item)), scaled(lift_of(ranker, [item_id]))
    scores = (overlap + together) / 2
    if kind != "alike":
        likeness = scaled(overlap + scaled(_overlap(index.words_of, item)))
        scores = together.clamp(min=0) * (1 - likeness)
    if kind == "substitutes":
        best = top_items(scores[None], (others & (scores > 0))[None], _COMPLEMENTS)[0].tolist()
        same_company = scaled(lift_of(ranker, [index.ids[n] for n in reversed(best) if n >= 0]))
        scores = (2 * likeness + (same_company - scores).clamp(-1, 1)) / 3
    pick = ranker.filtering.choice(filters, k) or top_items
    top = pick(scores[None], (others & ranker.allowed(filters))[None], k)[0]
    top = top[top >= 0]

    shared: list[list[SharedValue]] = [[] for _ in top]
    place, value = index.values_of.of(top)
    has = index.values_of.has(item.expand_as(value), value)
    rarest_first = index.items_of.sizes[value[has]].argsort(stable=True)
    for n, number in torch.stack([place, value], 1)[has][rarest_first].tolist():
        shared[n].append(SharedValue(*index.values[number]))
    items = tuple(
        SimilarItem(index.ids[i], index.names[i], n + 1, score, tuple(shared[n]))
        for n, (i, score) in enumerate(zip(top.tolist(), scores[top].tolist(), strict=True))
    )
    return SimilarItems(item_id, index.names[int(item)], items)


def lift_of(ranker: Ranker, items: Sequence[str], later: bool = False) -> Tensor:
    """[N]: how much a history of these items alone raises each score above that from none."""
    histories = ranker.histories([None, None], [History.of(items), History()], later)
    having, lacking = ranker.model(histories).cpu()
    lift: Tensor = having - lacking
    return lift - lift.median()


def _overlap(has: Incidence, item: Tensor) -> Tensor:
    """[N]: the cosine of two items' values or words, each weighted by rarity, times a constant."""
    items = len(has.sizes)
    weight = ((items + 1) / has.column.bincount()).log().square()[has.column]
    common = sums(weight * torch.isin(has.column, has.of(item)[1]), has.row, items)
    return common / sums(weight, has.row, items).sqrt().clamp(min=1e-9)
