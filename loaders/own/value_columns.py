"""Columns of values and properties. They are kept, so that an append can reread them."""

import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import pandas as pd

from kgrec.errors import KgrecError
from kgrec.properties import RESERVED, Type
from kgrec.tables import Tables

from ..cells.lists import Lists
from ..cells.values import one_spelling, unpacked, value_table
from ..reading.columns import key, listing, relation_type
from ..reading.rows import Rows, shortened
from .items import check_types, is_likely_relation
from .properties import typed_columns

ITEMS, USERS = "items", "users"
_KEY = ["item", "type", "id"]


@dataclass
class ValueColumns:
    """One file's columns that have no other role."""

    role: str  # the option that the file was given with
    rows: Rows
    names: dict[str, str]  # for each of the frame's other columns, what the file calls it
    chosen: list[str] | None  # the columns that the user named, if they named any
    eligible: list[str]  # those that may be taken for relations otherwise

    @property
    def owner(self) -> str:
        return "user" if self.role == USERS else "item"

    def is_relation(self, column: str, before: object, *, decided: bool) -> bool:
        if self.chosen is not None:
            return column in self.chosen
        if decided or before is not None:
            return before is not None
        once = self.rows.frame.drop_duplicates("item") if column in self.eligible else None
        return once is not None and is_likely_relation(self.names[column], once[column])


@dataclass(frozen=True)
class ColumnOptions:
    separators: Mapping[str, str]  # by a column's `key`, or by "" for all
    properties: Mapping[str, Type | None]  # by name, with the type if the user stated it
    decimal: str | None


@dataclass
class _Reading:
    """`earlier` holds the choices of the dataset that is appended to, and `known` its values.

    A choice is None for a column that is no relation, and else its `Lists`.
    """

    options: ColumnOptions
    earlier: Mapping[str, Any] = field(default_factory=dict)
    known: pd.DataFrame | None = None
    replaced: pd.DataFrame = field(default_factory=lambda: pd.DataFrame(columns=_KEY[:2]))
    choices: dict[str, Any] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    unsettled: list[str] = field(default_factory=list)

    def values(self, files: Sequence[ValueColumns], listed: pd.DataFrame) -> pd.DataFrame:
        parts = (self._read(file) for file in files if file.role != USERS)
        return one_spelling(pd.concat([*parts, listed]), self.known)

    def properties(self, files: Sequence[ValueColumns]) -> dict[str, pd.DataFrame]:
        """The fields of `Tables` for them. The file of items has the last word."""
        found = {owner: [pd.DataFrame({owner: pd.Series(dtype="str")})] for owner in RESERVED}
        for file in reversed(files):
            types = {name: type_ for name, type_ in self.options.properties.items() if type_}
            types |= self.earlier.get(f"{file.owner} properties", {})
            try:
                if columns := self._property_columns(file):
                    asked = file.owner, columns, types, self.options.decimal
                    found[file.owner].append(typed_columns(file.rows, *asked))
            except KgrecError as error:
                self.unsettled.append(str(error))
        return {"properties": pd.concat(found["item"]), "users": pd.concat(found["user"])}

    def _property_columns(self, file: ValueColumns) -> dict[str, str]:
        if file.role == USERS:
            return file.names
        named = (*self.options.properties, *self.earlier.get("item properties", ()))
        names = {key(name): name for name in named}
        return {
            column: names[key(name)] for column, name in file.names.items() if key(name) in names
        }

    def _read(self, file: ValueColumns) -> pd.DataFrame:
        rows, parts, used = file.rows, dict[str, pd.Series](), []
        if typed := self._property_columns(file):
            self.notes.append(f"{rows.name}: properties from {listing([*typed.values()])}.")
            file = replace(file, names={c: n for c, n in file.names.items() if c not in typed})
        for column, name in sorted(file.names.items(), key=lambda pair: relation_type(pair[1])):
            kind = relation_type(name)
            choice, stored = f"{file.role} {kind}", self._stored(kind)
            before = self.earlier.get(choice, {} if stored and file.role == ITEMS else None)
            if not file.is_relation(column, before, decided=choice in self.earlier):
                if self.known is None and (rows[column] != "").any():
                    self.choices.setdefault(choice, None)
                continue
            # In a file of interactions, an item's cells repeat on each of its rows.
            cells = unpacked(rows[column][~rows.frame.duplicated(["item", column])])
            lists = self._lists(rows.name, name, cells, None if before is None else Lists(**before))
            values, self.choices[choice] = lists.split(cells, stored), vars(lists)
            parts[kind] = pd.concat([parts[kind], values]) if kind in parts else values
            used.append(column)
        check_types(rows, parts)
        if file.role == ITEMS:
            types = pd.DataFrame({"type": list(parts)})
            self.replaced = rows.frame[["item"]].drop_duplicates().merge(types, how="cross")
        self._describe(file, used)
        return value_table(rows, "item", parts)

    def _lists(self, file: str, name: str, cells: pd.Series, before: Lists | None) -> Lists:
        separators = self.options.separators
        if (separator := separators.get(key(name), separators.get(""))) is not None:
            return Lists(separator)
        if lists := Lists.of(cells, relation_type(name), before):
            return lists
        example = shortened(cells[cells.str.contains(",")].iloc[0])
        self.unsettled.append(
            f"{file}: the commas of the column {name!r} may part values or belong to a name, as in "
            f"{example!r}. Pass --list-separator {shlex.quote(f'{name}=,')} to split there, or "
            f"--list-separator {shlex.quote(f'{name}=')} to keep its cells whole."
        )
        return Lists()

    def _stored(self, kind: str) -> list[str]:
        known = self.known
        return [] if known is None else known["id"][known["type"] == kind].unique().tolist()

    def _describe(self, file: ValueColumns, used: list[str]) -> None:
        rows, names = file.rows, file.names
        if used:
            self.notes.append(
                f"{rows.name}: relations from {listing([names[c] for c in names if c in used])}."
            )
        if unused := [c for c in names if c not in used and (rows[c] != "").any()]:
            advice = " --relation COLUMN chooses relations." * bool({*unused} & {*file.eligible})
            self.notes.append(
                f"{rows.name}: not used: {listing([names[c] for c in unused])}.{advice}"
            )


def read_values(
    files: Sequence[ValueColumns], listed: pd.DataFrame, options: ColumnOptions
) -> dict[str, Any]:
    """The fields of `Tables` for the values of these columns, and for those `listed` one by one."""
    first = _Reading(options)
    values, properties = first.values(files, listed), first.properties(files)
    # The loader goes on with the original rows.
    kept = [replace(f, rows=Rows(f.rows.name, f.rows.skip_bad_rows, f.rows.frame)) for f in files]

    def reread(tables: Tables, earlier: Mapping[str, Any], known: pd.DataFrame) -> Tables:
        """The tables, with only what the first reading gave them changed."""
        second = _Reading(options, earlier, known)
        meant, typed = second.values(kept, listed), second.properties(kept)
        for file in kept:
            file.rows.check()
        if second.unsettled:
            raise KgrecError("\n".join(second.unsettled))
        stays = ~_keys(tables.values).isin(_keys(values).difference(_keys(meant)))
        return replace(
            tables,
            values=pd.concat([tables.values[stays], meant[~_keys(meant).isin(_keys(values))]]),
            notes=[note for note in tables.notes if note not in first.notes] + second.notes,
            replaced=second.replaced,
            choices=second.choices,
            properties=typed["properties"] if len(typed["properties"]) else tables.properties,
            users=typed["users"] if len(typed["users"]) else tables.users,
        )

    return {
        "values": values,
        **properties,
        "notes": first.notes,
        "replaced": first.replaced,
        "choices": first.choices,
        "reread": reread if files or len(listed) else None,
        "only_to_append": "\n".join(first.unsettled),  # a dataset's earlier rows may settle it
    }


def _keys(values: pd.DataFrame) -> pd.MultiIndex:
    return pd.MultiIndex.from_frame(values.reindex(columns=_KEY).astype("str"))
