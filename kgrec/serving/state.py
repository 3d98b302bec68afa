"""A dataset as it stood at one moment, with the titles and models loaded for it as needed."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property
from threading import Lock
from typing import TYPE_CHECKING, Self

from kgrec.errors import KgrecError
from kgrec.graph.connection.database import Database
from kgrec.graph.connection.failures import DatabaseError
from kgrec.graph.datasets import Dataset, find_dataset
from kgrec.graph.publish.runs import CATALOGUE, RunNode, catalogue_mark, published_run
from kgrec.graph.read.lookup import NotFoundError, rating_scale
from kgrec.graph.read.titles import Titles
from kgrec.home import saved_runs
from kgrec.ratings import Scale
from kgrec.request import (
    LONGEST_HISTORY,
    MOST_STEERING,
    Filters,
    History,
    Where,
    as_list,
    conditions,
)
from kgrec.serving.folders import folder_of
from kgrec.training.store import rating_run

if TYPE_CHECKING:
    from kgrec.explain.steering import Steering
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
                ranker.trend.follow(self.db, now.dataset.load, now.dataset.next_interaction)
        return self if now.saved == self.saved else now

    @property
    def stamp(self) -> tuple[object, ...]:
        """Changes with the catalogue and with the published run, and not with an observation."""
        created = self.published and self.published.config.get("created")
        dataset = self.dataset
        content = dataset.load, dataset.fingerprint, dataset.committing, dataset.rating_scale
        return *content, dataset.wording, dataset.published, created

    @cached_property
    def scale(self) -> Scale | None:
        return rating_scale(self.db, self.dataset)

    @cached_property
    def titles(self) -> Titles:
        return Titles(self.db, self.dataset)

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

    def history(self, items: object, ratings: Iterable[float | None] | None) -> History:
        listed = self._listed(items)
        if len(listed) > LONGEST_HISTORY:
            raise KgrecError(
                f"The history has {len(listed):,} items, and the limit is {LONGEST_HISTORY:,}. "
                "Give the latest ones."
            )
        scale = None if ratings is None else self.scale
        return History.of([self.titles.find(item) for item in listed], ratings, scale)

    def filters(
        self, allow: object, deny: object, where: Where, seen: bool = False, again: bool = False
    ) -> Filters:
        allowed = None if allow is None else self._on_offer(allow)
        return Filters(
            allowed,
            self._on_offer(deny),
            conditions(where),
            "repeats" if again else "all" if seen else "new",
        )

    def steering(
        self, ranker: "Ranker", history: History, more: list[str], less: list[str]
    ) -> "Steering | None":
        if len(more) + len(less) > MOST_STEERING:
            raise KgrecError(f"Give `more` and `less` at most {MOST_STEERING} times in all.")

        def found(name: str) -> str:
            if ranker.index.names_links(name):
                return name
            try:
                item = self.titles.find(name)
            except NotFoundError as error:
                types = ", ".join(ranker.model.catalogue.types)
                raise NotFoundError(f"{error} Or give TYPE=VALUE, or a type: {types}.") from None
            if item not in history.items:
                raise KgrecError(f"{name!r} is not in the history, so it has no paths to scale.")
            return item

        return ranker.steering([*map(found, more)], [*map(found, less)])

    def _on_offer(self, items: object) -> list[str]:
        """An application's lists may outlive an item, so the retired are passed over."""
        retired = set(self.dataset.retired)
        return [self.titles.find(item) for item in self._listed(items) if item not in retired]

    def _listed(self, items: object) -> list[str]:
        """One text may list several items, as on the command line."""
        return self.titles.split(items) if isinstance(items, str) else as_list(items)

    def _load(self, run: str | None) -> "Ranker":
        try:
            folder = folder_of(self.dataset, self.published, run)
            from kgrec.serving.loading import ranker_of
            from kgrec.training.devices import pick_device
            from kgrec.training.run import load_run

            # Observations do not make a new state.
            latest = find_dataset(self.db, self.dataset.name).next_interaction
            dataset = replace(self.dataset, next_interaction=latest)
            return ranker_of(self.db, dataset, load_run(folder, pick_device(self.device)))
        except DatabaseError:
            raise
        except KgrecError as error:
            raise NoModelError(error) from error
