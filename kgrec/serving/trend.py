"""A run's trend, kept up with the events that the graph has taken since its training."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from threading import Lock

import torch

from kgrec.data.id_index import IdIndex
from kgrec.data.visits import VISIT_GAP
from kgrec.graph.connection.database import Database
from kgrec.graph.datasets import Dataset
from kgrec.models.base import Model
from kgrec.models.shared.trend import Events, TrendModel
from kgrec.training.store import RunInfo


class TrendFollower:
    """`alone` keeps other threads from the model."""

    def __init__(
        self,
        model: Model,
        index: IdIndex,
        info: RunInfo,
        alone: Callable[[], AbstractContextManager[None]],
    ) -> None:
        self._model = model if isinstance(model, TrendModel) else None
        self._index, self._info, self._alone = index, info, alone
        self._next_seq, self._following = info.next_seq, Lock()
        self._followed: list[Events] = []

    @property
    def as_of(self) -> float | None:
        """The time of the latest event that is counted."""
        return (float(self._model.trend.times[-1]) or None) if self._model else None

    def follow(self, db: Database, dataset: Dataset, latest: Sequence[str] = ()) -> None:
        """Count all of the dataset's events. The users of the `latest` ones spare a search."""
        until = dataset.next_interaction
        with self._following:
            if self._model is None or self._next_seq is None or self._next_seq >= until:
                return
            users = [*set(latest)] if self._next_seq >= until - len(latest) else None
            asked = {"since": self._next_seq, "until": until, "users": users, "gap": VISIT_GAP}
            ids, time, rating, *marks = db.one(
                "export/new_events", load=dataset.load, goal=dataset.goal, **asked
            )
            item, ratings = torch.from_numpy(self._index.numbers(ids)), torch.tensor(rating).float()
            if scale := self._info.rating_scale:
                ratings = ratings.where(scale.holds(ratings), torch.nan)
            columns = item, torch.tensor(time, dtype=torch.float64), ratings
            events = (*columns, *(torch.tensor(mark, dtype=torch.bool) for mark in marks))
            new = Events(*(column[item >= 0] for column in events))
            self._followed.append(new)
            with self._alone():
                # A late event can fill an idle gap, which moves the clock for all after it.
                if (new.time < (self.as_of or 0)).any():
                    self._model.rewind()
                    self._followed = [
                        new := Events(*map(torch.cat, zip(*self._followed, strict=True)))
                    ]
                self._model.follow(new)
            self._next_seq = until

    def rewind(self) -> None:
        """To the training, since an event was counted and then not stored."""
        with self._following, self._alone():
            if self._model:
                self._model.rewind()
                self._next_seq, self._followed = self._info.next_seq, []
