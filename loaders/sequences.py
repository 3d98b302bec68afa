"""Research files with one user to a line, as sequential and knowledge-graph papers publish them."""

import re
from typing import Annotated

import pandas as pd
import typer

from kgrec.errors import KgrecError
from kgrec.tables import Tables

from .cells.values import split_at, value_table
from .options import AnyPath, SkipBadRows
from .own.interactions import PARTS, given_split
from .reading.delimited import Layout, read_delimited
from .reading.files import File, Folder
from .reading.frames import value_as_text
from .reading.json_lines import whole_json
from .reading.rows import LIST_MARK, Rows, finished
from .triples import one_hop

_SIDE_FILES = r"(?i)kg(_final)?|readme|licen[cs]e|\w+_list"
_WHOLE_LINES = Layout("\x1e", ["line"], ends_in_newline=False)
_BETWEEN = r"[\s,]+"


def load(
    path: Annotated[AnyPath, typer.Argument(help="The folder or zip of the .txt files.")],
    ordered: Annotated[
        bool | None,
        typer.Option(help="Whether a line is oldest first. Default: unless there is a test.txt."),
    ] = None,
    skip_bad_rows: SkipBadRows = False,
) -> Tables:
    """One user to a line, with an attribute JSON, or with KGAT's test.txt and kg_final.txt."""
    folder = Folder(path)
    files = {part: file for part in PARTS if (file := folder.find(f"{part}.txt"))}
    files = files if "train" in files else {"train": _only_file(folder)}
    split = {part: _pairs(file, skip_bad_rows) for part, file in files.items()}
    events = given_split(split)
    tables = Tables(
        folder.name, events, ordered="test" not in split if ordered is None else ordered
    )
    tables.notes.append("Each item on a line counts as a row.")
    others = []
    items = events["item"].drop_duplicates()
    for file in folder.files:
        if file.unpacked_name.name.endswith("attributes.json"):
            others.append(rows := _attributes(file, skip_bad_rows))
            rows.skip(~rows["item"].isin(items), "not one of the items")
            tables.values = value_table(
                rows, "item", {"attribute": split_at(rows["ids"], LIST_MARK)}
            )
    if graph := folder.find("kg_final.txt") or folder.find("kg.txt"):
        others.append(triples := _triples(graph, folder.find("relation_list.txt"), skip_bad_rows))
        # These releases number the items first among the entities.
        values, tables.relations = one_hop(triples, pd.DataFrame({"item": items, "entity": items}))
        tables.values = pd.concat([tables.values, values])
    return finished(tables, [*split.values()], others)


def _only_file(folder: Folder) -> File:
    texts = [file for file in folder.files if file.unpacked_name.suffix == ".txt"]
    found = [file for file in texts if not re.fullmatch(_SIDE_FILES, file.unpacked_name.stem)]
    if len(found) != 1:
        raise folder.lacks("train.txt, nor just one .txt file of sequences")
    return found[0]


def _pairs(file: File, skip_bad_rows: bool) -> Rows:
    rows = read_delimited(file, _WHOLE_LINES, skip_bad_rows)
    is_ids = rows["line"].str.fullmatch(r"[\w\s,.-]*")
    rows.reject(~is_ids, "not a user and items between spaces", "line")
    if (
        len(rows)
        and not any(map(str.isdigit, rows["line"].iloc[0]))
        and rows["line"][1:].str.contains(r"\d").any()
    ):
        rows.skip(rows.frame.index.to_series() == rows.frame.index[0], "a header")
    rows.skip(~rows["line"].str.contains(_BETWEEN + r"\w"), "the user has no items")
    ids = rows["line"].str.split(_BETWEEN, regex=True).explode().astype("str")
    is_item = ids.index.duplicated()
    rows.frame = ids[is_item & (ids != "")].to_frame("item").join(ids[~is_item].rename("user"))
    rows.require_ids("user", "item")
    return rows


def _attributes(file: File, skip_bad_rows: bool) -> Rows:
    listed = whole_json(file)
    if not isinstance(listed, dict):
        raise KgrecError(
            f'{file.name} should read like {{"4": [1, 2]}}. Use the file as published.'
        )
    cells = {"item": map(value_as_text, listed), "ids": map(value_as_text, listed.values())}
    frame = pd.DataFrame({name: [*texts] for name, texts in cells.items()}, dtype="str")
    return Rows(file.name, skip_bad_rows, frame.set_axis(frame.index + 1))


def _triples(file: File, names_file: File | None, skip_bad_rows: bool) -> Rows:
    separator = "\t" if "\t" in file.head() else " "
    layout = Layout(separator, ["head", "relation", "tail"], ends_in_newline=False)
    rows = read_delimited(file, layout, skip_bad_rows)
    rows.require_ids("head", "relation", "tail")
    names = rows["relation"].str.replace(r"^(\d+)$", r"relation_\1", regex=True)
    if names_file:  # its lines hold a relation's address and its number
        lines = read_delimited(names_file, _WHOLE_LINES, skip_bad_rows)["line"]
        listed = lines.str.extract(r"([^/#\s]+)\s+(\d+)$").dropna().drop_duplicates(1)
        names = rows["relation"].map(listed.set_index(1)[0]).astype("str").fillna(names)
    rows.frame["relation"] = names.astype("str")
    return rows
