"""Items like a given one, by their values and by what the model has learned of their audiences."""

import torch
from torch import Tensor

from kgrec.data.id_index import IdIndex
from kgrec.data.ragged import sums
from kgrec.evaluation.ranking import top_items
from kgrec.request import Filters, History
from kgrec.results.explanation import SharedValue, SimilarItem, SimilarItems
from kgrec.serving.ranker import Ranker, on_one_thread


@on_one_thread()
def similar(ranker: Ranker, item_id: str, k: int, filters: Filters) -> SimilarItems:
    index = ranker.index
    item = index.number(item_id)
    others = ranker.eligible.index_fill(0, item, False)
    signals = (_overlap(index, item), _lift(ranker, item_id))
    # Each is scaled by its best among all items, so that filters change no score.
    scores = torch.stack([s / (s * others).max().clamp(min=1e-9) for s in signals]).mean(0)
    top = top_items(scores[None], (others & ranker.allowed(filters))[None], k)[0]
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


def _overlap(index: IdIndex, item: Tensor) -> Tensor:
    """[N]: the cosine of two items' values, each weighted by its rarity, times a constant."""
    has, items = index.values_of, len(index.ids)
    weight = ((items + 1) / index.items_of.sizes).log().square()[has.column]
    common = sums(weight * torch.isin(has.column, has.of(item)[1]), has.row, items)
    return common / sums(weight, has.row, items).sqrt().clamp(min=1e-9)


def _lift(ranker: Ranker, item_id: str) -> Tensor:
    """[N]: how much a history of this item alone raises each score above that from none."""
    histories = ranker.histories([None, None], [History.of([item_id]), History()], later=False)
    having, lacking = ranker.model(histories).cpu()
    lift: Tensor = having - lacking
    return lift - lift.median()
