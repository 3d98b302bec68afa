"""One request's ids and titles, as the dataset knows them."""

from collections.abc import Sequence
from itertools import compress
from typing import TYPE_CHECKING

from kgrec.errors import KgrecError
from kgrec.graph.read.lookup import NotFoundError
from kgrec.request import (
    LONGEST_HISTORY,
    MOST_STEERING,
    Among,
    Filters,
    History,
    Id,
    Ids,
    MaxPer,
    Ratings,
    Where,
    as_list,
    caps,
    conditions,
)
from kgrec.serving.source import Source

if TYPE_CHECKING:
    from kgrec.explain.steering import Steering
    from kgrec.serving.ranker import Ranker


class Question:
    def __init__(self, source: Source, skip_unknown: bool = False) -> None:
        self._source, self._skips, self._unknown = source, skip_unknown, dict[str, None]()

    @property
    def unknown(self) -> tuple[str, ...]:
        return tuple(self._unknown)

    def item(self, given: Id) -> str | None:
        """None if it is passed over."""
        if self._skips and not self._source.titles.knows(str(given)):
            return self._unknown.setdefault(str(given))
        return self._source.titles.find(str(given))

    def items(self, given: object) -> list[str]:
        return [*dict.fromkeys(filter(None, map(self.item, self._listed(given))))]

    def user(
        self, user: Id | None, history: Ids | None, ratings: Ratings | None, basket: object = None
    ) -> str | None:
        if (user is None) == (history is None) and (user is not None or basket is None):
            raise KgrecError("Give either a user or a history.")
        if ratings is not None and history is None:
            raise KgrecError("Ratings go with a history. A user's own are read from the graph.")
        return None if user is None else self._source.user_id(user)

    def history(
        self,
        user: str | None,
        items: Ids | None,
        ratings: Ratings | None,
        basket: Sequence[str] = (),
    ) -> History:
        found = (
            self._of_user(user) if user else self._typed(() if items is None else items, ratings)
        )
        return found.with_basket(basket) if basket else found

    def filters(
        self,
        allow: object = None,
        deny: object = (),
        where: Where = (),
        max_per: MaxPer = (),
        among: Among = "new",
        candidates: object = None,
    ) -> Filters:
        allowed = None if allow is None else self._on_offer(allow)
        if candidates is not None:
            given, among = self._on_offer(candidates), "all" if among == "new" else among
            allowed = given if allowed is None else [*filter({*allowed}.__contains__, given)]
        asked = conditions(where), among, caps(max_per), candidates is not None
        return Filters(allowed, self._on_offer(deny), *asked)

    def steering(
        self, ranker: "Ranker", history: History, more: list[str], less: list[str]
    ) -> "Steering | None":
        if len(more) + len(less) > MOST_STEERING:
            raise KgrecError(f"Give `more` and `less` at most {MOST_STEERING} times in all.")

        def found(name: str) -> str:
            if ranker.index.names_links(name):
                return name
            try:
                item = self._source.titles.find(name)
            except NotFoundError as error:
                types = ", ".join(ranker.model.catalogue.types)
                raise NotFoundError(f"{error} Or give TYPE=VALUE, or a type: {types}.") from None
            if item not in history.items:
                raise KgrecError(f"{name!r} is not in the history, so it has no paths to scale.")
            return item

        return ranker.steering([*map(found, more)], [*map(found, less)])

    def _of_user(self, user: str) -> History:
        try:
            return self._source.history_of(user)
        except NotFoundError:
            if not self._skips:
                raise
        self._unknown[user] = None
        return History()

    def _typed(self, items: object, ratings: Ratings | None) -> History:
        if len(listed := self._listed(items)) > LONGEST_HISTORY:
            raise KgrecError(
                f"The history has {len(listed):,} items, and the limit is {LONGEST_HISTORY:,}. "
                "Give the latest ones."
            )
        ids = [*map(self.item, listed)]
        if ratings is None:
            return History.of([*filter(None, ids)])
        if len(given := list(ratings)) != len(ids):
            raise KgrecError(
                f"The history has {len(ids):,} items and {len(given):,} ratings. "
                "Give one for each item, or none."
            )
        return History.of([*filter(None, ids)], compress(given, ids), self._source.scale)

    def _on_offer(self, items: object) -> list[str]:
        """An application's lists may outlive an item, so the retired are passed over."""
        retired = self._source.titles.retired
        return self.items([item for item in self._listed(items) if item not in retired])

    def _listed(self, items: object) -> list[str]:
        """One text may list several items, as on the command line."""
        return self._source.titles.split(items) if isinstance(items, str) else as_list(items)
