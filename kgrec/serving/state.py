"""A dataset as it stood at one moment, with the titles and models loaded for it as needed."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from threading import Lock
from typing import TYPE_CHECKING, Self

from kgrec.errors import KgrecError
from kgrec.graph.connection.database import Database
from kgrec.graph.connection.failures import DatabaseError
from kgrec.graph.datasets import Dataset, find_dataset, reading
from kgrec.graph.publish.recommendations import read_recommendations
from kgrec.graph.publish.runs import CATALOGUE, RunNode, catalogue_mark, published_run
from kgrec.graph.read import lookup
from kgrec.graph.read.titles import Titles
from kgrec.home import saved_runs
from kgrec.ratings import Scale
from kgrec.request import History, Id
from kgrec.results.explanation import PUBLISHED_ITEMS, Recommendations
from kgrec.serving.folders import folder_of
from kgrec.terminal import progress
from kgrec.training.store import rating_run

if TYPE_CHECKING:
    from kgrec.serving.ranker import Ranker


class NoModelError(KgrecError):
    """The run that was asked for cannot be loaded."""


@dataclass
class State:
    db: Database
    dataset: Dataset
    published: RunNode | None
    device: str
    saved: dict[str, int]  # as `saved_runs` has them
    loaded: "dict[str | None, Ranker]" = field(default_factory=dict)
    _loading: Lock = field(default_factory=Lock)

    @classmethod
    def read(cls, db: Database, name: str | None, device: str = "cpu") -> Self:
        dataset = find_dataset(db, name)
        return cls(db, dataset, published_run(db, dataset), device, saved_runs(dataset.name))

    def renewed(self) -> Self:
        """As things stand now: this very object, if nothing has changed."""
        now = self.read(self.db, self.dataset.name, self.device)
        if now.stamp != self.stamp:
            return now
        for run, ranker in [*self.loaded.items()]:
            name = ranker.run.info.name
            if now.saved.get(name) in (None, self.saved.get(name)):
                now.loaded[run] = ranker
                ranker.follow(self.db, now.dataset)
        return self if now.saved == self.saved else now

    @property
    def stamp(self) -> tuple[object, ...]:
        """Changes with the catalogue and the published run, and not with events or properties."""
        created = self.published and self.published.config.get("created")
        dataset = self.dataset
        content = dataset.load, dataset.fingerprint, dataset.committing, dataset.rating_scale
        return *content, dataset.kinds, dataset.wording, dataset.published, created

    @cached_property
    def scale(self) -> Scale | None:
        return lookup.rating_scale(self.db, self.dataset)

    @cached_property
    def titles(self) -> Titles:
        return Titles.read(self.db, self.dataset)

    def ranker(self, run: str | None) -> "Ranker":
        """The run of this name or else the published one. The first call imports torch."""
        if run not in self.loaded:
            with self._loading:
                self.loaded[run] = self.loaded.get(run) or self._load(run)
        return self.loaded[run]

    @cached_property
    def rating_run(self) -> str | None:
        """The run that `predict` uses by default. None stands for the published one."""
        published = self.published.name if self.published else None
        name = rating_run(self.dataset.name, published)
        return None if name == published else name

    @cached_property
    def stored_lists_stand(self) -> bool:
        """Not if items were added or changed since they were published, and the run is here."""
        mark = catalogue_mark(self.dataset)
        if self.published is None or self.published.config.get(CATALOGUE, mark) == mark:
            return True
        try:
            folder_of(self.dataset, self.published, None)
        except KgrecError:
            return True
        return False

    def user_id(self, given: Id) -> str:
        return lookup.user_id(self.db, self.dataset, given)

    def history_of(self, user: str) -> History:
        return lookup.find_history(self.db, self.dataset, user)

    def histories_of(self, users: Sequence[str] | None) -> Iterator[dict[str, History]]:
        with reading(self.db, self.dataset):
            users = self._everyone() if users is None else users
            with progress("Ranking", len(users)) as advance:
                for found in lookup.stream_histories(self.db, self.dataset, users):
                    yield found
                    advance(len(found))

    def stored_list(self, user: str, k: int) -> Recommendations | None:
        if k > PUBLISHED_ITEMS or not self.stored_lists_stand:
            return None
        stored = read_recommendations(self.db, self.dataset, user, k)
        return stored if len(stored.items) == k else None

    def users_near(self, weights: Mapping[str, float], limit: int) -> list[str]:
        load = self.dataset.load
        near = self.db.one("lookup/users_near", load=load, weights=[*weights.items()], limit=limit)
        if len(near["users"]) == limit:
            return list(near["users"])
        others = self.db.run("lookup/users_starting", load=load, text="", limit=limit)
        return [*dict.fromkeys([*near["users"], *(user["id"] for user in others)])][:limit]

    def _everyone(self) -> list[str]:
        return list(self.db.one("export/users", load=self.dataset.load)["users"])

    def _load(self, run: str | None) -> "Ranker":
        try:
            folder = folder_of(self.dataset, self.published, run)
            from kgrec.serving.loading import ranker_of
            from kgrec.training.devices import pick_device
            from kgrec.training.run import load_run

            # Observations and properties do not make a new state.
            now = find_dataset(self.db, self.dataset.name)
            live = ("next_interaction", "revision", "item_properties")
            dataset = replace(self.dataset, **{name: getattr(now, name) for name in live})
            return ranker_of(self.db, dataset, load_run(folder, pick_device(self.device)))
        except DatabaseError:
            raise
        except KgrecError as error:
            raise NoModelError(error) from error
