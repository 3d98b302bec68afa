"""The one shape in which every source reaches the graph, and in which the graph is read back."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from kgrec.events import EVENT, all_events, merge_repeats, with_whole_counts

# For each table, its columns with their type and the value that stands in where one is absent.
COLUMNS: dict[str, dict[str, tuple[str, Any]]] = {
    "interactions": {
        "user": ("str", None),
        "item": ("str", None),
        "rating": ("float64", None),
        "time": ("float64", None),
        "count": ("float64", 1),  # int64 where all are whole
        "test": ("bool", False),
        "valid": ("bool", False),
        "kind": ("str", None),
    },
    "items": {
        "id": ("str", None),
        "name": ("str", None),
        "year": ("Int64", None),
        "text": ("str", None),
    },
    "values": {
        "item": ("str", None),
        "type": ("str", None),
        "id": ("str", None),
        "name": ("str", None),
    },
    "relations": {
        "source": ("str", None),
        "target": ("str", None),
        "type": ("str", None),
        "value": ("str", None),
        "derived": ("bool", False),
    },
}
PARENT = ["type", "id", "parent_type", "parent"]


@dataclass
class Skipped:
    reason: str
    rows: int
    first_lines: list[int]


@dataclass
class FileAccount:
    """What became of a file's rows: `read` is `loaded` plus `merged` plus all that were skipped."""

    file: str
    read: int
    loaded: int
    merged: int = 0
    skipped: list[Skipped] = field(default_factory=list)


@dataclass
class Tables:
    """A dataset as data frames with the columns of `COLUMNS`. Ids are the source's own, as text.

    interactions  in the source's row order. `time` is in Unix seconds. `test` and `valid` mark the
                  rows that the source itself holds out. A row without a `kind` is of the `goal`.
    items         the catalogue. Items that only the other tables name are added by `tidy`.
    values        one row for each item and value, such as a film and its director.
    relations     item-item edges. A loader gives only those stated outright, never `derived` ones.
    repeats       made by `tidy`: every event of the pairs whose rows it has merged, oldest first.
    parents       with the columns of `PARENT`. A value is given by its id or its name.
    properties    `item`, and columns of numbers, booleans or texts to filter by.
    users         `user`, and such columns, by which those without a history are grouped.
    """

    name: str
    interactions: pd.DataFrame
    items: pd.DataFrame = field(default_factory=pd.DataFrame)
    values: pd.DataFrame = field(default_factory=pd.DataFrame)
    relations: pd.DataFrame = field(default_factory=pd.DataFrame)
    ordered: bool = False  # whether (time, row order) is the order in which things happened
    domain: str = "item"  # a key of kgrec.domains.DOMAINS
    accounts: list[FileAccount] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)  # for the user, such as how many credits matched
    # The rest matters to an append only. The `item` and `type` of which `values` holds all values,
    # so that any others go:
    replaced: pd.DataFrame | None = None
    # What the loader guessed, as JSON holds it, and a way to read the same source by a dataset's
    # earlier guesses and its values, since a few new rows are too few to guess by:
    choices: dict[str, Any] = field(default_factory=dict)
    reread: "Callable[[Tables, dict[str, Any], pd.DataFrame], Tables] | None" = None
    only_to_append: str = ""  # why these tables cannot be a whole dataset
    repeats: pd.DataFrame = field(default_factory=pd.DataFrame)
    parents: pd.DataFrame = field(default_factory=pd.DataFrame)
    properties: pd.DataFrame = field(default_factory=lambda: pd.DataFrame(columns=["item"]))
    users: pd.DataFrame = field(default_factory=lambda: pd.DataFrame(columns=["user"]))
    goal: str = ""  # the kind of event to predict, unless that is plainly the purchases

    @property
    def kinds(self) -> set[str]:
        """Of the events of tidied tables."""
        columns = (rows["kind"] for rows in (self.interactions, self.repeats) if len(rows))
        return {kind for column in columns for kind in column.dropna().unique()}

    @property
    def user_ids(self) -> pd.Series:
        """With those who have only attributes."""
        active = self.interactions["user"].drop_duplicates()
        everyone: pd.Series = pd.concat([active, self.users["user"].astype("str")])
        return everyone.drop_duplicates()

    def tidy(self) -> Self:
        """Give every table all its columns, merge repeats and complete the catalogue."""
        interactions, items, values, relations = (
            _with_columns(getattr(self, table), columns) for table, columns in COLUMNS.items()
        )
        columns = interactions["item"], values["item"], relations["source"], relations["target"]
        named = pd.Series(pd.concat([*columns, self.properties["item"].astype("str")]).unique())
        unlisted = named[~among(named, items["id"])].to_frame("id")
        items = pd.concat([items, _with_columns(unlisted, COLUMNS["items"])])
        interactions["kind"] = interactions["kind"].str.strip().str.lower().replace("", None)
        pairs, repeats = merge_repeats(interactions := interactions.fillna({"count": 1}))
        if len(repeats) and len(self.repeats):
            pairs, repeats = merge_repeats(all_events(interactions, self.repeats))
        return replace(
            self,
            interactions=with_whole_counts(pairs),
            repeats=repeats[EVENT] if len(repeats) else self.repeats,
            items=_named(items.drop_duplicates("id", ignore_index=True)),
            values=_named(values.drop_duplicates(["item", "type", "id"], ignore_index=True)),
            relations=relations.drop_duplicates(ignore_index=True),
        )


def among(ids: pd.Series, wanted: "pd.Series | pd.Index") -> pd.Series:
    """As `isin`, which is slow where many texts are wanted."""
    texts = (pa.array(each, pa.large_string()) for each in (ids, wanted))
    return pd.Series(np.asarray(pc.is_in(*texts)), ids.index)


def rows_among(rows: pd.DataFrame, others: pd.DataFrame, key: list[str]) -> np.ndarray:
    joined = rows[key].merge(others[key].drop_duplicates(), how="left", indicator=True)
    return (joined["_merge"] == "both").to_numpy()


def _with_columns(frame: pd.DataFrame, columns: dict[str, tuple[str, Any]]) -> pd.DataFrame:
    absent = {name: default for name, (_, default) in columns.items() if name not in frame}
    types = {name: dtype for name, (dtype, _) in columns.items()}
    return frame.assign(**absent)[list(columns)].astype(types).reset_index(drop=True)


def _named(frame: pd.DataFrame) -> pd.DataFrame:
    return frame.assign(name=frame["name"].fillna(frame["id"]))


def with_one_name_each(values: pd.DataFrame) -> pd.DataFrame:
    """A value is one node, so the first of its names stands."""
    return values.assign(name=values.groupby(["type", "id"])["name"].transform("first"))
