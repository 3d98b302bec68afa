"""Tables and a run as a `Source`, with no database."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from kgrec.events import history_order, repeats_of
from kgrec.graph.connection.pipeline import batches
from kgrec.graph.datasets import Dataset
from kgrec.graph.read.lookup import NotFoundError
from kgrec.graph.read.titles import Titles
from kgrec.ids import clean_id
from kgrec.request import History, Id
from kgrec.serving.ranker import Ranker
from kgrec.tables import Tables
from kgrec.training.run import Run

_USERS_PER_BATCH = 200


class InMemory:
    rating_run = None

    def __init__(self, tables: Tables, run: Run) -> None:
        self._name, self._ranker, self.scale = tables.name, Ranker(run), run.info.rating_scale
        self._ranker.filtering.describe(tables.properties)
        items = tables.items[["id", "name", "year"]].astype(object)
        named = items.where(items.notna(), None).itertuples(index=False, name=None)
        self.titles = Titles(Dataset(tables.name, ""), [*named])
        self._rows = tables.interactions.iloc[history_order(tables.interactions)]
        self._pairs = _ByUser(self._rows)
        self._repeats = _ByUser(repeats_of(tables.interactions, tables.repeats))
        self._attributes = tables.users.set_index("user")
        self._users, self._has_kinds = dict.fromkeys(tables.user_ids), bool(tables.goal)

    def ranker(self, run: str | None) -> Ranker:
        return self._ranker

    def user_id(self, given: Id) -> str:
        return clean_id(given, "a user")

    def history_of(self, user: str) -> History:
        if user not in self._users:
            raise NotFoundError.for_user(user, self._name, [*self._users][:3])
        items, ratings, times, kinds = self._pairs.of(user)
        if not items:
            own = self._attributes.loc[[user]].astype(object).iloc[0].dropna()
            return History(attributes={str(name): cell for name, cell in own.items()})
        repeats: dict[str, list[list[object]]] = {}
        for item, *event in zip(*self._repeats.of(user), strict=True):
            for column, cell in zip(repeats.setdefault(item, [[], [], []]), event, strict=True):
                column.append(cell)
        return History(
            items, ratings, times, kinds=kinds if self._has_kinds else (), repeats=repeats
        )

    def histories_of(self, users: Sequence[str] | None) -> Iterator[dict[str, History]]:
        for batch in batches(self._users if users is None else users, _USERS_PER_BATCH):
            yield {user: self.history_of(user) for user in batch}

    def stored_list(self, user: str, k: int) -> None:
        return None

    def users_near(self, weights: Mapping[str, float], limit: int) -> list[str]:
        by_user = self._rows["item"].map(weights).astype(float).groupby(self._rows["user"])
        return list((by_user.sum() / np.sqrt(by_user.size())).nlargest(limit).index)


class _ByUser:
    def __init__(self, rows: pd.DataFrame) -> None:
        rows = rows.reindex(columns=["user", "item", "rating", "time", "kind"])
        self._places = rows.groupby("user").indices
        numbers = rows["rating"].to_numpy(float), rows["time"].to_numpy(float)
        self._columns = (
            rows["item"].to_numpy(object),
            *numbers,
            rows["kind"].to_numpy(object, na_value=""),
        )

    def of(self, user: str) -> list[list[Any]]:
        """The items, ratings, times and kinds."""
        return [column[self._places.get(user, [])].tolist() for column in self._columns]
