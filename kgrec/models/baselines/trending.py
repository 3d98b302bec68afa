"""`trending`: what is taken most just now. `repeat`: the user's own items first, then those."""

from itertools import product

import torch
from torch import Tensor, nn

from kgrec.data.catalogue import Catalogue, Paths
from kgrec.data.histories import Histories
from kgrec.data.ragged import sums
from kgrec.evaluation.holdout import Holdout
from kgrec.evaluation.metrics import full_ndcg
from kgrec.evaluation.ranking import history_blocks, quality, rank_of, unseen
from kgrec.models.base import Decomposition
from kgrec.models.settings import Settings
from kgrec.models.shared.trend import ALL, HALF_LIVES, LIKED, ON_RETURN, TrendModel

_VALIDATED_CELLS = 1 << 23
_TIE_BREAK = 1e-3


class Trending(TrendModel):
    choice: Tensor  # what is counted, and the half-life

    def __init__(self, catalogue: Catalogue, settings: Settings) -> None:
        super().__init__(catalogue, settings)
        self.choice = nn.Buffer(torch.tensor([ALL, len(HALF_LIVES) - 1]))

    @property
    def scores_repeats(self) -> bool:
        return True

    def calibrate(self, validation: Holdout) -> None:
        every = len(validation) * self.catalogue.items // _VALIDATED_CELLS + 1
        validation = validation.select(torch.arange(0, len(validation), every))
        choices = list(product((ALL, LIKED, ON_RETURN), range(len(HALF_LIVES))))
        ranks = []
        for rows in history_blocks(validation.histories, self.catalogue.items):
            block = validation.select(rows)
            days, day = self.trend.at(block.histories.to(self.device).asked_at, len(rows))
            faded, day = torch.stack([counts.of() for counts in days]).cpu(), day.cpu()
            asked = unseen(block.histories, block.eligible), block.target, block.row
            ranks.append(torch.stack([rank_of(_level(faded, *c)[day], *asked) for c in choices]))
        qualities = torch.tensor([full_ndcg(rank, validation.row) for rank in torch.cat(ranks, 1)])
        self.choice.copy_(torch.tensor(choices[int(qualities.argmax())]))

    def score(self, histories: Histories) -> Tensor:
        return self._base(histories)

    def decompose(self, histories: Histories, row: Tensor, item: Tensor) -> Decomposition:
        base, none = self._base(histories)[row, item], torch.zeros(0, device=self.device)
        return Decomposition(base, Paths(*[none.long()] * 4), none, none, none, none)

    def _base(self, histories: Histories) -> Tensor:
        days, day = self.trend.at(histories.asked_at, len(histories))
        return torch.stack([_level(counts.of(), *self.choice.tolist()) for counts in days])[day]


class Repeat(Trending):
    """An item that the user had counts once for each time, faded with `half_life`."""

    half_life: Tensor

    def __init__(self, catalogue: Catalogue, settings: Settings) -> None:
        super().__init__(catalogue, settings)
        self.half_life = nn.Buffer(torch.tensor(HALF_LIVES[-1]))

    def calibrate(self, validation: Holdout) -> None:
        def measured(half_life: float) -> float:
            self.half_life.fill_(half_life)
            return quality(self, validation.with_repeats or validation)

        super().calibrate(validation)
        self.half_life.fill_(max(HALF_LIVES[:1:-1], key=measured))

    def score(self, histories: Histories) -> Tensor:
        cells = histories.row, histories.item
        return self._base(histories).index_put(cells, self._own(histories), accumulate=True)

    def decompose(self, histories: Histories, row: Tensor, item: Tensor) -> Decomposition:
        query, entry = histories.find(row, item)
        parts = super().decompose(histories, row, item)
        return parts.with_repeats(query, entry, self._own(histories)[entry])

    def _base(self, histories: Histories) -> Tensor:
        return _TIE_BREAK * super()._base(histories).log1p()

    def _own(self, histories: Histories) -> Tensor:
        events, entry = histories.unmerged()
        day = self.trend.day_of(events.time).float().nan_to_num(0)
        latest = day.new_zeros(len(events)).scatter_reduce(0, events.row, day, "amax")
        faded = torch.exp2((day - latest[events.row]) / self.half_life)
        return 1 + sums(faded, entry, len(histories.item))


def _level(faded: Tensor, counted: int, half_life: int) -> Tensor:
    return faded[..., counted, half_life] + _TIE_BREAK**2 * faded[..., ALL, -1]
