"""KKBox listens and songs, from the WSDM Cup 2018 files on Kaggle."""

from typing import Annotated

import pandas as pd
import typer

from kgrec.ids import LONGEST_ID
from kgrec.tables import Tables, among

from .cells.values import split_at, value_table
from .options import AnyPath, SkipBadRows
from .reading.delimited import Layout, read_delimited
from .reading.files import File, Folder
from .reading.rows import Rows, finished

_LAYOUT = Layout(",", quoted=True, stray_quotes=True)
_PEOPLE = {"artist": "artist_name", "composer": "composer", "lyricist": "lyricist"}
_BEFORE_SPLITTING = (
    (r"(?i)^[nv]/a$", ""),
    (r"\s*\((?:[\d.]+ ?%|BMI|ASCAP|SESAC|PRS|SOCAN|GEMA)\)", "/"),  # a share, or who collects it
    # Every comma of the source became a bar, those in "Davis, Jr." and "Lee, Tae Yong / …" too.
    (r"\|\s*((?:Jr|Sr|JR|Inc|II|III)\b\.?)", r" \1"),
    (r"(^|/|by|:)(\s*[A-Z][a-z]+)\| (?=[^|/]*/)", r"\1\2 "),
    (r"(/\s*[A-Z][a-z]+)\| (?=[^|/]*$)", r"\1 "),
)
# Bands such as AC/DC and Of Monsters and Men are one artist.
_BETWEEN_ARTISTS = r"(?<!\b[A-Za-z]{2})/|/(?![A-Za-z]{1,2}\b)| (?i:feat\.?|ft\.|featuring) "
_BETWEEN_WRITERS = "[/+，]| & | and "
_ROLE = r"(?i)^(?:(?:[os][acp]|[^:：]{0,4}[詞曲])\s*[:：]|(?:\w+ )?(?:lyrics|music|written) by)\s*"
_PLACEHOLDERS = (
    r"(?i)various(?: artists?)?|v\.?a\.?|trad(?:itional|\.)?|anon(?:ymous|\.)?|public domain|"
    r"unknown(?: \w+)?|none|not applicable|(?:copyright )?control|佚名|群星|不詳|未知|無|[-.?*_ ]*"
)


def load(
    path: Annotated[
        AnyPath, typer.Argument(help="Folder or zip: train.csv, songs.csv, song_extra_info.csv.")
    ],
    skip_bad_rows: SkipBadRows = False,
) -> Tables:
    """KKBox listens, with each song's genres, artists, composers and lyricists."""
    folder = Folder(path)
    listens_file, songs_file = folder.require("train.csv"), folder.require("songs.csv")
    listens = read_delimited(listens_file, _LAYOUT, skip_bad_rows, ["msno", "song_id"])
    listens.require_ids("msno", "song_id")
    heard = pd.Index(listens["song_id"].unique())

    def read_heard(file: File, columns: list[str]) -> Rows:
        rows = read_delimited(
            file,
            _LAYOUT,
            skip_bad_rows,
            ["song_id", *columns],
            lambda block: block.skip(~among(block["song_id"], heard), "the song has no listen"),
        )
        rows.merge(["song_id"])
        return rows

    songs = read_heard(songs_file, ["genre_ids", *_PEOPLE.values()])
    parts = {"genre": split_at(songs["genre_ids"], r"\|")}
    parts |= {kind: _people(songs[column], kind) for kind, column in _PEOPLE.items()}
    tables = Tables(
        "kkbox",
        listens.frame.set_axis(["user", "item"], axis="columns"),
        values=value_table(songs, "song_id", parts),
        domain="song",
    )
    if unknown := int((~among(listens["song_id"], pd.Index(songs["song_id"]))).sum()):
        tables.notes.append(
            f"{unknown:,} listens are of songs that {songs.name} lacks. Those have no relations."
        )
    files = [songs]
    if names_file := folder.find("song_extra_info.csv"):
        files.append(names := read_heard(names_file, ["name"]))
        names.skip(names["name"] == "", "no name")
        tables.items = pd.DataFrame(
            {"id": names["song_id"], "name": names["name"].str[:LONGEST_ID]}
        )
    else:
        tables.notes.append("There is no song_extra_info.csv, so songs are known by their ids.")
    return finished(tables, [listens], files)


def _people(cells: pd.Series, kind: str) -> pd.Series:
    for pattern, replacement in _BEFORE_SPLITTING:
        cells = cells.str.replace(pattern, replacement, regex=True)
    marks = _BETWEEN_ARTISTS if kind == "artist" else _BETWEEN_WRITERS
    # Marks inside brackets belong to a note, such as a band's members.
    names = split_at(cells, rf"(?:[|\n\\;、／；]|{marks})(?![^(（]*[)）])")
    if kind != "artist":
        names = names.str.replace(_ROLE, "", regex=True)
    names = names.str.replace(r"\s+", " ", regex=True)
    names = names.mask(names.str.count('"') % 2 == 1, names.str.strip('" '))
    return names[~names.str.fullmatch(_PLACEHOLDERS)]
