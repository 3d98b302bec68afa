"""The user's files about items, read one after another and checked against the interactions."""

from dataclasses import dataclass, field, replace
from typing import Any

import pandas as pd

from kgrec.errors import KgrecError
from kgrec.tables import among

from ..reading.columns import Role, is_data, key, listing, not_found, take_roles
from ..reading.rows import Rows
from ..reading.sources import ReadOptions, Source, read_table
from . import items as own
from .interactions import USER, evidence_of_item
from .value_columns import ITEMS, USERS, ColumnOptions, ValueColumns, read_values

_ID_COLUMNS = ("item", "source", "target")
_ENOUGH_TO_TELL = 20  # so few items may all be missing by chance
_TOO_REGULAR_FOR_CHANCE = 3  # rows of an item that agree, where chance would have them differ


@dataclass
class ItemFiles:
    events: Rows
    reading: ReadOptions
    item_column: str  # as the interactions call it
    id_column: str | None  # as the user says that these files call it
    wanted: list[str]  # the --relation columns
    described: Rows | None = None  # the file of items
    listed: pd.DataFrame = field(default_factory=pd.DataFrame)  # values from a file of one to a row
    columns: list[ValueColumns] = field(default_factory=list)
    relations: pd.DataFrame = field(default_factory=pd.DataFrame)
    files: list[Rows] = field(default_factory=list)

    def add_wide(self, source: Source, details: list[Role]) -> None:
        self.described, others = self._read(source, ITEMS, details)
        self._add_columns(ITEMS, self.described, others, list(others))

    def add_long(self, source: Source) -> None:
        rows, others = self._read(source, "attributes", [own.TYPE, own.VALUE, own.VALUE_NAME])
        if "type" in rows.frame and "value" in rows.frame:
            self.listed = own.long_values(rows)
        elif len(others) == 1 and len(rows.frame.columns) == 2:  # such as movieId,genre
            rows.merge(list(rows.frame.columns))
            self.columns.append(ValueColumns("attributes", rows, others, list(others), []))
        else:
            columns = [others.get(column, column) for column in rows.frame.columns]
            raise KgrecError(
                f"{rows.name} has the columns {listing(columns)}. Call them item, type and value, "
                "or pass the file as --items if each column is a type."
            )

    def add_pairs(self, source: Source) -> None:
        roles = [own.SOURCE, own.TARGET, own.TYPE]
        rows = read_table(source, roles, self.reading, "relations")
        take_roles(rows, roles)
        self.relations = own.given_relations(rows)
        self.files.append(rows)

    def add_users(self, source: Source, column: str) -> Rows:
        """`column` is what the interactions call their users."""
        role = replace(USER, usual=(key(column), *USER.usual[:2], "id", *USER.usual[2:]), flag=None)
        rows = read_table(source, [role], self.reading, USERS)
        _, others = take_roles(rows, [role])
        own.require_exact_ids(rows, "user")
        self.columns.append(ValueColumns(USERS, rows, others, [], []))
        return rows

    def add_from_events(self, others: dict[str, str], details: list[Role]) -> None:
        """Without a file of items, the interactions' other columns may describe them."""
        eligible = []
        if self.described is None:
            rows = self.events
            evidence = evidence_of_item(rows, others)
            # Only an item's repeats show that a text or a year is its own, and not the event's.
            fitting = [
                name
                for name, found in evidence.items()
                if found > 0 or (found == 0 and key(name) not in ("text", "year"))
            ]
            for role in details:
                for name in role.candidates([*evidence] if role.chosen else fitting)[:1]:
                    rows.frame[role.name] = rows[f"column {name}"]
                    rows.notes.append(f"{rows.name}: the items' {role.name} from {name!r}.")
                    if key(name) not in map(key, self.wanted):
                        others.pop(f"column {name}", None)
                if role.chosen and role.name not in rows.frame:
                    raise not_found(rows.name, role, [*evidence])
            eligible = [
                column
                for column, name in others.items()
                if evidence[name] >= _TOO_REGULAR_FOR_CHANCE * (not own.is_usual_relation(name))
            ]
        self._add_columns("interactions", self.events, others, eligible)

    def fields(self, options: ColumnOptions) -> dict[str, Any]:
        """Those of `Tables` that describe the items and the users."""
        names = [n for file in self.columns if file.role != USERS for n in file.names.values()]
        for flag, given, use in (
            ("--relation", self.wanted, "relate items by"),
            ("--list-separator", options.separators, "relate items by"),
            ("--property", options.properties, "store"),
        ):
            if unknown := [name for name in given if name and key(name) not in map(key, names)]:
                raise KgrecError(
                    f"There is no column {unknown[0]!r} to {use}. "
                    f"Pass {flag} with one of: {listing(names) or 'none is left'}."
                )
        if both := [name for name in options.properties if key(name) in map(key, self.wanted)]:
            raise KgrecError(f"Pass {both[0]!r} to --property or to --relation, and not to both.")
        fields = read_values(self.columns, self.listed, options)
        if self.files and (mismatch := self._mismatch()):
            fields["only_to_append"] = mismatch
        if self.described is not None:
            fields["items"] = own.catalogue(self.described)
            self.described.merge(["item"])
        elif self.events.frame.columns.isin(["name", "text", "year"]).any():
            fields["items"] = own.catalogue(self.events)
        return fields | {"relations": self.relations}

    def _add_columns(
        self, role: str, rows: Rows, others: dict[str, str], eligible: list[str]
    ) -> None:
        seen = {key(name) for file in self.columns for name in file.names.values()}
        fresh = {key(name) for name in self.wanted} - seen
        chosen = [column for column, name in others.items() if key(name) in fresh]
        if others:
            self.columns.append(
                ValueColumns(role, rows, others, chosen if self.wanted else None, eligible)
            )

    def _mismatch(self) -> str:
        """Fine in an append, whose items need not be those of its interactions."""
        used, mismatch = self.events["item"].drop_duplicates(), ""
        for rows in self.files:
            ids = pd.concat(rows[column] for column in _ID_COLUMNS if column in rows.frame)
            unknown = used[~among(used, ids)]
            if len(ids) and len(used) and len(unknown) == len(used):
                problem = (
                    f"{rows.name} and {self.events.name} share no item: one has ids such as "
                    f"{ids.iloc[0]!r} and the other {used.iloc[0]!r}. Ids must be typed alike"
                )
                if len(used) >= _ENOUGH_TO_TELL and "item" in rows.frame:
                    mismatch = f"{problem}. Check the files, and --id-col."
                rows.notes.append(f"{problem}.")
            elif len(unknown) and rows is self.described:
                rows.notes.append(
                    f"{len(unknown):,} items of {self.events.name} are not in {rows.name}, such as "
                    f"{listing(unknown.tolist()[:3])}. They are known by their ids."
                )
        return mismatch

    def _read(self, source: Source, label: str, roles: list[Role]) -> tuple[Rows, dict[str, str]]:
        usual = own.LISTED_ITEM.usual
        if not self.item_column.isdigit():
            usual = (key(self.item_column), *usual)
        item = replace(own.LISTED_ITEM, usual=usual, chosen=self.id_column)
        rows = read_table(source, [item, *roles], self.reading, label)
        header = list(rows.frame.columns)
        has_id = self.events["item"].isin(header[:1]).any()
        if (
            header
            and not item.candidates(header)
            and (has_id or is_data(header[:1]))
            and not isinstance(source, pd.DataFrame)
        ):
            rows = read_table(source, [], replace(self.reading, header=False), label)
            _name_columns(rows, label)
            item = own.LISTED_ITEM
        found, others = take_roles(rows, [item, *roles])
        for role, name in found.items():
            if key(name) in map(key, self.wanted):
                others[f"column {name}"], rows.frame[f"column {name}"] = name, rows[role]
        own.require_exact_ids(rows, "item")
        self.files.append(rows)
        return rows, others


def _name_columns(rows: Rows, label: str) -> None:
    """For a file without a header: triples, or an id and a title before anything else."""
    cells = [column for _, column in rows.frame.items()]
    names = ["item", *(f"column_{number}" for number in range(2, len(cells) + 1))]
    if label != ITEMS and len(cells) == 3 and cells[1].nunique() <= cells[2].nunique():
        names[1:] = ["type", "value"]
    elif label == ITEMS and cells[1:] and cells[1].nunique() > 0.8 * len(rows):
        names[1] = "title"
        if len(cells) == 3 and cells[1].str.contains(r"\(\d{4}\)$").mean() > 0.5:
            names[2] = "genre"  # MovieLens's layout, which other sets of films have taken over
    elif len(cells) != 2:
        raise KgrecError(f"{rows.name} has no header. Add a header line that names its columns.")
    rows.frame = rows.frame.set_axis(names, axis="columns")
    rows.notes.append(
        f"{rows.name} has no header, so its columns were taken for {listing(names)}. "
        "Add a header line to name them."
    )
