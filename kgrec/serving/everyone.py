"""Tables to hand over: every user's list, and every item's vector."""

from collections.abc import Iterator

import pandas as pd
import torch

from kgrec.errors import KgrecError
from kgrec.request import Filters
from kgrec.results.explanation import Explanation
from kgrec.serving.ranker import Ranker
from kgrec.serving.source import Source

_REASONS = 3
_PLAIN = {"user": "str", "item": "str", "rank": "int64", "score": "float32"}
_OF_A_REASON = {"item": "str", "type": "str", "value": "str", "contribution": "float32"}
_EXPLAINED = _PLAIN | {"name": "str", "sentence": "str", "basis": "str"}
_EXPLAINED |= {"base": "float32", "rest": "float32"}
_EXPLAINED |= {f"reason_{n + 1}_{c}": t for n in range(_REASONS) for c, t in _OF_A_REASON.items()}


def all_lists(
    source: Source, ranker: Ranker, k: int, filters: Filters, later: bool, reasons: bool
) -> Iterator[pd.DataFrame]:
    """The first is empty, and shows the columns."""
    allowed, choice = ranker.allowed(filters), ranker.filtering.choice(filters, k)
    columns, ids = _EXPLAINED if reasons else _PLAIN, pd.Index(ranker.index.ids)
    yield pd.DataFrame(columns=[*columns]).astype(columns)
    for found in source.histories_of(None):
        users, histories = [*found], ranker.histories([*found], [*found.values()], later)
        if reasons:
            lists = ranker.recommend(
                users, histories, k, allowed, among=filters.among, choice=choice
            )
            cells = [_row(item) for result in lists for item in result.items]
            yield pd.DataFrame(cells, columns=[*columns]).astype(columns)
            continue
        for rows, top, scores in ranker.top(
            histories, k, allowed, among=filters.among, choice=choice
        ):
            row, place = (top >= 0).nonzero().T
            user, item = pd.Index(users)[rows[row].numpy()], ids[top[row, place].numpy()]
            numbers = place.numpy() + 1, scores[row, place].numpy()
            yield pd.DataFrame(dict(zip(columns, (user, item, *numbers), strict=True)))


@torch.no_grad()
def item_vectors(ranker: Ranker) -> pd.DataFrame:
    if (vectors := ranker.model.item_vectors()) is None:
        raise KgrecError(
            f"The run {ranker.run.info.name} has no item vectors. `kgrec train` makes one that has."
        )
    rows = pd.DataFrame(vectors.detach().cpu().numpy()).add_prefix("v")
    rows.insert(0, "id", ranker.index.ids)
    return rows[ranker.eligible.numpy()].reset_index(drop=True)


def _row(told: Explanation) -> list[object]:
    """`base`, `rest` and the three contributions add up to the score."""
    top = [(r.item, r.type, r.value_name, r.contribution) for r in told.reasons[:_REASONS]]
    rest = told.rest + sum(reason.contribution for reason in told.reasons[_REASONS:])
    cells = [cell for reason in top for cell in reason]
    own = told.user, told.id, told.rank, told.score, told.name, told.sentence, told.basis
    return [*own, told.base, rest, *cells, *[None] * (_REASONS * len(_OF_A_REASON) - len(cells))]
