"""Last.fm listens and tags from HetRec 2011. The artists are the items."""

from typing import Annotated

import pandas as pd
import typer

from kgrec.tables import Tables

from .cells.numerals import parse_counts
from .options import AnyPath, SkipBadRows
from .reading.delimited import Layout, read_delimited
from .reading.files import Folder
from .reading.rows import Rows, finished


def load(
    path: Annotated[AnyPath, typer.Argument(help="The hetrec2011-lastfm-2k folder or zip.")],
    min_taggers: Annotated[
        int, typer.Option(min=1, help="Keep an artist's tag if this many users gave it.")
    ] = 2,
    skip_bad_rows: SkipBadRows = False,
) -> Tables:
    """Last.fm listens from HetRec 2011, with artists as items and their tags as relations."""
    folder = Folder(path)

    def read(name: str, use: list[str], encoding: str = "utf-8") -> Rows:
        file = folder.require(name).encoded_as(encoding)
        rows = read_delimited(file, Layout("\t"), skip_bad_rows, use)
        rows.require_ids(*use)
        return rows

    listens = read("user_artists.dat", ["userID", "artistID", "weight"])
    parse_counts(listens, "weight", ".")
    artists = read("artists.dat", ["id", "name"])
    artists.merge(["id"])
    tags = read("tags.dat", ["tagID", "tagValue"], "latin-1")
    tags.merge(["tagID"])
    taggings = read("user_taggedartists.dat", ["userID", "artistID", "tagID"])

    taggings.skip(~taggings["artistID"].isin(artists["id"]), "the artist is not in artists.dat")
    taggings.skip(~taggings["tagID"].isin(tags["tagID"]), "the tag is not in tags.dat")
    # One user's tags say little about the artist, and list that user's own artists, the held-out
    # ones among them.
    taggers = taggings.frame.groupby(["artistID", "tagID"])["userID"].transform("nunique")
    taggings.skip(taggers < min_taggers, f"fewer than {min_taggers} users gave the artist this tag")
    taggings.merge(["artistID", "tagID"])
    tags.skip(~tags["tagID"].isin(taggings["tagID"]), "no artist keeps the tag")

    names = tags.frame.set_index("tagID")["tagValue"]
    values = {
        "item": taggings["artistID"],
        "type": "tag",
        "id": taggings["tagID"],
        "name": taggings["tagID"].map(names),
    }
    tables = Tables(
        "lastfm",
        listens.frame.set_axis(["user", "item", "count"], axis="columns"),
        items=artists.frame,
        values=pd.DataFrame(values),
        domain="artist",
    )
    return finished(tables, [listens], [artists, taggings, tags])
