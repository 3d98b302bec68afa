"""What the trainer, the evaluation and the explanations ask of a model."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Literal, Self

import torch
from torch import Tensor, nn

from kgrec.data.catalogue import ITSELF, Catalogue, Paths
from kgrec.data.histories import Histories
from kgrec.data.layout import Graph
from kgrec.errors import KgrecError
from kgrec.evaluation.holdout import Holdout
from kgrec.models.retrieval import Retrievable
from kgrec.models.settings import GradientSettings, Settings
from kgrec.results.reasons import Basis

Loss = Callable[[torch.Generator], Tensor]


@dataclass(frozen=True)
class Planned:
    """A loss in two halves, of which a GPU can record and replay the second.

    `plan` gives nested tuples of tensors, which rows of zeros may be added to without effect. It
    runs beside earlier steps, so it reads no weight. `compute` reads no tensor's value on the host.
    """

    plan: Callable[[torch.Generator], Any]
    compute: Callable[[Any, torch.Generator], Tensor]

    def __call__(self, generator: torch.Generator) -> Tensor:
        return self.compute(self.plan(generator), generator)


@dataclass(frozen=True)
class Growth:
    """For each item and each value vector of a grown catalogue: its old row, or -1."""

    item: Tensor
    vector: Tensor
    data: Graph


@dataclass(frozen=True)
class Decomposition:
    """The score of query q is `base[q]` plus the contributions of its paths."""

    base: Tensor  # [Q]
    paths: Paths
    attention: Tensor  # [paths], second level
    contribution: Tensor  # [paths]
    affinity: Tensor  # [paths], the part of the contribution that is not the link's own
    share: Tensor  # [paths], summing to 1 over the paths of one history entry and item

    def plus(self, other: "Decomposition", weight: Tensor) -> "Decomposition":
        """With another score of the same paths."""
        names = ("base", "contribution", "affinity")
        return replace(self, **{n: getattr(self, n) + weight * getattr(other, n) for n in names})

    def with_repeats(self, query: Tensor, entry: Tensor, contribution: Tensor) -> "Decomposition":
        """These queries get one path each, from the item's own entry, in the place of theirs."""
        kept, one = ~torch.isin(self.paths.query, query), torch.ones_like(contribution)
        own = Paths(query, entry, torch.full_like(query, ITSELF), torch.full_like(query, -1))
        paths = zip(vars(self.paths).values(), vars(own).values(), strict=True)
        columns = self.attention, self.contribution, self.affinity, self.share
        numbers = zip(columns, (one, contribution, contribution, one), strict=True)
        return Decomposition(
            self.base,
            Paths(*(torch.cat([old[kept], new]) for old, new in paths)),
            *(torch.cat([old[kept], new]) for old, new in numbers),
        )


class Model(nn.Module, ABC):
    counts: Tensor  # [N], each item's training interactions
    SETTINGS: ClassVar[type[Settings]] = Settings  # for a model from another package
    # The tensors of `state_dict`, besides `counts`, whose first rows are items or value vectors.
    ROWS: ClassVar[dict[str, Literal["item", "vector"]]] = {}

    def __init__(self, catalogue: Catalogue, settings: Settings) -> None:
        super().__init__()
        self.catalogue = catalogue
        self.settings = settings
        self.counts = nn.Buffer(torch.zeros(catalogue.items))

    @property
    def device(self) -> torch.device:
        return self.counts.device

    @property
    def basis(self) -> Basis:
        """What its reasons are. Without a `decompose`, they can only be evidence from the graph."""
        return "evidence" if type(self).decompose is Model.decompose else "contribution"

    @property
    def exact(self) -> bool:
        return self.basis == "contribution"

    @property
    def knows_users(self) -> bool:
        """Whether the model holds a vector for each user, beyond reading their history."""
        return False

    @property
    def disliked_up_to(self) -> float:
        """History items that are rated up to this lift nothing."""
        return -torch.inf

    @property
    def scores_repeats(self) -> bool:
        """Whether the scores of a history's own items mean something."""
        return False

    @property
    def for_later(self) -> "Model":
        """The part that answers for the next visit."""
        return self

    def prepare(self, train: Histories) -> None:
        """Fit what has a closed form."""
        self._count(train)

    def supplement(self, train: Histories) -> None:
        """After the gradient steps: fit what has a training of its own."""

    def calibrate(self, validation: Holdout) -> None:
        """Choose the few numbers that are best chosen on validation data."""

    def extend(self, rows: Histories) -> None:
        """Fit the closed forms again to all rows, keeping what `calibrate` chose."""
        self._count(rows)

    def finish(self) -> None:
        """Called last, to drop what only training needs."""

    def forget(self, users: Tensor) -> None:
        """Erase the vectors of these users, in a model that `knows_users`."""

    def encode(self, histories: Histories) -> Histories:
        """The same histories, with any work done that `score` and `decompose` would share."""
        return histories

    def retrievable(self, later: bool) -> list[tuple[Retrievable, float]]:
        """The weighted parts of its score, from a model that can be served from a shortlist."""
        return []

    def narrowed(self, histories: Histories, items: Tensor) -> Histories:
        """In such a model: encoded so that `score` and `decompose` know only these rising items."""
        raise NotImplementedError

    @abstractmethod
    def score(self, histories: Histories) -> Tensor:
        """[H, N] scores. Unless it `scores_repeats`, those of a history's items mean nothing."""

    def decompose(self, histories: Histories, row: Tensor, item: Tensor) -> Decomposition:
        """Take apart the score of `item[q]` for history `row[q]`."""
        raise KgrecError("This run's scores cannot be taken apart: its reasons are only evidence.")

    def offered(self, histories: Histories) -> Tensor | None:
        """[H, N], from a model that settles by itself which items a list may hold."""
        return None

    def item_vectors(self) -> Tensor | None:
        """[N, d], from a model that has any."""
        return None

    def type_attention(self, histories: Histories) -> Tensor | None:
        """[H, T] first-level attention, from a model that has it."""
        return None

    def grown(self, catalogue: Catalogue, growth: Growth) -> Self:
        """This model on a catalogue that has changed. New rows start at zero."""
        model, saved = type(self)(catalogue, self.settings), self.state_dict()
        state = {key: saved[key] for key in model.state_dict()}
        for key, kind in ({"counts": "item"} | self.ROWS).items():
            if key in state:
                source = (growth.item if kind == "item" else growth.vector).to(self.device)
                old = self.catalogue.items if kind == "item" else self.catalogue.vectors
                with_zeros = torch.cat([state[key], state[key].new_zeros(1, *state[key].shape[1:])])
                state[key] = torch.cat([with_zeros[source], state[key][old:]])
        model.to(self.device).load_state_dict(state)
        return model.eval()

    def forward(self, histories: Histories) -> Tensor:
        return self.score(histories.to(self.device))

    def _count(self, rows: Histories) -> None:
        self.counts.copy_(torch.bincount(rows.item, minlength=self.catalogue.items))


class GradientModel(Model):
    """A model that the trainer fits by gradient descent."""

    settings: GradientSettings
    epochs_done = 0.0  # kept up by the trainer

    @abstractmethod
    def optimizer(self) -> torch.optim.Optimizer: ...

    @abstractmethod
    def losses(self, train: Histories) -> Iterator[tuple[Loss, float]]:
        """One epoch in parts of `settings.part_size`: each one's loss, and its share of the epoch.

        Several losses are computed at once, so they draw only from the generator that they get.
        """

    def stop_by(self, validation: Holdout) -> Holdout:
        """The questions on which the steps' progress shows."""
        return validation

    def constrain(self) -> None:
        """Called after each step."""

    def complete(self) -> None:
        """Called before each validation, to derive what the gradients do not reach."""

    @torch.no_grad()
    def finish(self) -> None:
        self.complete()
