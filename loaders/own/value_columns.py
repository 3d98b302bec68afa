"""Columns of items' values. They are kept, so that an append can read them as its dataset did."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import pandas as pd

from kgrec.tables import Tables

from ..reading.columns import listing, relation_type
from ..reading.rows import Rows
from ..reading.values import Lists, value_table
from .items import check_types, is_likely_relation

ITEMS = "items"
_KEY = ["item", "type", "id"]


@dataclass
class ValueColumns:
    """One file's. A choice is None for a column that is no relation, and else its `Lists`."""

    role: str  # the option that the file was given with
    rows: Rows
    names: dict[str, str]  # for each of the frame's other columns, what the file calls it
    named: list[str] | None  # the columns that the user chose, if they chose any
    separator: str | None
    values: pd.DataFrame = field(default_factory=pd.DataFrame)
    replaced: pd.DataFrame = field(default_factory=pd.DataFrame)
    choices: dict[str, Any] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)

    def read(self, earlier: Mapping[str, Any], known: pd.DataFrame | None = None) -> None:
        """`known` holds the values of the dataset that made the `earlier` choices."""
        rows, parts, used = self.rows, dict[str, pd.Series](), []
        self.choices = {}
        for column, name in sorted(self.names.items(), key=lambda pair: relation_type(pair[1])):
            kind = relation_type(name)
            key, stored = f"{self.role} {kind}", _of_type(known, kind)
            before = earlier.get(key, {} if stored and self.role == ITEMS else None)
            if not self._is_relation(column, before, decided=key in earlier):
                if known is None and (rows[column] != "").any():
                    self.choices.setdefault(key, None)
                continue
            # In a file of interactions, an item's cells repeat on each of its rows.
            cells = rows[column][~rows.frame.duplicated(["item", column])]
            lists = Lists.of(cells, self.separator, None if before is None else Lists(**before))
            values, self.choices[key] = lists.split(cells, stored), vars(lists)
            parts[kind] = pd.concat([parts[kind], values]) if kind in parts else values
            used.append(column)
        check_types(rows, parts)
        self.values = value_table(rows, "item", parts)
        if self.role == ITEMS:
            types = pd.DataFrame({"type": list(parts)})
            self.replaced = rows.frame[["item"]].drop_duplicates().merge(types, how="cross")
        self.notes = self._describe(used)
        self.rows = replace(rows, skipped={})  # the loader goes on with the original

    def _is_relation(self, column: str, before: object, *, decided: bool) -> bool:
        if self.named is not None:
            return column in self.named
        if decided or before is not None:
            return before is not None
        cells, name = self.rows[column], self.names[column]
        return self.role == ITEMS and is_likely_relation(name, cells, self.separator)

    def _describe(self, used: list[str]) -> list[str]:
        file, others = self.rows.name, [c for c in self.names if c not in used]
        taken = [name for column, name in self.names.items() if column in used]
        unused = [self.names[column] for column in others if (self.rows[column] != "").any()]
        notes = [f"{file}: relations from {listing(taken)}."] if taken else []
        if unused:
            notes.append(
                f"{file}: not used: {listing(unused)}. --relation COLUMN chooses relations."
            )
        return notes


def read_as_before(
    files: Sequence[ValueColumns], tables: Tables, earlier: Mapping[str, Any], known: pd.DataFrame
) -> Tables:
    """The tables, with only what the first reading of these files gave them changed."""
    values, notes, again = tables.values, tables.notes, [replace(file) for file in files]
    for first, second in zip(files, again, strict=True):
        second.read(earlier, known)
        guessed, meant = _keys(first.values), _keys(second.values)
        gained = second.values[~meant.isin(guessed)]
        values = pd.concat([values[~_keys(values).isin(guessed.difference(meant))], gained])
        notes = [note for note in notes if note not in first.notes] + second.notes
    return replace(tables, values=values, notes=notes, **together(again))


def together(files: Sequence[ValueColumns]) -> dict[str, Any]:
    """The fields of `Tables` that say how these files were read."""
    return {
        "replaced": pd.concat([pd.DataFrame(columns=_KEY[:2]), *(file.replaced for file in files)]),
        "choices": {key: choice for file in files for key, choice in file.choices.items()},
    }


def _of_type(values: pd.DataFrame | None, kind: str) -> list[str]:
    return [] if values is None else values["id"][values["type"] == kind].unique().tolist()


def _keys(values: pd.DataFrame) -> pd.MultiIndex:
    return pd.MultiIndex.from_frame(values.reindex(columns=_KEY).astype("str"))
