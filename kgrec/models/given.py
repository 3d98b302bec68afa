"""Lists that some other model has made, as a model: each user's items with their scores."""

from typing import Self

import torch
from torch import Tensor, nn

from kgrec.data.catalogue import Catalogue
from kgrec.data.fitted import Fitted
from kgrec.data.histories import Histories
from kgrec.data.ragged import spans
from kgrec.errors import KgrecError
from kgrec.evaluation.ranking import unseen
from kgrec.models.base import Growth, Model
from kgrec.models.settings import Settings

GIVEN = "given"


class GivenSettings(Settings):
    user_vector: bool = True  # by which `forget` knows that the run holds users


class Given(Model, Fitted):
    """A user who has no list gets the popular items."""

    user: Tensor  # rising
    item: Tensor
    given: Tensor
    is_repeat: Tensor  # the user had taken the item already, so that does not rule it out

    def __init__(self, catalogue: Catalogue, settings: Settings) -> None:
        super().__init__(catalogue, settings)
        self.user, self.item = (nn.Buffer(torch.zeros(0, dtype=torch.long)) for _ in range(2))
        self.given, self.is_repeat = nn.Buffer(torch.zeros(0)), nn.Buffer(torch.zeros(0).bool())

    @property
    def knows_users(self) -> bool:
        return True

    @property
    def scores_repeats(self) -> bool:
        return True

    def prepare(self, train: Histories) -> None:
        raise KgrecError("Lists that were given cannot be trained. `kgrec publish` takes them.")

    def take(self, rows: Histories, user: Tensor, item: Tensor, score: Tensor) -> None:
        """`rows` are the histories of all users."""
        self._count(rows := rows.goals())
        self.user, order = user.sort(stable=True)
        self.item, self.given = item[order], score[order]
        repeats = rows.find(self.user, self.item)[0]
        self.is_repeat = torch.zeros(len(user), dtype=torch.bool).index_fill_(0, repeats, True)

    def score(self, histories: Histories) -> Tensor:
        row, entry = self._entries(histories)
        scores = self.counts.repeat(len(histories), 1)
        scores[row] = self.given.min() - 1 if len(row) else 0
        return scores.index_put_((row, self.item[entry]), self.given[entry])

    def offered(self, histories: Histories) -> Tensor:
        histories = histories.to(self.device)
        row, entry = self._entries(histories)
        allowed, cells = unseen(histories, self.counts >= 0), (row, self.item[entry])
        stays = allowed[cells] | self.is_repeat[entry]
        allowed[row] = False
        return allowed.index_put_(cells, stays)

    def forget(self, users: Tensor) -> None:
        self._keep(~torch.isin(self.user, users.to(self.device)))

    def grown(self, catalogue: Catalogue, growth: Growth) -> Self:
        model, old = super().grown(catalogue, growth), growth.item.to(self.device)
        place = old.new_full((self.catalogue.items + 1,), -1)  # new items land in the spare last
        place[old] = torch.arange(len(old), device=self.device)
        model.item = place[model.item]
        model._keep(model.item >= 0)
        return model

    def _keep(self, kept: Tensor) -> None:
        for name in ("user", "item", "given", "is_repeat"):
            setattr(self, name, getattr(self, name)[kept])

    def _entries(self, histories: Histories) -> tuple[Tensor, Tensor]:
        first = torch.searchsorted(self.user, histories.user)
        return spans(first, torch.searchsorted(self.user, histories.user, right=True) - first)
