"""RecBole's atomic files: NAME.inter or its given split, and NAME.item, NAME.kg and NAME.link."""

import re
from dataclasses import replace
from typing import Annotated

import pandas as pd
import typer

from kgrec.errors import KgrecError
from kgrec.tables import Tables

from .cells.lists import PEOPLE, Lists
from .cells.numerals import parse_counts, parse_numbers
from .cells.times import parse_times
from .cells.values import one_spelling, split_at, unpacked, value_table
from .options import AnyPath, Encoding, SkipBadRows
from .own import items as own
from .own.interactions import COUNT, PARTS, RATING, TIME, USER, given_split
from .reading.columns import Role, listing, relation_type, take_roles
from .reading.delimited import Layout, read_delimited
from .reading.files import File, Folder
from .reading.rows import Rows, finished
from .triples import one_hop

_ROLES = [
    replace(USER, usual=(*USER.usual, "sessionid", "playlistid")),
    own.ITEM,
    RATING,
    TIME,
    replace(COUNT, usual=(*COUNT.usual, "numrepeat", "playhours")),
    Role("label", ("label",)),
    Role("earlier", ("itemidlist",)),
]
_WORDS_OF_ONE_NAME = rf"{PEOPLE}|.*(?:publisher|developer|brand|maker|studio|name|city|country)"


def load(
    path: Annotated[AnyPath, typer.Argument(help="The folder or zip that holds NAME.inter.")],
    encoding: Encoding = "utf-8",
    skip_bad_rows: SkipBadRows = False,
) -> Tables:
    """RecBole's atomic files, with item features and the knowledge graph as relations."""
    folder = Folder(path, encoding)
    name, found = _find_interactions(folder)
    split = {part: _interactions(file, skip_bad_rows) for part, file in found.items()}
    events = given_split(split)
    tables = Tables(name, events, ordered=not {"time", "earlier"}.isdisjoint(events))
    files = []
    if item_file := folder.find(f"{name}.item"):
        files.append(_add_items(tables, *_read(item_file, skip_bad_rows)))
    if graph_file := folder.find(f"{name}.kg"):
        links = _by_place(folder.require(f"{name}.link"), ["item", "entity"], skip_bad_rows)
        triples = _by_place(graph_file, ["head", "relation", "tail"], skip_bad_rows)
        links.skip(
            ~links["item"].isin(pd.concat([events["item"], tables.items.get("id")])),
            "not one of the items",
        )
        values, tables.relations = one_hop(triples, links.frame)
        tables.values = pd.concat([tables.values, values])
        files += [links, triples]
    return finished(tables, [*split.values()], files)


def _find_interactions(folder: Folder) -> tuple[str, dict[str, File]]:
    """The data set's name, and its files to train, to validate and to test on."""
    found = [file for file in folder.files if file.unpacked_name.suffix == ".inter"]
    if not found:
        raise folder.lacks(".inter file")
    name, *more = {re.sub(r"\.(train|valid|test)$", "", f.unpacked_name.stem) for f in found}
    parts = {part: file for part in PARTS if (file := folder.find(f"{name}.{part}.inter"))}
    if more or (len(found) > 1 and "train" not in parts):
        raise KgrecError(
            f"{folder.path} holds {listing([file.name for file in found])}. Keep one, or call them "
            "NAME.train.inter, NAME.valid.inter and NAME.test.inter."
        )
    return name, parts if "train" in parts else {"train": found[0]}


def _read(file: File, skip_bad_rows: bool) -> tuple[Rows, dict[str, str]]:
    """The rows, and each column's type. The header reads `name:type`, and shows the separator."""
    header = file.head().partition("\n")[0]
    found = re.match(r"[^:]+:(?:token|float)(?:_seq)?(\W+)", header)
    layout = Layout(found[1] if found else "\t", quoted="\t" not in header, ends_in_newline=False)
    rows = read_delimited(file, layout, skip_bad_rows)
    kinds = dict(column.partition(":")[::2] for column in rows.frame.columns)
    if not all(kinds.values()) or len(kinds) < len(rows.frame.columns):
        raise KgrecError(
            f"{file.name} needs a header such as user_id:token, item_id:token, and has "
            f"{listing(list(rows.frame.columns))}. For other files use `kgrec ingest table`."
        )
    rows.frame = rows.frame.set_axis(list(kinds), axis="columns")
    return rows, kinds


def _by_place(file: File, names: list[str], skip_bad_rows: bool) -> Rows:
    """Its columns have their usual names, or else their usual order."""
    rows, kinds = _read(file, skip_bad_rows)
    order = [f"{name}_id" for name in names]
    if not {*order} <= kinds.keys() and len(kinds) != len(names):
        raise KgrecError(f"{file.name} needs the columns {listing(order)}. Rename them.")
    rows.frame = rows.frame[order if {*order} <= kinds.keys() else [*kinds]].set_axis(names, axis=1)
    rows.require_ids(*names)
    return rows


def _interactions(file: File, skip_bad_rows: bool) -> Rows:
    rows, kinds = _read(file, skip_bad_rows)
    roles = [replace(role, flag=None) for role in _ROLES]
    tokens = [name for name, kind in kinds.items() if kind == "token"]
    for at, role in enumerate(roles[:2]):  # under any other names, the user and item come first
        free = [name for name in tokens if not any(each.candidates([name]) for each in roles)]
        roles[at] = role.named(next(iter(role.candidates(tokens) or free), None))
    found, others = take_roles(rows, roles)
    _note_columns(rows, found, list(others.values()))
    rows.require_ids("user", "item")
    for column in rows.frame.columns.intersection(["label", "rating"]):
        parse_numbers(rows, column, ".")
    if "label" in found:
        rows.skip(rows["label"] <= 0, "labelled as a negative example")
    if "count" in found:  # someone who wrote a review after no hours had the game all the same
        rows.frame["count"] = rows["count"].str.replace(r"^0\.?0*$", "", regex=True)
        parse_counts(rows, "count", ".")
    if "time" in found:
        parse_times(rows, "time", "unix")
    if "earlier" in found:  # a session's items, which lead up to the row's own
        before = split_at(rows["earlier"], " ").to_frame("item").join(rows["user"])
        rows.frame = pd.concat([before, rows.frame]).sort_index(kind="stable")
    return rows


def _add_items(tables: Tables, rows: Rows, kinds: dict[str, str]) -> Rows:
    used = tables.interactions["item"].drop_duplicates()
    tokens = [name for name, kind in kinds.items() if kind == "token"] or [*kinds]
    joining = max(
        tokens,
        key=lambda name: (used.isin(rows[name]).sum(), bool(own.LISTED_ITEM.candidates([name]))),
    )
    roles = [own.ITEM.named(joining), own.NAME, own.YEAR, own.TEXT]
    found, others = take_roles(rows, [replace(role, flag=None) for role in roles])
    rows.require_ids("item")
    parts = {
        relation_type(name): _tokens(rows[column], name, kinds[name] == "token_seq")
        for column, name in others.items()
        if kinds[name].startswith("token") and not rows[column].str.match("https?://").any()
    }
    _note_columns(
        rows, found, [name for name in others.values() if relation_type(name) not in parts]
    )
    own.check_types(rows, parts)
    tables.values = one_spelling(value_table(rows, "item", dict(sorted(parts.items()))))
    tables.items = own.catalogue(rows)
    rows.merge(["item"])
    return rows


def _tokens(cells: pd.Series, name: str, is_sequence: bool) -> pd.Series:
    """Publishers write a `token_seq` as tokens between spaces, as a list, or as a name's words."""
    if is_sequence:
        cells = cells.mask(cells.str.fullmatch(r"""['"].*['"]"""), "[" + cells + "]")
    cells, kind = unpacked(cells), relation_type(name)
    if not is_sequence:
        return Lists("").split(cells)
    is_one_name = (
        re.fullmatch(_WORDS_OF_ONE_NAME, kind) and not cells.str.fullmatch(r"(\S*\d\S* ?)*").all()
    )
    lists = Lists.of(cells, kind)
    if is_one_name or cells.str.contains(r", |[|;]").mean() > 0.05:
        return (lists or Lists("" if is_one_name else ",")).split(cells)
    return Lists(" ").split(cells)


def _note_columns(rows: Rows, found: dict[str, str], unused: list[str]) -> None:
    used = ", ".join(f"{role} from {column!r}" for role, column in found.items())
    rows.notes.append(
        f"{rows.name}: {used}" + f"; not used: {listing(unused)}" * bool(unused) + "."
    )
