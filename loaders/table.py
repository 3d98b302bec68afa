"""The user's own tables: interactions, and optionally items, attributes and relations."""

import re
from dataclasses import replace
from typing import Annotated, Any, get_args

import pandas as pd
import typer

from kgrec.domains import DOMAINS
from kgrec.errors import KgrecError
from kgrec.events import PAIR
from kgrec.properties import Type
from kgrec.request import as_list
from kgrec.tables import Tables

from .cells.times import TimeFormat
from .options import Encoding, PathOrFrame, SkipBadRows, Texts
from .own import items as own
from .own.interactions import (
    COUNT,
    RATING,
    TIME,
    USER,
    given_split,
    has_times,
    parse_interactions,
    take_kinds,
)
from .own.item_files import ItemFiles
from .own.parents import read_parents
from .own.value_columns import ColumnOptions
from .reading.columns import Role, key, listing, take_roles
from .reading.files import File
from .reading.rows import Rows, finished
from .reading.sources import ReadOptions, Source, read_table


def _column(holding: str) -> Any:
    return typer.Option(metavar="COLUMN", help=f"The column of {holding}, if its name is unusual.")


def load(
    interactions: Annotated[
        PathOrFrame | None, typer.Option(help="One row for each event. --append can do without.")
    ] = None,
    items: Annotated[
        PathOrFrame | None,
        typer.Option(help="One row for each item, with its name, genres and so on."),
    ] = None,
    attributes: Annotated[
        PathOrFrame | None, typer.Option(help="Rows of item, type, value.")
    ] = None,
    relations: Annotated[
        PathOrFrame | None, typer.Option(help="Rows of source, target, type.")
    ] = None,
    user_col: Annotated[str | None, _column("user ids")] = None,
    item_col: Annotated[str | None, _column("item ids")] = None,
    rating_col: Annotated[str | None, _column("ratings")] = None,
    time_col: Annotated[str | None, _column("times")] = None,
    count_col: Annotated[str | None, _column("amounts, such as plays or pieces")] = None,
    id_col: Annotated[str | None, _column("ids in --items and --attributes")] = None,
    name_col: Annotated[str | None, _column("items' names")] = None,
    text_col: Annotated[str | None, _column("items' descriptions")] = None,
    relation: Annotated[
        Texts | None,
        typer.Option(metavar="COLUMN", help="A column whose values relate items. Repeatable."),
    ] = None,
    list_separator: Annotated[
        Texts | None,
        typer.Option(
            metavar="[COLUMN=]MARK",
            help="What parts a cell's values. None keeps cells whole, as in author=. Repeatable.",
        ),
    ] = None,
    time_format: Annotated[
        TimeFormat | None, typer.Option(help="How to read times that could be read two ways.")
    ] = None,
    decimal: Annotated[str | None, typer.Option(help="The decimal mark: , or .")] = None,
    separator: Annotated[str | None, typer.Option(help="What parts a line's cells.")] = None,
    no_header: Annotated[
        bool, typer.Option("--no-header", help="The interactions' columns are called 1, 2, 3…")
    ] = False,
    domain: Annotated[
        str, typer.Option(help=f"What the items are: {', '.join(DOMAINS)}.")
    ] = "item",
    encoding: Encoding = "utf-8",
    skip_bad_rows: SkipBadRows = False,
    year_col: Annotated[str | None, _column("items' years")] = None,
    ordered: Annotated[
        bool,
        typer.Option("--ordered", help="The rows are oldest first, though they have no times."),
    ] = False,
    valid: Annotated[
        PathOrFrame | None, typer.Option(help="More interactions, held out for validation.")
    ] = None,
    test: Annotated[
        PathOrFrame | None, typer.Option(help="More interactions, held out for the test.")
    ] = None,
    parents: Annotated[
        PathOrFrame | None,
        typer.Option(help="Values' parents, in columns such as director and country."),
    ] = None,
    property: Annotated[
        Texts | None,
        typer.Option(
            metavar="COLUMN[:text]", help="A column to store on items and filter by. Repeatable."
        ),
    ] = None,
    event_col: Annotated[str | None, _column("kinds of event, such as view and purchase")] = None,
    goal: Annotated[
        str, typer.Option(metavar="KIND", help="The kind to predict, if it is not the purchases.")
    ] = "",
    users: Annotated[
        PathOrFrame | None, typer.Option(help="One row for each user, with their attributes.")
    ] = None,
) -> Tables:
    """Your own CSV, TSV, Parquet, JSON Lines or xlsx files (in Python, data frames too)."""
    _check_choice("--domain", domain, list(DOMAINS))
    _check_choice("--decimal", decimal, [",", "."])
    _check_choice("--time-format", time_format, list(get_args(TimeFormat)))
    reading = ReadOptions(skip_bad_rows, encoding, separator)
    if no_header:
        user_col, item_col = user_col or "1", item_col or "2"
    chosen = (user_col, item_col, rating_col, time_col, count_col)
    roles = [*map(Role.named, (USER, own.ITEM, RATING, TIME, COUNT), chosen)]
    details = [own.NAME.named(name_col), own.TEXT.named(text_col), own.YEAR.named(year_col)]

    def read(source: Source) -> tuple[Rows, dict[str, str], dict[str, str]]:
        rows = read_table(source, roles, replace(reading, header=not no_header), "interactions")
        found, others = take_roles(rows, roles)
        if kind := take_kinds(rows, others, event_col):
            found["kind"] = kind
        parse_interactions(rows, others, decimal, time_format)
        return rows, found, others

    sources = interactions, items, attributes, relations, users, parents
    if (first := next((source for source in sources if source is not None), None)) is None:
        raise KgrecError("Give --interactions or, with --append, a file such as --items.")
    if interactions is None:
        events = Rows("the interactions", frame=pd.DataFrame(columns=PAIR, dtype="str"))
        found, others = {role: role for role in PAIR}, dict[str, str]()
    else:
        events, found, others = read(interactions)
    used = ", ".join(f"{role} from {column!r}" for role, column in found.items())
    events.notes.append(f"{events.name}: {used}.")
    split, held_out = {"train": events}, {"valid": valid, "test": test}
    split |= {part: read(source)[0] for part, source in held_out.items() if source is not None}

    parts = ItemFiles(events, reading, found["item"], id_col, as_list(relation or ()))
    if items is not None:
        parts.add_wide(items, details)
    if attributes is not None:
        parts.add_long(attributes)
    if relations is not None:
        parts.add_pairs(relations)
    if interactions is not None:
        parts.add_from_events(others, details)
    files = [*parts.files, *([] if users is None else [parts.add_users(users, found["user"])])]
    fields = parts.fields(ColumnOptions(_separators(list_separator), _types(property), decimal))
    if parents is not None:
        rows, fields["parents"] = read_parents(parents, reading)
        files.append(rows)
    tables = Tables(
        _name_of(first),
        given_split(split),
        ordered=has_times(events, ordered) or ordered,
        domain=domain,
        goal=goal,
        **fields,
    )
    return finished(tables, [*split.values()][interactions is None :], files)


def _types(given: Texts | None) -> dict[str, Type | None]:
    """By name. The year is always stored."""
    texts = [] if given is None else [text for text in as_list(given) if key(text) != "year"]
    return {
        text.removesuffix(":text"): "text" if text.endswith(":text") else None for text in texts
    }


def _name_of(source: Source) -> str:
    return "table" if isinstance(source, pd.DataFrame) else File.at(source).unpacked_name.stem


def _separators(given: Texts | None) -> dict[str, str]:
    """By a column's `key`, or by "" for all columns."""
    texts = [] if given is None else as_list(given)
    pairs = (re.findall(r"(?s)^(?:(.*?\w.*?)=)?(.*)$", text)[0] for text in texts)
    return {key(column): mark for column, mark in pairs}


def _check_choice(flag: str, given: str | None, choices: list[str]) -> None:
    if given is not None and given not in choices:
        raise KgrecError(f"{flag} cannot be {given!r}. Pass one of {listing(choices)}.")
