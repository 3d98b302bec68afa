"""Input past a limit is refused before it takes much memory, and archives are never unpacked."""

import bz2
import gzip
import json
import subprocess
import sys
import zipfile

import numpy as np
import openpyxl
import pyarrow as pa
import pytest
from kgrec.loaders import lastfm, table
from openpyxl.xml.constants import SHARED_STRINGS, SHEET_MAIN_NS
from pyarrow import parquet

from kgrec.errors import KgrecError

MB = 10**6
# Linux counts every private mapping against this limit, so a load that passes it fails.
CAPPED = """
import json, resource, sys
resource.setrlimit(resource.RLIMIT_DATA, (1500 * 10**6,) * 2)
from kgrec.errors import KgrecError
from kgrec.loaders import table
for path in sys.argv[1:]:
    try:
        print(json.dumps(f"loaded {len(table.load(path).interactions)}"))
    except KgrecError as error:
        print(json.dumps(str(error)))
"""


def repeated(value, times):
    return pa.DictionaryArray.from_arrays(np.zeros(times, np.int32), pa.array([value]))


def write_parquet(path, text, **options):
    ids = np.arange(len(text))
    frame = pa.table({"user": ids, "item": ids, "title": text})
    parquet.write_table(frame, path, store_schema=False, compression="zstd", **options)


def write_shared_string(path):
    book = openpyxl.Workbook()
    book.active.append(["user", "item"])
    for _ in range(2000):
        book.active.append(["u", 7])
    book.save(path)
    with zipfile.ZipFile(path) as archive:
        parts = {name: archive.read(name).decode() for name in archive.namelist()}
    # openpyxl writes no shared strings, so each 7 is made a reference to one.
    sheet, types = "xl/worksheets/sheet1.xml", "[Content_Types].xml"
    parts[sheet] = parts[sheet].replace('t="n"><v>7<', 't="s"><v>0<')
    listed = f'<Override PartName="/shared.xml" ContentType="{SHARED_STRINGS}"/></Types>'
    parts[types] = parts[types].replace("</Types>", listed)
    parts["shared.xml"] = f'<sst xmlns="{SHEET_MAIN_NS}"><si><t>{"x" * 5 * MB}</t></si></sst>'
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in parts.items():
            archive.writestr(name, content)


def write_zip(path):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("a.csv", b"user,item\n" + b"1,1\n" * 10 * MB)


def around_a_huge_cell(before, after):
    return lambda path: path.write_bytes(before + b"x" * 100 * MB + after)


ROW, SIZE = "longer than the limit of 8,000,000", "more than 250 times its size"
CASES = {
    "cell.csv": (around_a_huge_cell(b'user,item\nu,"', b'"\n'), ROW),
    "cell.jsonl": (around_a_huge_cell(b'{"user": 1, "item": "', b'"}\n'), ROW),
    "cell.json": (around_a_huge_cell(b'[{"user": 1, "item": "', b'"}]'), ROW),
    "cell.parquet": (lambda path: write_parquet(path, ["x" * 100 * MB]), ROW),
    "id.csv": (
        lambda path: path.write_text(f"user,item\nu,{'i' * MB}\n"),
        "longer than the limit of 1,000",
    ),
    # Streams may be joined end to end, so these hold 10 GB.
    "bomb.csv.gz": (
        lambda path: path.write_bytes(gzip.compress(b"user,item\n" * MB) * 1000),
        SIZE,
    ),
    "bomb.csv.bz2": (
        lambda path: path.write_bytes(bz2.compress(b"user,item\n" * 10_000) * 100_000),
        SIZE,
    ),
    "bomb.zip": (write_zip, SIZE),
    "dictionary.parquet": (lambda path: write_parquet(path, repeated("x" * MB, 50_000)), SIZE),
    "list.parquet": (
        lambda path: write_parquet(
            path, pa.ListArray.from_arrays([0, 50_000], repeated("x" * MB, 50_000))
        ),
        SIZE,
    ),
    "prefix.parquet": (
        lambda path: write_parquet(
            path,
            pa.chunked_array([pa.array(["x" * 100_000])] * 3000),
            use_dictionary=False,
            column_encoding={"title": "DELTA_BYTE_ARRAY"},
        ),
        SIZE,
    ),
    "shared.xlsx": (write_shared_string, SIZE),
}


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces this memory limit")
def test_oversized_input_is_refused_under_a_memory_cap(tmp_path):
    for name, (write, _) in CASES.items():
        write(tmp_path / name)
    printed = subprocess.check_output([sys.executable, "-c", CAPPED, *CASES], cwd=tmp_path)
    for (name, (_, expected)), line in zip(CASES.items(), printed.splitlines(), strict=True):
        (tmp_path / name).unlink()
        assert expected in json.loads(line), name
        assert len(line) < 500, name


def test_a_json_array_may_be_one_line_of_any_length(write):
    rows = [{"user": "u", "item": str(number), "note": "x" * MB} for number in range(20)]
    assert len(table.load(write("a.json", json.dumps(rows))).interactions) == 20


def test_an_archive_writes_nothing_whatever_its_members_are_called(tmp_path, monkeypatch):
    inner = tmp_path / "work" / "inner"
    inner.mkdir(parents=True)
    monkeypatch.chdir(inner)
    for number, name in enumerate(["../up.csv", f"{tmp_path}/absolute.csv", "..\\back.csv"]):
        with zipfile.ZipFile(f"{number}.zip", "w") as archive:
            archive.writestr(name, "user,item\nu,i\n")
    before = set(tmp_path.rglob("*"))
    for name in ("0.zip", "1.zip"):
        assert len(table.load(name).interactions) == 1
    with pytest.raises(KgrecError, match="no user_artists"):
        lastfm.load("2.zip")
    assert set(tmp_path.rglob("*")) == before
