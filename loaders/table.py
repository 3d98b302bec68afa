"""The user's own tables: interactions, and optionally items, attributes and relations."""

from dataclasses import replace
from functools import partial
from typing import Annotated, Any

import pandas as pd
import typer

from kgrec.domains import DOMAINS
from kgrec.errors import KgrecError
from kgrec.tables import Tables

from .own import items as own
from .own.item_files import ItemFiles
from .own.value_columns import read_as_before, together
from .reading.columns import Role, find_columns, key, listing, take_roles
from .reading.numerals import parse_counts, parse_numbers
from .reading.options import Encoding, PathOrFrame, SkipBadRows
from .reading.rows import Rows, finished
from .reading.sources import ReadOptions, read_table, source_name
from .reading.times import TimeFormat, parse_times

_PEOPLE = "customer member client viewer listener reader reviewer visitor player account person"
USER = Role(
    "user",
    (
        "userid",
        "uid msno " + " ".join(f"{person}id" for person in _PEOPLE.split()),
        "user",
        f"{_PEOPLE} username",
    ),
    "--user-col",
    required=True,
)
RATING = Role("rating", ("rating", "userrating bookrating stars score overall"), "--rating-col")
TIME = Role(
    "time",
    (
        "timestamp",
        "datetime ts eventtime unixtime unixreviewtime",
        "date",
        "time when",
        "ratedat watchedat playedat viewedat purchasedat orderedat orderdate purchasedate "
        "invoicedate reviewdate ratingdate eventdate watchdate daterated watchedon ratedon",
        "createdat",
    ),
    "--time-col",
)
COUNT = Role("count", ("count", "plays playcount listens listencount views clicks"), "--count-col")

_YEAR_1971 = 31_536_000


def _column(holding: str) -> Any:
    return typer.Option(metavar="COLUMN", help=f"The column of {holding}, if its name is unusual.")


def load(
    interactions: Annotated[PathOrFrame, typer.Option(help="One row for each user and item.")],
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
    count_col: Annotated[str | None, _column("plays or views")] = None,
    id_col: Annotated[str | None, _column("ids in --items and --attributes")] = None,
    name_col: Annotated[str | None, _column("items' names")] = None,
    text_col: Annotated[str | None, _column("items' descriptions")] = None,
    relation: Annotated[
        list[str] | None,
        typer.Option(metavar="COLUMN", help="A column whose values relate items. Repeatable."),
    ] = None,
    list_separator: Annotated[
        str | None, typer.Option(help="What parts a cell's values. '' keeps cells whole.")
    ] = None,
    time_format: Annotated[
        TimeFormat | None, typer.Option(help="How to read times that could be read two ways.")
    ] = None,
    decimal: Annotated[str | None, typer.Option(help="The ratings' decimal mark: , or .")] = None,
    separator: Annotated[str | None, typer.Option(help="What parts a line's cells.")] = None,
    no_header: Annotated[
        bool, typer.Option("--no-header", help="The interactions' columns are called 1, 2, 3…")
    ] = False,
    domain: Annotated[
        str, typer.Option(help=f"What the items are: {', '.join(DOMAINS)}.")
    ] = "item",
    encoding: Encoding = "utf-8",
    skip_bad_rows: SkipBadRows = False,
) -> Tables:
    """Your own CSV, TSV, Parquet, JSON Lines or xlsx files (in Python, data frames too)."""
    _check_choice("--domain", domain, list(DOMAINS))
    _check_choice("--decimal", decimal, [",", "."])
    _check_choice("--time-format", time_format, [form.value for form in TimeFormat])
    reading = ReadOptions(skip_bad_rows, encoding, separator)
    if no_header:
        user_col, item_col = user_col or "1", item_col or "2"
    roles = [
        USER.named(user_col),
        own.ITEM.named(item_col),
        RATING.named(rating_col),
        TIME.named(time_col),
        COUNT.named(count_col),
    ]
    details = [own.NAME.named(name_col), own.TEXT.named(text_col)]
    if items is None:  # a single file may carry its items' names. Its text would be a review's.
        roles += [details[0], *details[1:] * bool(text_col)]
    events = read_table(interactions, roles, replace(reading, header=not no_header), "interactions")
    found = find_columns(events, roles)
    others = take_roles(events, found)
    _parse_interactions(events, others, found, decimal, time_format)

    wanted = [relation] if isinstance(relation, str) else relation or []
    parts = ItemFiles(reading, found["item"], id_col, wanted, list_separator)
    if items is not None:
        parts.add_wide(items, details)
    if attributes is not None:
        parts.add_long(attributes)
    if relations is not None:
        parts.add_pairs(relations)
    parts.add_columns("interactions", events, others, parts.chosen(others))
    parts.check(events)
    if items is None and events.frame.columns.isin(["name", "text"]).any():
        parts.items = own.catalogue(events)
    tables = Tables(
        source_name(interactions),
        events.frame,
        items=parts.items,
        values=pd.concat(parts.values),
        relations=parts.relations,
        ordered=_is_ordered(events),
        domain=domain,
        only_to_append=parts.mismatch,
        reread=partial(read_as_before, parts.columns) if parts.columns else None,
        **together(parts.columns),
    )
    return finished(tables, [events], parts.files)


def _parse_interactions(
    rows: Rows,
    others: dict[str, str],
    found: dict[str, str],
    decimal: str | None,
    time_format: TimeFormat | None,
) -> None:
    own.require_exact_ids(rows, "user", "item")
    if "rating" in found:
        parse_numbers(rows, "rating", decimal)
    if "count" in found:
        parse_counts(rows, "count")
    if "time" in found:
        clock = next((column for column, name in others.items() if key(name) == "time"), None)
        if clock and rows[clock].str.fullmatch(r"(?i)(?:\d\d?:[\d:.]+ ?(?:[ap]m)?)?").all():
            day = rows["time"].str.replace(r"[T ]00:00:00[.0]*$", "", regex=True)
            rows.frame["time"] = (day + " " + rows[clock]).str.strip()
            del others[clock]
        parse_times(rows, "time", time_format and TimeFormat(time_format))
    used = ", ".join(f"{role} from {column!r}" for role, column in found.items())
    rows.notes.append(f"{rows.name}: {used}.")


def _is_ordered(rows: Rows) -> bool:
    untimed = int(rows["time"].isna().sum()) if "time" in rows.frame else len(rows)
    if untimed == len(rows):
        rows.notes.append("There are no times, so histories have no order. See --time-col.")
    elif rows["time"].max() < _YEAR_1971:
        rows.notes.append(f"{rows.name}: the times are too small for dates. They give the order.")
    if 0 < untimed < len(rows):
        rows.notes.append(f"{rows.name}: {untimed:,} rows have no time, and count as the oldest.")
    return 2 * untimed < len(rows)


def _check_choice(flag: str, given: str | None, choices: list[str]) -> None:
    if given is not None and given not in choices:
        raise KgrecError(f"{flag} cannot be {given!r}. Pass one of {listing(choices)}.")
