"""The user's interactions: their usual columns, and those that describe the item instead."""

from collections.abc import Mapping

import pandas as pd

from kgrec.kinds import MOST_KINDS, usual_verb

from ..cells.numerals import parse_counts, parse_numbers
from ..cells.times import TimeFormat, parse_times
from ..reading.columns import Role, key, not_found
from ..reading.rows import Rows
from .items import require_exact_ids

_PEOPLE = "customer|member|client|viewer|listener|reader|reviewer|visitor|player|account|person"
USER = Role(
    "user",
    (
        "userid",
        f"uid msno ({_PEOPLE}|buyer)id",
        "user",
        f"{_PEOPLE} username",
        "(customer|member)(no|number)",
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
        "(rated|watched|played|viewed|purchased|ordered)at (watched|rated)on daterated "
        "(order|purchase|invoice|review|rating|event|watch)date",
        "createdat",
        "(transaction|sales?)(date|time)",
    ),
    "--time-col",
)
COUNT = Role(
    "count",
    ("count", "plays playcount listens listencount views clicks", "quantity", "qty"),
    "--count-col",
)
KIND = Role(
    "kind",
    ("event(type|name|kind)?", "action(type)? behaviou?r(type)? interaction(type)? kind"),
    "--event-col",
)

PARTS = ("train", "valid", "test")

_YEAR_1971 = 31_536_000
_SAMPLE = 50_000  # rows


def parse_interactions(
    rows: Rows, others: dict[str, str], decimal: str | None, time_format: TimeFormat | None
) -> None:
    """`others` are the columns without a role. One of clock times is joined to the dates."""
    rows.skip(rows["user"] == "", "no user")  # as for a shop's guests
    require_exact_ids(rows, "user", "item")
    if "rating" in rows.frame:
        parse_numbers(rows, "rating", decimal)
    if "count" in rows.frame:
        parse_counts(rows, "count", decimal)
    if "time" in rows.frame:
        clock = next((column for column, name in others.items() if key(name) == "time"), None)
        if clock and rows[clock].str.fullmatch(r"(?i)(?:\d\d?:[\d:.]+ ?(?:[ap]m)?)?").all():
            day = rows["time"].str.replace(r"[T ]00:00:00[.0]*$", "", regex=True)
            rows.frame["time"] = (day + " " + rows[clock]).str.strip()
            del others[clock]
        parse_times(rows, "time", time_format)


def take_kinds(rows: Rows, others: dict[str, str], chosen: str | None) -> str | None:
    """The column that is `chosen`, or one of a usual name with usual kinds. Returns its name."""
    role = KIND.named(chosen)
    for name in role.candidates([*others.values()]):
        cells = rows[f"column {name}"]
        if chosen or any(map(usual_verb, cells.unique()[: MOST_KINDS + 1])):
            rows.frame["kind"] = cells
            rows.reject(cells == "", "no kind of event")
            return others.pop(f"column {name}")
    if chosen:
        raise not_found(rows.name, role, [*others.values()])
    return None


def has_times(rows: Rows, ordered: bool) -> bool:
    """Whether most rows have one. The notes say what follows from that."""
    untimed = int(rows["time"].isna().sum()) if "time" in rows.frame else len(rows)
    if untimed == len(rows) and not ordered:
        rows.notes.append(
            "There are no times, so histories have no order. Name their column with --time-col, "
            "or pass --ordered if the rows are oldest first."
        )
    elif untimed < len(rows) and rows["time"].max() < _YEAR_1971:
        rows.notes.append(f"{rows.name}: the times are too small for dates. They give the order.")
    if 0 < untimed < len(rows):
        rows.notes.append(f"{rows.name}: {untimed:,} rows have no time, and count as the oldest.")
    return 2 * untimed < len(rows)


def evidence_of_item(rows: Rows, columns: dict[str, str]) -> dict[str, float]:
    """By name: how often an item's users would differ in a column by chance, or -1 if they do.

    A product's brand is the same for all who buy it. A customer's country or a review is not.
    """
    sample, evidence = (
        rows.frame.head(_SAMPLE * bool(columns)).drop_duplicates(["user", "item"]),
        {},
    )
    for column, name in columns.items():
        cells = sample[column][sample[column] != ""]
        before = cells.groupby(sample["item"]).shift().dropna()
        by_chance = len(before) * (1 - (cells.value_counts(normalize=True) ** 2).sum())
        agree = (before != cells[before.index]).sum() <= 0.05 * by_chance
        evidence[name] = float(by_chance) if agree else -1.0
    return evidence


def given_split(parts: Mapping[str, Rows]) -> pd.DataFrame:
    """The rows of those of `PARTS` that there are, in that order. Held-out ones are marked."""
    held_out = [part for part in PARTS[1:] if part in parts]
    for part in held_out:
        parts[part].merge(["user", "item"])
    frames = [
        parts[part].frame.assign(**{each: each == part for each in held_out})
        for part in ("train", *held_out)
    ]
    return pd.concat(frames, ignore_index=True)
