"""Amazon reviews and metadata, in the layouts of 2018 (Ni et al.) and 2023 (Hou et al.)."""

import html
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated

import pandas as pd
import typer

from kgrec.errors import KgrecError
from kgrec.ids import LONGEST_ID
from kgrec.tables import Tables, among

from .cells.numerals import parse_numbers
from .cells.times import parse_times
from .cells.values import split_at, value_table
from .options import AnyPath, SkipBadRows
from .own.interactions import PARTS, given_split
from .reading.delimited import Layout, read_delimited
from .reading.files import File, Folder
from .reading.json_lines import Record, read_json
from .reading.rows import LIST_MARK, Rows, finished

# For each column, its field in 2023 and then in 2018. Variants of a product share `parent_asin`.
_REVIEW = {
    "user": ("user_id", "reviewerID"),
    "item": ("parent_asin", "asin"),
    "rating": ("rating", "overall"),
    "time": ("timestamp", "unixReviewTime"),
}
_PRODUCT = {
    "id": ("parent_asin", "asin"),
    "title": ("title",),
    "description": ("description", "features", "feature"),
    "brand": ("store", "brand"),
    "category": ("categories", "category"),
    "also_bought": ("bought_together", "also_buy"),
    "also_viewed": ("also_view",),
}
_MARKUP = r"(?is)<script\b.*?(?:</script>|$)|<style\b.*?(?:</style>|$)|</?[a-z!][^<>]*(?:>|$)"


def load(
    path: Annotated[
        AnyPath, typer.Argument(help="A file of reviews or ratings, or the folder that holds it.")
    ],
    meta: Annotated[
        AnyPath | None,
        typer.Option(help="The metadata. Default: the meta_ file beside the reviews."),
    ] = None,
    skip_bad_rows: SkipBadRows = False,
) -> Tables:
    """One category of the Amazon review data, 2018 or 2023, with brands and categories."""
    parts, meta_file, notes = _find_files(Path(path).expanduser())
    split = {part: _read_reviews(file, skip_bad_rows) for part, file in parts.items()}
    events, reviews = given_split(split), list(split.values())
    name = "amazon-" + _category(reviews[0].name).lower().replace("_", "-")
    tables = Tables(name, events, ordered=True, domain="product", notes=notes)
    meta_file = File.at(meta) if meta else meta_file
    if meta_file is None:
        notes.append("There is no metadata, so products have no names or relations. See --meta.")
        return finished(tables, reviews, [])

    reviewed = pd.Index(events["item"].unique())
    products = read_json(
        meta_file,
        skip_bad_rows,
        lambda record: _pick(record, _PRODUCT),
        lambda rows: rows.skip(~among(rows["id"], reviewed), "the product has no review"),
    )
    products.merge(["id"])
    if len(products) < len(reviewed):
        notes.append(f"{len(reviewed) - len(products):,} reviewed products have no metadata.")
    tables.items = _items(products, notes)
    tables.values = value_table(products, "id", _brands_and_categories(products))
    tables.relations = _relations(products, reviewed, notes)
    return finished(tables, reviews, [products])


def _find_files(path: Path) -> tuple[dict[str, File], File | None, list[str]]:
    """The reviews to train, to validate and to test on, the metadata, and notes."""
    named = None if path.is_dir() or path.suffix.lower() == ".zip" else File.at(path)
    folder = Folder(path.parent if named else path)
    data = [f for f in folder.files if f.unpacked_name.suffix in (".json", ".jsonl", ".csv")]
    reviews = [named] if named else [file for file in data if not file.name.startswith("meta_")]
    if not reviews:
        raise folder.lacks("reviews in .json, .jsonl or .csv")
    if len({_category(file.name) for file in reviews}) > 1:
        names = ", ".join(file.name for file in reviews[:8])
        raise KgrecError(f"{path} holds several sets of reviews ({names}). Name one file.")
    category = _category(reviews[0].name)
    meta = next((file for file in data if file.unpacked_name.stem == f"meta_{category}"), None)
    split = {part: file for part in PARTS if (file := folder.find(f"{category}.{part}.csv"))}
    # The given split, or else the 5-core subset, is what recommenders are measured on.
    if "train" not in split or {*split.values()}.isdisjoint(reviews):
        reviews.sort(key=lambda file: ("_5." not in file.name, ".csv" in file.name))
        split = {"train": reviews[0]}
    unread = [file.name for file in reviews if file not in split.values()]
    return split, meta, [f"Did not read {name}. Name that file to read it." for name in unread]


def _category(name: str) -> str:
    return re.sub(r"_5$", "", name.partition(".")[0])


def _read_reviews(file: File, skip_bad_rows: bool) -> Rows:
    if file.unpacked_name.suffix != ".csv":
        rows = read_json(file, skip_bad_rows, lambda record: _pick(record, _REVIEW))
    elif "parent_asin" in file.head().partition("\n")[0]:
        names = {fields[0]: column for column, fields in _REVIEW.items()}
        rows = read_delimited(file, Layout(",", quoted=True), skip_bad_rows, list(names))
        rows.frame = rows.frame.rename(columns=names)
    else:
        rows = read_delimited(file, Layout(",", ["item", "user", "rating", "time"]), skip_bad_rows)
        # The files of 2014 put the user first. A product's id has ten characters, a user's more.
        if len(rows) and (rows["user"].str.len() == 10).all() and rows["item"].str.len().max() > 10:
            rows.frame = rows.frame.rename(columns={"user": "item", "item": "user"})
    rows.require_ids("user", "item")
    parse_numbers(rows, "rating", ".")
    parse_times(rows, "time", "unix")
    return rows


def _pick(record: Record, fields: Mapping[str, tuple[str, ...]]) -> Record:
    return {
        column: next(filter(None, map(record.get, names)), None) for column, names in fields.items()
    }


def _items(products: Rows, notes: list[str]) -> pd.DataFrame:
    names = _plain_text(products["title"]).str.slice(0, LONGEST_ID)
    texts = _plain_text(products["description"])
    if untitled := int((names == "").sum()):
        notes.append(
            f"{untitled:,} products have no title, or only an HTML tag for one. They are named by "
            "the first words of their description."
        )
    openings = texts.str.replace(r"^(.{1,50})\s.*", r"\1…", regex=True).str.slice(0, 100)
    names = names.mask(names == "", texts.where(texts.str.len() <= 50, openings))
    items = pd.DataFrame({"id": products["id"], "name": names, "text": texts})
    return items.mask(items == "")


def _brands_and_categories(products: Rows) -> dict[str, pd.Series]:
    brands = _plain_text(products["brand"].str.replace(r"^by\n", "", regex=True))
    brands = brands.str.replace(r"^Visit (?:Amazon's|the) (.*) (?:Page|Store)$", r"\1", regex=True)
    categories = _plain_text(split_at(products["category"], LIST_MARK))
    # Each path starts with the store's department, which says nothing if all share it. Some go on
    # into whole sentences from the product's page.
    roots = categories.groupby(level=0).first()
    if roots.nunique() == 1:
        categories = categories[categories != roots.iloc[0]]
    return {
        "brand": split_at(brands[brands.str.len() <= 100], LIST_MARK),
        "category": categories[categories.str.len().between(1, 100)],
    }


def _relations(products: Rows, reviewed: pd.Index, notes: list[str]) -> pd.DataFrame:
    tables = []
    for kind in ("also_bought", "also_viewed"):
        targets = split_at(products[kind], LIST_MARK)
        sources = products["id"].reindex(targets.index)
        tables.append(pd.DataFrame({"source": sources, "target": targets, "type": kind}))
    links = pd.concat(tables, ignore_index=True)
    kept = links[among(links["target"], reviewed) & (links["source"] != links["target"])]
    if len(kept) < len(links):
        notes.append(
            f"{len(links) - len(kept):,} of {len(links):,} 'also bought' and 'also viewed' links "
            "lead to no other reviewed product, and are left out."
        )
    return kept


def _plain_text(cells: pd.Series) -> pd.Series:
    text = cells.str.replace(_MARKUP, " ", regex=True).map(html.unescape).astype("str")
    return text.str.replace(f"[\\s\u00a0{LIST_MARK}]+", " ", regex=True).str.strip()
