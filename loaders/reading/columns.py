"""Which of a file's columns is the user, the item, the rating and so on."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Self

from kgrec.errors import KgrecError
from kgrec.properties import key as key

from .rows import Rows, shortened


@dataclass(frozen=True)
class Role:
    """What a column is for. Of its usual names, earlier groups win over later ones."""

    name: str
    usual: tuple[str, ...]  # each a group of equally likely patterns for `key`, between spaces
    flag: str | None = None
    required: bool = False
    chosen: str | None = None  # the column that the user named

    def named(self, column: str | None) -> Self:
        return replace(self, chosen=column)

    def candidates(self, columns: Sequence[str]) -> list[str]:
        if self.chosen in columns:
            return [str(self.chosen)]
        groups = [key(self.chosen)] if self.chosen else [g.replace(" ", "|") for g in self.usual]
        fitting = ([each for each in columns if re.fullmatch(group, key(each))] for group in groups)
        return next(filter(None, fitting), [])


def relation_type(column: str) -> str:
    return re.sub(r"[\W_]+", "_", column.lower()).strip("_")


def header_score(cells: Sequence[str], roles: Iterable[Role]) -> int:
    """How many roles would find their column if these cells were the header."""
    return sum(bool(role.candidates(cells)) for role in roles)


def take_roles(rows: Rows, roles: Iterable[Role]) -> tuple[dict[str, str], dict[str, str]]:
    """Call columns by their roles, and the others `column NAME`. Returns both old names."""
    columns, found = list(rows.frame.columns), dict[str, str]()
    for role in sorted(roles, key=lambda role: not role.chosen):
        best = role.candidates([column for column in columns if column not in found.values()])
        if len(best) > 1:
            remedy = f"Pass {role.flag} COLUMN" if role.flag else "Rename or remove one of them"
            raise KgrecError(
                f"{rows.name} has several columns that could be the {role.name}: "
                f"{listing(best)}. {remedy}."
            )
        if best:
            found[role.name] = best[0]
        elif role.required or role.chosen:
            raise not_found(rows.name, role, columns)
    others = {f"column {name}": name for name in columns if name not in found.values()}
    rows.frame = rows.frame.rename(columns={name: new for new, name in (found | others).items()})
    return found, others


def is_data(header: Iterable[str]) -> bool:
    """Whether a line that was taken for the header has numbers or codes, as a row would."""
    return any(re.fullmatch(r"[-\d.]+'*|\w{0,2}\d{3}\w*", name) for name in header)


def listing(columns: Sequence[object]) -> str:
    shown = ", ".join(repr(shortened(str(column))) for column in columns[:30])
    return shown + ", …" * (len(columns) > 30)


def not_found(file: str, role: Role, columns: list[str]) -> KgrecError:
    wanted = f"column {role.chosen!r}" if role.chosen else f"{role.name} column that kgrec knows"
    remedy = f"Name one with {role.flag}" if role.flag else f"Call one {role.name!r}"
    if len(columns) == 1:
        remedy = "Check what parts its cells" + ", and pass it as --separator" * bool(role.flag)
    elif is_data(columns) and not role.chosen:
        remedy = "If that line is data, add a header line"
        remedy += " or pass --no-header" * (role.flag in ("--user-col", "--item-col"))
    return KgrecError(f"{file} has no {wanted}. Its columns are {listing(columns)}. {remedy}.")
