import csv
import gzip
import io
import zipfile

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from kgrec.loaders.reading import files, limits
from kgrec.loaders.reading.delimited import Layout, read_delimited
from kgrec.loaders.reading.files import File, Folder
from kgrec.loaders.reading.limits import MAX_ROW

from kgrec.errors import KgrecError

CSV = Layout(",", quoted=True)


def cells(rows):
    return dict(zip(rows.frame.index, rows.frame.to_numpy().tolist(), strict=True))


@pytest.mark.parametrize("block", [20, 27, 1000])
def test_rows_keep_their_line_numbers_whatever_the_block_size(write, monkeypatch, block):
    monkeypatch.setattr(files, "BLOCK", block)
    text = 'id,a,b\n1,x,y\n\n2,"two\n\nlines, too",z\n,,\n3, "p, q" ,"r ""s"""\n4,short\n5,v,w,,'
    rows = read_delimited(File(write("a.csv", text)), CSV, skip_bad_rows=True)
    assert cells(rows) == {
        2: ["1", "x", "y"],
        4: ["2", "two\n\nlines, too", "z"],
        8: ["3", "p, q", 'r "s"'],
        10: ["5", "v", "w"],
    }
    account = rows.account()
    assert (account.read, account.loaded) == (7, 4)
    assert {skip.reason: skip.first_lines for skip in account.skipped} == {
        "empty row": [3, 7],
        "too few cells for 3 columns": [9],
    }


STRAY = 'id,name,code\n1,"Open,a\n2,Plain,b\n3,12" mix",c\n4,"Weird Al" Yankovic,d\n'


@pytest.mark.parametrize("text", [STRAY, STRAY.replace('12" mix"', 'Close"')])
def test_a_stray_quote_swallows_no_row(write, text):
    file = File(write("a.csv", text))
    rows = read_delimited(file, Layout(",", quoted=True, stray_quotes=True), False)
    assert rows["id"].tolist() == ["1", "2", "3", "4"]
    assert rows["name"].iloc[-1] == '"Weird Al" Yankovic'
    with pytest.raises(
        KgrecError, match=r"a.csv, line 2: a quote is never closed.*--skip-bad-rows"
    ):
        read_delimited(file, CSV, False).check()
    assert read_delimited(file, CSV, True)["id"].tolist() == ["2", "3", "4"]


@pytest.mark.parametrize("ending", ["9\t9\t8812", "9\t9"])
def test_a_cut_last_line_is_refused(write, ending):
    file = File(write("u.data", "1\t2\t881250949\n" * 9 + ending))
    with pytest.raises(KgrecError, match=r"line 10: .*truncated"):
        read_delimited(file, Layout("\t", ["user", "item", "time"]), False).check()


def test_a_whole_last_line_needs_no_newline(write):
    file = File(write("u.data", "\n".join(["1\t2\t881250949"] * 2000)))
    assert len(read_delimited(file, Layout("\t", ["user", "item", "time"]), False)) == 2000


def test_a_long_published_file_must_end_in_a_newline(write):
    file = File(write("train.txt", "1\t234\n" * 2000 + "1\t23"))
    with pytest.raises(KgrecError, match="cut short"):
        read_delimited(file, Layout("\t", ["user", "item"]), False).check()


def test_cut_archives_are_refused(write, tmp_path):
    text = "a,b\n" + "".join(f"{n},{n * n}\n" for n in range(2000))
    (tmp_path / "a.csv.gz").write_bytes(gzip.compress(text.encode())[:-500])
    with pytest.raises(KgrecError, match=r"a\.csv\.gz is truncated"):
        read_delimited(File.at(tmp_path / "a.csv.gz"), CSV, True)
    with zipfile.ZipFile(tmp_path / "whole.zip", "w") as archive:
        archive.writestr("a.csv", text)
    with pytest.raises(KgrecError, match=r"cut\.zip is truncated"):
        Folder(write("cut.zip", (tmp_path / "whole.zip").read_bytes()[:-500]))


def test_archive_bombs_are_refused(write, tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "ALWAYS_UNPACKED", 1000)
    text = "a,b\n" + "1,1\n" * 1_000_000
    with zipfile.ZipFile(tmp_path / "a.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("a.csv", text)
    for path in (tmp_path / "a.zip", write("a.csv.gz", text)):
        with pytest.raises(KgrecError, match="unpacks to more than"):
            read_delimited(File.at(path), CSV, True)


@pytest.mark.parametrize("name", ["a.csv", "a.csv.gz"])
def test_a_file_that_cannot_fit_is_refused_after_its_first_block(write, monkeypatch, name):
    monkeypatch.setattr(files, "BLOCK", 100)
    monkeypatch.setenv("KGREC_MEMORY_GB", "0.01")
    with pytest.raises(KgrecError, match=f"Reading {name} needs about"):
        read_delimited(File(write(name, "a,b\n" + "1,2\n" * 100 + "bad\n")), CSV, False)


def test_an_endless_row_is_refused(write):
    with pytest.raises(KgrecError, match="longer than the limit"):
        read_delimited(File(write("a.csv", "a,b\n1," + "x" * (MAX_ROW + 1))), CSV, True)


@settings(max_examples=60, derandomize=True, deadline=None, database=None)
@given(
    table=st.lists(st.lists(st.text('ab é,;"\n', max_size=6), min_size=2, max_size=2), max_size=6),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
)
def test_what_the_csv_module_writes_is_read_back(tmp_path_factory, table, quoting):
    table = [[str(number), *row] for number, row in enumerate(table)]
    text = io.StringIO()
    csv.writer(text, quoting=quoting).writerows([["id", "a", "b"], *table])
    path = tmp_path_factory.getbasetemp() / "round-trip.csv"
    path.write_bytes(text.getvalue().encode())
    rows = read_delimited(File(path), CSV, False)
    assert list(cells(rows).values()) == [[cell.strip() for cell in row] for row in table]
