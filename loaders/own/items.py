"""The user's items: one row for each (wide), one for each value (long), or one for each pair."""

from collections.abc import Iterable

import pandas as pd

from kgrec.domains import LATENT
from kgrec.errors import KgrecError
from kgrec.ids import LONGEST_ID

from ..reading.columns import Role, key, listing, relation_type
from ..reading.numerals import ROUNDED
from ..reading.rows import Rows
from ..reading.values import LIST_MARK, NO_VALUE, split_lists, value_table

_THINGS = "movie film product song track book article game video recipe course restaurant business"
_OWN_IDS = " ".join(f"{thing}id" for thing in _THINGS.split())

ITEM = Role(
    "item",
    (
        "itemid",
        f"{_OWN_IDS} iid sku parentasin isbn stockcode productcode itemcode contentid animeid",
        "item asin",
        f"{_THINGS} artistid",
        "title itemname productname movietitle artist",
    ),
    "--item-col",
    required=True,
)
LISTED_ITEM = Role("item", (*ITEM.usual[:2], "id", *ITEM.usual[2:4]), "--id-col", required=True)
NAME = Role(
    "name",
    ("title", "name", "itemname productname movietitle booktitle songname trackname", _THINGS),
    "--name-col",
)
YEAR = Role("year", ("year", "releaseyear publicationyear yearofpublication", "releasedate"))
TEXT = Role(
    "text", ("text", "description", "plot", "overview", "summary", "synopsis"), "--text-col"
)
TYPE = Role("type", ("type relationtype", "relation attribute", "key property kind predicate"))
VALUE = Role("value", ("valueid", "value attributevalue", "entity object tail"))
VALUE_NAME = Role("value name", ("valuename", "value name label"))
SOURCE = Role(
    "source",
    ("source sourceid sourceitem from fromid fromitem head item1 itema src", *ITEM.usual[:4]),
    required=True,
)
TARGET = Role(
    "target",
    (
        "target targetid targetitem to toid toitem tail item2 itemb dst",
        "related relatedid relateditem relateditemid other otheritem",
    ),
    required=True,
)

_USUAL_RELATIONS = (
    "genre genres director directors actor actors cast artist artists composer lyricist author "
    "authors writer writers publisher brand category categories tag tags keywords series album"
)
_NOT_A_VALUE = r"(?i)[-+\d\s.,:/%$€£]*|https?://.*|\d{4}-\d\d-\d\dT.*|true|false|yes|no|y|n"


def require_exact_ids(rows: Rows, *columns: str) -> None:
    rows.require_ids(*columns)
    for column in columns:
        if rows[column].str.contains("E+", regex=False).any():
            rows.reject(
                rows[column].str.fullmatch(rf"{ROUNDED}|\d\.\d{{15}}E\+\d\d"),
                f"the {column} id was stored as a number and has lost digits",
                column,
                "Export the ids as text",
            )
        rows.reject(rows[column].str.startswith(LIST_MARK), f"the {column} id is a list")


def catalogue(rows: Rows) -> pd.DataFrame:
    """Rows of Tables.items. Of an item's rows, the first to give a name, year or text counts."""
    if "name" in rows.frame:
        rows.limit_length("name")
    frame = rows.frame.filter(["item", "name", "year", "text"]).drop_duplicates()
    for column in frame.columns.intersection(["name", "text"]):
        text = frame[column].str.replace(LIST_MARK, " ").str.strip()
        frame[column] = text.mask(text == "")
    dated = frame["year"] if "year" in frame else pd.Series("", frame.index, "str")
    years = dated.str.extract(r"\b([12]\d{3})\b", expand=False)
    if "name" in frame:
        years = years.fillna(frame["name"].str.extract(r"\(([12]\d{3})\)$", expand=False))
    frame["year"] = years.astype("float64")
    return frame.groupby("item", sort=False).first().reset_index(names="id")


def is_likely_relation(name: str, cells: pd.Series, separator: str | None) -> bool:
    """A column of a usual name, or one of short words that some items share."""
    if key(name) in _USUAL_RELATIONS.split():
        return True
    cells = cells[cells != ""]
    if not key(name) or cells.empty or cells.str.fullmatch(_NOT_A_VALUE).mean() > 0.5:
        return False
    values = split_lists(cells, separator)
    shared = values.duplicated(keep=False).mean()
    return bool(values.nunique() > 1 and values.str.len().mean() <= 40 and shared >= 0.2)


def long_values(rows: Rows) -> pd.DataFrame:
    """From the columns item, type, value and perhaps the value's name."""
    rows.skip(rows["value"].str.lower().isin(NO_VALUE), "no value")
    _name_types(rows)
    rows.merge(["item", "type", "value"])
    listed = rows["value"].str.startswith(LIST_MARK)
    values = split_lists(rows["value"][listed])
    values = pd.concat([rows["value"][~listed], values]).sort_index(kind="stable")
    table = value_table(rows, "item", {"value": values})
    table["type"] = rows["type"].reindex(table.index)
    if "value name" in rows.frame:
        names = rows["value name"].reindex(table.index).str.slice(0, LONGEST_ID)
        table["name"] = names.mask(names == "")
    return table


def given_relations(rows: Rows) -> pd.DataFrame:
    require_exact_ids(rows, "source", "target")
    if "type" not in rows.frame:
        rows.frame["type"] = "related"
    _name_types(rows)
    rows.skip(rows["source"] == rows["target"], "relates an item to itself")
    rows.merge(["source", "target", "type"])
    return rows.frame[["source", "target", "type"]]


def _name_types(rows: Rows) -> None:
    types = {name: relation_type(name) for name in rows["type"].unique()}
    rows.frame["type"] = rows["type"].map(types).astype("str")
    rows.require_ids("type")
    check_types(rows, rows["type"].unique())


def check_types(rows: Rows, types: Iterable[str]) -> None:
    if unusable := [kind for kind in types if kind in ("", LATENT) or len(kind) > 100]:
        raise KgrecError(
            f"{rows.name}: {listing(unusable)} cannot be a relation type. A type has 1 to 100 "
            "letters or digits, and 'latent' is kept for items that share nothing. Rename it."
        )
