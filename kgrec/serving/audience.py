"""The best users for an item: a shortlist from the graph, which the model then scores exactly."""

from dataclasses import replace

import torch

from kgrec.explain.explainer import Listed
from kgrec.request import Among, History
from kgrec.results.explanation import Audience
from kgrec.serving.ranker import Ranker, on_one_thread
from kgrec.serving.similarity import lift_of
from kgrec.serving.source import Source

SHORTLIST, _TIMES_K = 5000, 4
_SOURCES, _SOURCE_EDGES = 100, 400_000  # the items through which the shortlist is found


def audience(source: Source, ranker: Ranker, item_id: str, k: int, among: Among) -> Audience:
    item, rows, users, numbers = ranker.index.number(item_id), list[History](), list[str](), []
    near = source.users_near(_weights(ranker, item_id, among), max(SHORTLIST, _TIMES_K * k))
    for found in source.histories_of(sorted(near)):
        found = {user: history for user, history in found.items() if history.items}
        users, rows = [*users, *found], [*rows, *found.values()]
        with on_one_thread():  # for each batch, so that other requests get their turns
            histories = ranker.histories([*found], [*found.values()])
            for _, _, scores, may in ranker.scorer.scored(histories, None, among):
                # A score means something only beside the same user's others.
                chances = scores.masked_fill(
                    ~ranker.eligible if among != "new" else ~may, -torch.inf
                ).softmax(1)
                numbers.append(torch.cat([scores[:, item], chances[:, item], may[:, item]], 1))
    score, chance, may = torch.cat([torch.zeros(0, 3), *numbers]).T
    best = chance.masked_fill(may == 0, -1).argsort(descending=True, stable=True)
    best = best[: min(k, int(may.sum()))]
    chosen = [users[n] for n in best.tolist()]
    with on_one_thread():
        histories = ranker.histories(chosen, [rows[n] for n in best.tolist()])
        listed = Listed(torch.arange(len(best)), item.repeat(len(best)), score[best], best * 0 + 1)
        told = [
            *ranker.explainer.lists(
                chosen, histories, listed, ranker.scorer.needs_the_rest(histories, among)
            )
        ]
    ranked = tuple(replace(each, rank=rank) for rank, each in enumerate(told, 1))
    return Audience(item_id, ranker.index.names[int(item)], ranked, tuple(chance[best].tolist()))


@on_one_thread()
def _weights(ranker: Ranker, item_id: str, among: Among) -> dict[str, float]:
    """What this item lifts, mostly lifts it in turn. Having only viewed it counts too."""
    if among == "repeats":
        return {item_id: 1.0}
    lift = lift_of(ranker, [item_id], later=True).index_fill(0, ranker.index.number(item_id), 0)
    weight, items = lift.topk(min(_SOURCES, len(lift)))
    edges = ranker.model.counts.cpu()[items]
    kept = (weight > 0) & (edges.cumsum(0) - edges < _SOURCE_EDGES)
    found = dict(
        zip(
            map(ranker.index.ids.__getitem__, items[kept].tolist()),
            weight[kept].square().tolist(),
            strict=True,
        )
    )
    if among == "all" or ranker.model.catalogue.kinds:
        found[item_id] = max(found.values(), default=1.0)
    return found
