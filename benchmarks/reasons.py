"""Whether reasons follow a lasting taste, name near items, and hold across seeds and removal."""

from dataclasses import replace
from pathlib import Path
from random import Random
from statistics import mean

import numpy as np
import torch
from scipy.sparse import csr_array

from benchmarks.datasets import load
from benchmarks.timing import print_table
from kgrec import Explanation
from kgrec.data.histories import Histories
from kgrec.explain.faithfulness import measure
from kgrec.models.registry import parse_variant
from kgrec.request import Filters, History
from kgrec.serving.ranker import Ranker
from kgrec.training.devices import pick_device
from kgrec.training.run import train_run

PEOPLE = ("director", "actor", "artist")
_USERS, _VALUES, _SENTENCES = 100, 100, 100
_FEWEST_ITEMS, _HITS, _NEAREST = 8, 20, 0.05


def reasons(dataset: str, seeds: int = 2, sentences: Path | None = None) -> None:
    """`sentences` is a file for some drawn at random, to be judged by benchmarks/rubric.md."""
    data, (name, settings) = load(dataset), parse_variant("rcf")
    runs = (train_run(data, name, name, settings, None, n, pick_device()) for n in range(seeds))
    ranker, *others = map(Ranker, runs)
    types = [type_ for type_ in (*PEOPLE, "genre") if type_ in data.relation_types]
    if types:
        print_table("Four items of one value, then two hits", {t: _fans(ranker, t) for t in types})

    everyone = replace(Histories.of(data), later=True)
    rows = Random(0).sample(range(len(everyone)), min(_USERS, len(everyone)))
    some = everyone.select(torch.tensor(rows))
    lists = [result.items for result in ranker.recommend([None] * len(some), some, 10)]
    told = [item for items in lists for item in items]
    top = torch.cat([items for _, items, _ in ranker.top(some, 10)])
    falls = {
        f.removed: f.rank
        for f in measure(ranker.model, some, top, ranker.eligible).falls
        if f.items == 3
    }
    figures = {
        "named items that share a person or are near": _near(ranker, everyone, told),
        "different sentences in ten": mean(len({i.sentence for i in items}) for items in lists),
        **{f"ranks lost without three items: {way}": fall for way, fall in falls.items()},
    }
    for other in others:
        again = (
            other.why(None, some.select(torch.tensor([row])), item.id)
            for row, items in enumerate(lists)
            for item in items
        )
        pairs = list(zip(told, again, strict=True))
        figures[f"the same top path's item with seed {other.run.info.seed}"] = mean(
            a.reasons[0].item == b.reasons[0].item for a, b in pairs
        )
        figures[f"the same strongest evidence with seed {other.run.info.seed}"] = mean(
            _strongest(a) == _strongest(b) for a, b in pairs
        )
    print_table(
        f"Reasons on {data.dataset}", {label: {"": float(each)} for label, each in figures.items()}
    )
    if sentences:
        drawn = Random(0).sample(told, _SENTENCES)
        sentences.write_text("".join(f"{i.name}\t{i.sentence}\n" for i in drawn), encoding="utf-8")


def _fans(ranker: Ranker, type_: str) -> dict[str, float]:
    index, random, scale = ranker.index, Random(0), ranker.run.info.rating_scale
    sizes, hits = index.items_of.sizes.tolist(), ranker.model.counts.topk(_HITS).indices.tolist()
    values = [
        n for n, value in enumerate(index.values) if value[0] == type_ and sizes[n] >= _FEWEST_ITEMS
    ]
    found, named = [], []
    for value in random.choices(values, k=_VALUES):
        own = index.items_of.of(torch.tensor([value]))[1].tolist()
        items = random.sample(own, 4) + random.sample(
            [hit for hit in hits if hit not in own] or hits, 2
        )
        history = History.of([index.ids[item] for item in items], [scale and scale.high] * 6)
        top = ranker.recommend_one(None, history, 10, Filters()).items
        theirs = [item for item in top if index.items[item.id] in own]
        found.append(len(theirs))
        named += [item.evidence[0].value == index.values[value][1] for item in theirs]
    return {
        "of ten have it": float(mean(found)),
        "of those name it first": float(mean(named or [0])),
    }


def _near(ranker: Ranker, everyone: Histories, told: list[Explanation]) -> float:
    """By the correlation of who had each."""
    index, users = ranker.index, len(everyone)
    cells = np.ones(len(everyone.item)), everyone.item.numpy(), everyone.ptr.numpy()
    X = csr_array(cells, shape=(users, len(index.ids))).tocsc()
    counts, found = X.sum(0), []
    spread = np.sqrt(np.maximum(1, counts * (users - counts)))

    def people(item: int) -> set[int]:
        values = index.values_of.of(torch.tensor([item]))[1].tolist()
        return {value for value in values if index.values[value][0] in PEOPLE}

    for explanation in told:
        item = index.items[explanation.id]
        shared = X[:, [item]].toarray()[:, 0] @ X
        correlation = (users * shared - counts[item] * counts) / spread
        for named in (index.items[each.item] for each in explanation.evidence if each.item):
            is_near = (correlation > correlation[named]).mean() <= _NEAREST
            found.append(bool(is_near or people(item) & people(named)))
    return mean(found)


def _strongest(explanation: Explanation) -> object:
    paths = [each for each in explanation.evidence if each.kind != "base"]
    best = max(paths, key=lambda each: each.lift, default=None)
    return best and (best.value or best.item)
