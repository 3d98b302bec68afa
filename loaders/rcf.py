"""The splits and item relations that the RCF authors released (Xin et al., SIGIR 2019)."""

from typing import Annotated, NamedTuple

import pandas as pd
import typer

from kgrec.errors import KgrecError
from kgrec.tables import Tables

from .cells.values import split_at, value_table
from .options import AnyPath, SkipBadRows
from .own.interactions import given_split
from .reading.delimited import Layout, read_delimited
from .reading.files import Folder
from .reading.rows import finished


class _Release(NamedTuple):
    name: str
    domain: str
    ordered: bool
    types: tuple[str, ...]


# Told apart by the number of bars in a line of the mapping.
_RELEASES = {
    3: _Release("rcf-ml100k", "movie", True, ("genre", "director", "actor")),
    4: _Release("rcf-kkbox", "song", False, ("genre", "artist", "composer", "lyricist")),
}


def load(
    path: Annotated[
        AnyPath, typer.Argument(help="Folder or zip: train.txt, test.txt, auxiliary-mapping.txt.")
    ],
    skip_bad_rows: SkipBadRows = False,
) -> Tables:
    """The RCF authors' ML-100K or KKBox release. Its test.txt is the test split."""
    folder = Folder(path)
    splits = [folder.require("train.txt"), folder.require("test.txt")]
    mapping_file = folder.require("auxiliary-mapping.txt")
    release = _RELEASES.get(mapping_file.head().lstrip().partition("\n")[0].count("|"))
    if release is None:
        raise KgrecError(
            f"{mapping_file.name} should have lines such as item|genres|directors|actors or "
            "item|genres|artist|composer|lyricist. Use the file as published."
        )
    mapping = read_delimited(mapping_file, Layout("|", ["item", *release.types]), skip_bad_rows)
    mapping.require_ids("item")
    values = value_table(mapping, "item", {t: split_at(mapping[t], ",") for t in release.types})

    pairs = ["user", "item"]
    train, test = (read_delimited(file, Layout("\t", pairs), skip_bad_rows) for file in splits)
    for split in (train, test):
        split.require_ids(*pairs)
    tables = Tables(
        release.name,
        given_split({"train": train, "test": test}),
        items=pd.DataFrame({"id": mapping["item"]}),
        values=values,
        ordered=release.ordered,
        domain=release.domain,
    )
    return finished(tables, [train, test], [mapping])
