"""The user's items: one row for each (wide), one for each value (long), or one for each pair."""

from collections.abc import Iterable

import pandas as pd

from kgrec.domains import LATENT
from kgrec.errors import KgrecError
from kgrec.ids import LONGEST_ID

from ..cells.lists import Lists
from ..cells.numerals import ROUNDED
from ..cells.values import NO_VALUE, decoded, split_at, unpacked, value_table
from ..reading.columns import Role, key, listing, relation_type
from ..reading.rows import LIST_MARK, Rows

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
    (
        "title",
        "name",
        "itemname productname movietitle booktitle songname trackname",
        _THINGS,
        "(product|item)title (app|game|artist|movie)name",
    ),
    "--name-col",
)
YEAR = Role(
    "year",
    (
        "year",
        "releaseyear publicationyear yearofpublication",
        "releasedate",
        ".*(released?|publication|published|production|start)year year(of)?(release|publish).*",
    ),
    "--year-col",
)
TEXT = Role(
    "text",
    ("text", "description", "plot", "overview", "summary", "synopsis", "(product|item)description"),
    "--text-col",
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
    "authors writer writers publisher brand category categories tag tags keywords series album "
    "topics"
)
_SHORT = 60  # characters
_NOT_A_VALUE = r"(?i)[-+\d\s.,:/%$€£]*|\W?-?\d\.\d[-\d.e,\] \x1f]*|https?://.*|\d{4}-\d\d-\d\dT.*|true|false|yes|no|y|n"


def require_exact_ids(rows: Rows, *columns: str) -> None:
    rows.require_ids(*columns)
    for column in columns:
        if rows[column].str.isdigit().all():
            continue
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
        text = decoded(frame[column].str.replace(LIST_MARK, " ").str.strip())
        frame[column] = text.mask(text == "")
    # A shop's export often has no name but a description of a few words.
    if "name" not in frame and "text" in frame and (frame["text"].str.len() > _SHORT).mean() < 0.05:
        frame["name"] = frame["text"].str.slice(0, LONGEST_ID)
        rows.notes.append(f"{rows.name}: the items' text is short, and serves as their name.")
    dated = frame["year"] if "year" in frame else pd.Series("", frame.index, "str")
    years = dated.str.extract(r"\b([12]\d{3})\b", expand=False)
    if "name" in frame:
        years = years.fillna(frame["name"].str.extract(r"\(([12]\d{3})\)$", expand=False))
    frame["year"] = years.astype("float64")
    return frame.groupby("item", sort=False).first().reset_index(names="id")


def is_usual_relation(name: str) -> bool:
    return key(name.rpartition(".")[2]).removesuffix("name") in _USUAL_RELATIONS.split()


def is_likely_relation(name: str, cells: pd.Series) -> bool:
    """A column of a usual name, or one of short words that some items share."""
    if is_usual_relation(name):
        return True
    cells = cells[cells != ""]
    if not key(name) or cells.empty or cells.str.fullmatch(_NOT_A_VALUE).mean() > 0.5:
        return False
    cells = unpacked(cells)
    values = (Lists.of(cells, relation_type(name)) or Lists(mark=",")).split(cells)
    shared = values.duplicated(keep=False).mean()
    return bool(values.nunique() > 1 and values.str.len().mean() <= 40 and shared >= 0.2)


def long_values(rows: Rows) -> pd.DataFrame:
    """From the columns item, type, value and perhaps the value's name."""
    rows.skip(rows["value"].str.lower().isin(NO_VALUE), "no value")
    _name_types(rows)
    rows.merge(["item", "type", "value"])
    cells = rows["value"] if "value name" in rows.frame else decoded(rows["value"])
    table = value_table(rows, "item", {"value": split_at(cells, LIST_MARK)})
    table["type"] = rows["type"].reindex(table.index)
    if "value name" in rows.frame:
        names = decoded(rows["value name"]).reindex(table.index).str.slice(0, LONGEST_ID)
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
