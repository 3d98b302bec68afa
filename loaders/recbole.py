"""RecBole's atomic files: NAME.inter, and optionally NAME.item, NAME.kg and NAME.link."""

from dataclasses import replace
from typing import Annotated

import pandas as pd
import typer

from kgrec.errors import KgrecError
from kgrec.tables import Tables

from .own import items as own
from .own.value_columns import ITEMS, ValueColumns
from .reading.columns import Role, find_columns, listing, relation_type, take_roles
from .reading.delimited import Layout, read_delimited
from .reading.files import File, Folder
from .reading.numerals import parse_numbers
from .reading.options import AnyPath, Encoding, SkipBadRows
from .reading.rows import Rows, finished
from .reading.times import TimeFormat, parse_times
from .reading.values import LIST_MARK
from .table import RATING, TIME, USER

_LABEL = Role("label", ("label",))


def load(
    path: Annotated[AnyPath, typer.Argument(help="The folder or zip that holds NAME.inter.")],
    encoding: Encoding = "utf-8",
    skip_bad_rows: SkipBadRows = False,
) -> Tables:
    """RecBole's atomic files, with item features and the knowledge graph as relations."""
    folder = Folder(path, encoding)
    found = [file for file in folder.files if file.unpacked_name.suffix == ".inter"]
    if not found:
        raise folder.lacks(".inter file")
    if len(found) > 1:
        names = listing([file.name for file in found])
        raise KgrecError(f"{folder.path} holds {names}. Keep one, or join them into one.")
    name = found[0].unpacked_name.stem

    events, _ = _read(found[0], [USER, own.ITEM, RATING, TIME, _LABEL], skip_bad_rows)
    events.require_ids("user", "item")
    if "label" in events.frame:
        parse_numbers(events, "label")
        events.skip(events["label"] <= 0, "labelled as a negative example")
    if "rating" in events.frame:
        parse_numbers(events, "rating")
    if "time" in events.frame:
        parse_times(events, "time", TimeFormat.UNIX)
    tables = Tables(name, events.frame, ordered="time" in events.frame)
    files = []

    if item_file := folder.find(f"{name}.item"):
        items, features = _read(item_file, [own.ITEM, own.NAME, own.YEAR, own.TEXT], skip_bad_rows)
        items.require_ids("item")
        columns = ValueColumns(ITEMS, items, features, [*features], separator="")
        columns.read({})
        tables.values = columns.values
        tables.items = own.catalogue(items)
        items.merge(["item"])
        files.append(items)
    if graph_file := folder.find(f"{name}.kg"):
        links, _ = _read(folder.require(f"{name}.link"), _fields("item", "entity"), skip_bad_rows)
        triples, _ = _read(graph_file, _fields("head", "relation", "tail"), skip_bad_rows)
        known = pd.concat([events["item"], tables.items.get("id")])
        links.skip(~links["item"].isin(known), "not one of the items")
        values, tables.relations = _one_hop(triples, links)
        tables.values = pd.concat([tables.values, values])
        files += [links, triples]
    return finished(tables, [events], files)


def _fields(*names: str) -> list[Role]:
    return [Role(name, (f"{name}id",), required=True) for name in names]


def _read(file: File, roles: list[Role], skip_bad_rows: bool) -> tuple[Rows, dict[str, str]]:
    """The rows, and those of their other columns that hold tokens. A header reads `name:type`."""
    rows = read_delimited(file, Layout("\t", ends_in_newline=False), skip_bad_rows)
    kinds = dict(column.partition(":")[::2] for column in rows.frame.columns)
    if not all(kinds.values()) or len(kinds) < len(rows.frame.columns):
        raise KgrecError(
            f"{file.name} needs a header such as user_id:token, item_id:token between tabs, and "
            f"has {listing(list(rows.frame.columns))}. For other files use `kgrec ingest table`."
        )
    rows.frame = rows.frame.set_axis(list(kinds), axis="columns")
    others = take_roles(rows, find_columns(rows, [replace(role, flag=None) for role in roles]))
    tokens = {column: name for column, name in others.items() if kinds[name].startswith("token")}
    for column, name in tokens.items():
        if kinds[name] == "token_seq":
            rows.frame[column] = LIST_MARK + rows[column].str.replace(" ", LIST_MARK)
    return rows, tokens


def _one_hop(triples: Rows, links: Rows) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Triples between an item and an entity are values, and those between two items relations."""
    triples.require_ids("head", "relation", "tail")
    links.require_ids("item", "entity")
    triples.merge(["head", "relation", "tail"])
    at_head, at_tail = (triples[end].isin(links["entity"]) for end in ("head", "tail"))
    triples.skip(~at_head & ~at_tail, "neither end is an item")
    # Freebase states most facts in both directions, under two names.
    outward = pd.MultiIndex.from_frame(triples.frame.loc[at_head, ["head", "tail"]])
    reversed_ends = pd.MultiIndex.from_frame(triples.frame[["tail", "head"]])
    mirrored = ~triples["head"].isin(links["entity"]) & reversed_ends.isin(outward)
    triples.skip(mirrored, "mirrors a triple that starts at the item")
    types = _short_types(triples["relation"].drop_duplicates())
    edges = triples.frame.assign(type=triples["relation"].map(types))
    own.check_types(triples, edges["type"].unique())
    for end, item in (("head", "source"), ("tail", "target")):
        items = links.frame[["item", "entity"]].set_axis([item, end], axis="columns")
        edges = edges.merge(items, how="left")
    between = edges["source"].notna() & edges["target"].notna()
    shared = edges[~between]
    values = {
        "item": shared["source"].fillna(shared["target"]),
        "type": shared["type"],
        "id": shared["tail"].where(shared["source"].notna(), shared["head"]),
    }
    return pd.DataFrame(values), edges[between & (edges["source"] != edges["target"])]


def _short_types(relations: pd.Series) -> dict[str, str]:
    """film.film.actor is `actor`, unless another relation ends the same way."""
    last = relations.str.replace(r".*\.(?=.)", "", regex=True)
    names = last.mask(last.duplicated(keep=False), relations).map(relation_type)
    return dict(zip(relations, names, strict=True))
