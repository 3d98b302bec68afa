"""The user's files about items, read one after another and checked against the interactions."""

from dataclasses import dataclass, field, replace

import pandas as pd

from kgrec.errors import KgrecError

from ..reading.columns import Role, find_columns, key, listing, take_roles
from ..reading.rows import Rows
from ..reading.sources import ReadOptions, Source, read_table
from . import items as own
from .value_columns import ITEMS, ValueColumns

_ID_COLUMNS = ("item", "source", "target")
_ENOUGH_TO_TELL = 20  # so few items may all be missing by chance


@dataclass
class ItemFiles:
    reading: ReadOptions
    item_column: str  # as the interactions call it
    id_column: str | None  # as the user says that these files call it
    wanted: list[str]  # the --relation columns
    list_separator: str | None
    items: pd.DataFrame = field(default_factory=pd.DataFrame)
    values: list[pd.DataFrame] = field(default_factory=lambda: [pd.DataFrame()])
    columns: list[ValueColumns] = field(default_factory=list)
    mismatch: str = ""  # fine in an append, whose items need not be those of its interactions
    relations: pd.DataFrame = field(default_factory=pd.DataFrame)
    files: list[Rows] = field(default_factory=list)
    seen: list[str] = field(default_factory=list)  # the columns that could have been relations

    def add_wide(self, source: Source, details: list[Role]) -> None:
        rows, others = self._read(source, "items", [*details, own.YEAR])
        self.add_columns(ITEMS, rows, others, self.chosen(others))
        self.items = own.catalogue(rows)
        rows.merge(["item"])

    def add_long(self, source: Source) -> None:
        rows, others = self._read(source, "attributes", [own.TYPE, own.VALUE, own.VALUE_NAME])
        if "type" in rows.frame and "value" in rows.frame:
            self.values.append(own.long_values(rows))
        elif len(others) == 1 and len(rows.frame.columns) == 2:  # such as movieId,genre
            self.add_columns("attributes", rows, others, list(others))
            rows.merge(list(rows.frame.columns))
        else:
            columns = [others.get(column, column) for column in rows.frame.columns]
            raise KgrecError(
                f"{rows.name} has the columns {listing(columns)}. Call them item, type and value, "
                "or pass the file as --items if each column is a type."
            )

    def add_pairs(self, source: Source) -> None:
        roles = [own.SOURCE, own.TARGET, own.TYPE]
        rows = read_table(source, roles, self.reading, "relations")
        take_roles(rows, find_columns(rows, roles))
        self.relations = own.given_relations(rows)
        self.files.append(rows)

    def chosen(self, others: dict[str, str]) -> list[str] | None:
        if not self.wanted:
            return None
        fresh = {key(name) for name in self.wanted} - {key(name) for name in self.seen}
        return [column for column, name in others.items() if key(name) in fresh]

    def add_columns(
        self, role: str, rows: Rows, others: dict[str, str], named: list[str] | None
    ) -> None:
        if others:
            columns = ValueColumns(role, rows, others, named, self.list_separator)
            columns.read({})
            self.columns.append(columns)
            self.values.append(columns.values)
            self.seen += others.values()
            rows.notes += columns.notes

    def check(self, events: Rows) -> None:
        for name in self.wanted:
            if key(name) not in map(key, self.seen):
                raise KgrecError(
                    f"There is no column {name!r} to relate items by. "
                    f"Pass --relation with one of: {listing(self.seen) or 'none is left'}."
                )
        used = events["item"].drop_duplicates()
        for rows in self.files:
            ids = pd.concat(rows[column] for column in _ID_COLUMNS if column in rows.frame)
            unknown = used[~used.isin(ids)]
            if len(ids) and len(used) and len(unknown) == len(used):
                problem = (
                    f"{rows.name} and {events.name} share no item: one has ids such as "
                    f"{ids.iloc[0]!r} and the other {used.iloc[0]!r}. Ids must be typed alike"
                )
                if len(used) >= _ENOUGH_TO_TELL and "item" in rows.frame:
                    self.mismatch = f"{problem}. Check the files, and --id-col."
                rows.notes.append(f"{problem}.")
            elif len(unknown) and rows is self.files[0] and len(self.items):
                rows.notes.append(
                    f"{len(unknown):,} items of {events.name} are not in {rows.name}, such as "
                    f"{listing(unknown.tolist()[:3])}. They are known by their ids."
                )

    def _read(self, source: Source, label: str, roles: list[Role]) -> tuple[Rows, dict[str, str]]:
        usual = own.LISTED_ITEM.usual
        if not self.item_column.isdigit():
            usual = (key(self.item_column), *usual)
        item = replace(own.LISTED_ITEM, usual=usual, chosen=self.id_column)
        rows = read_table(source, [item, *roles], self.reading, label)
        found = find_columns(rows, [item, *roles])
        wanted = {key(name) for name in self.wanted}
        also_relations = {f"column {c}": c for c in found.values() if key(c) in wanted}
        copies = {copy: rows[column] for copy, column in also_relations.items()}
        others = take_roles(rows, found) | also_relations
        rows.frame = rows.frame.assign(**copies)
        own.require_exact_ids(rows, "item")
        self.files.append(rows)
        return rows, others
