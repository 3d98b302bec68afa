"""Tables as databases, shops and other programs export them."""

import json

import pandas as pd
import pytest
from kgrec.loaders.table import load

import kgrec
from kgrec.errors import KgrecError

EVENTS = pd.DataFrame({"user": ["a", "a", "b"], "item": ["10", "11", "10"]})
JANUARY_31, FEBRUARY_1 = 1706659200, 1706745600


def skipped(account):
    return {entry.reason: entry.rows for entry in account.skipped}


def split(name, cells, **options):
    items = pd.DataFrame({"item": range(len(cells)), name: cells})
    tables = load(EVENTS, items=items, relation=[name], **options)
    kgrec.ingest(tables, dry_run=True)
    return tables.values.groupby("item")["id"].agg(list)["0"]


def test_a_database_export(write):
    events = "user,item,date\n\\N,m1,31012024\nNULL,m3,15032023\nann,m4,01022024\nann,m1,31012024\n"
    items = (
        "item,title,genre,category\nm1,A &amp; B,None,Home &amp; Garden\n"
        "m3,C,drama,Toys &amp;amp; Games\nm4,D,Drama,Q&notes;\nTotal,3,,\n"
    )
    tables = load(write("i.csv", events), items=write("t.csv", items), list_separator="category=|")
    assert tables.interactions["time"].tolist() == [FEBRUARY_1, JANUARY_31]
    assert [*map(skipped, tables.accounts)] == [{"no user": 2}, {"a closing total": 1}]
    assert tables.items["name"].tolist() == ["A & B", "C", "D"]
    assert tables.values["id"].tolist() == [
        "Home & Garden",
        "Toys & Games",
        "Q&notes;",
        "Drama",
        "Drama",
    ]
    assert split("category", ["Home &amp; Garden", "Toys"]) == ["Home & Garden"]


def test_ids_are_not_folded():
    items = pd.DataFrame({"item": ["a", "A"], "artist_id": ["xY", "Xy"], "tag": ["b7Q", "B7q"]})
    tables = load(EVENTS, items=items, relation=["artist_id", "tag"])
    assert tables.values["id"].nunique() == len(tables.values) == 4


@pytest.mark.parametrize(
    "cells",
    [
        ["31012024", "01022024"],
        ["31012024", "1022024"],
        ["01312024", "02012024"],
        ["20240131", "20240201"],
        ["310120240000", "010220240000"],
        ["013124", "020124"],
    ],
)
def test_dates_without_separators(cells):
    times = load(EVENTS[:2].assign(date=cells)).interactions["time"]
    assert times.tolist() == [JANUARY_31, FEBRUARY_1]


def test_numbers_that_may_be_dates():
    with pytest.raises(KgrecError, match="--time-format dmy or --time-format mdy"):
        load(EVENTS[:2].assign(date=["01022024", "03022024"]))
    for counter in ([5, 2024, 2025], [31012024, 31012025, 99999999]):
        assert load(EVENTS.assign(time=counter)).interactions["time"].tolist() == counter


SURNAMES = [f"Family{number}, {given}" for number in range(15) for given in ("Ann", "Bo")]
PRESSES = [f"Press {number}" for number in range(30)]


@pytest.mark.parametrize(
    ("name", "cells", "first"),
    [
        ("mood", ["calm, warm", "warm, dark", "calm"], ["calm", "warm"]),
        ("author", ["Ann Ash, Bo Birch", "Cy Cole"], ["Ann Ash", "Bo Birch"]),
        ("author", SURNAMES, ["Family0, Ann"]),
        ("author", ["Quill, Mabel; Stone, Al", "Quill, Mabel"], ["Quill, Mabel", "Stone, Al"]),
        ("publisher", ["Little, Brown", *PRESSES], ["Little, Brown"]),
        ("categories", ["Clothing, Shoes & Jewelry", "Toys"], ["Clothing, Shoes & Jewelry"]),
        ("tag", ["{a,b}"], ["a", "b"]),
    ],
)
def test_commas_that_the_column_settles(name, cells, first):
    assert split(name, cells) == first


def test_commas_that_it_does_not_settle():
    cells = ["Quill, Mabel, 1850-1894", "Stone, Mabel"]
    with pytest.raises(KgrecError, match=r"column 'author'.*--list-separator author=,"):
        split("author", cells)
    assert split("author", cells, list_separator="author=") == cells[:1]
    assert len(split("author", cells, list_separator=["author=,"])) == 3


@pytest.mark.parametrize("cell", ['[{"id": 1, "name": "Ann"}, {"id": 3, "na', "['a', 'b", "[a, b"])
def test_a_list_that_is_cut_off_is_reported(cell):
    with pytest.raises(KgrecError, match="line 2: the list of cast is cut off"):
        split("cast", ['["Ann"]', cell])


def test_quotes_escaped_by_backslashes(write):
    books = '"ISBN";"Title"\n"1";"The \\"Blue\\" Door"\n"2";"Say \\"Yes\\"; Go"\n"3";"C:\\"\n'
    tables = load(write("r.csv", '"User";"ISBN"\n"u";"\\"22\\""\n'), items=write("b.csv", books))
    assert tables.items["name"].tolist() == ['The "Blue" Door', 'Say "Yes"; Go', "C:\\", '"22"']


def test_nested_labels(write, values_of):
    items = [
        {"ItemId": "10", "Labels": {"topics": ["ci/cd", "web"], "embedding": [0.1, 0.2]}},
        {"ItemId": "11", "Labels": {"embedding": [0.1, 0.2]}, "brand": {"id": 1, "name": "Ash"}},
        {"ItemId": "12", "Labels": None},
    ]
    times = ["0001-01-01T00:00:00Z", "2024-01-31T00:00:00Z", "2024-02-01T08:00:00.0000001+08:00"]
    path = write("items.jsonl", "\n".join(map(json.dumps, items)))
    tables = load(EVENTS.assign(time=times), items=path)
    assert values_of(tables, "10", "labels_topics") == ["ci/cd", "web"]
    assert values_of(tables, "11", "brand") == ["Ash"]
    assert any("not used: 'Labels.embedding', 'brand.id'" in note for note in tables.notes)
    assert tables.interactions["time"].fillna(0).round().tolist() == [0, JANUARY_31, FEBRUARY_1]


def test_side_files_without_a_header(write, values_of):
    films = write("items.dat", "10::Glass Orchard (1974)::Drama\n11::Tidewater (2013)::Drama|War\n")
    triples = write("kg.txt", "10\tband.origin\t20\n11\tband.origin\t20\n")
    tables = load(EVENTS, items=films, attributes=triples)
    assert tables.items["year"].tolist() == [1974, 2013]
    assert values_of(tables, "11", "genre") == ["Drama", "War"]
    assert (
        values_of(tables, "10", "band_origin") == values_of(tables, "11", "band_origin") == ["20"]
    )
    with pytest.raises(KgrecError, match=r"add a header line\.$"):
        load(EVENTS, relations=write("pairs.csv", "10,11\n11,10\n"))


@pytest.mark.parametrize(
    ("cells", "amounts"),
    [
        (["14.9", "0.5", "3"], [14.9, 0.5, 3]),
        (["14,9", "1,250", "3"], [14.9, 1.25, 3]),
        (["0.125", "1.250", ""], [0.125, 1.25, 1]),
        (["1.200", "7", "-2"], [1200, 7]),
    ],
)
def test_amounts(cells, amounts):
    assert (
        load(EVENTS.assign(hours=cells), count_col="hours").interactions["count"].tolist()
        == amounts
    )


def test_a_wide_file_gives_the_columns_that_go_with_the_item():
    rows = pd.DataFrame(
        [(user, item) for user in range(9) for item in range(6)], columns=["customer", "sku"]
    )
    rows = rows.assign(
        name="Customer " + rows["customer"].astype(str),
        country=rows["customer"].map(lambda user: "UK" if user else "Spain"),
        description="Mug " + rows["sku"].astype(str),
        colour=rows["sku"].map(lambda item: ["red", "blue"][item % 2]),
        text=[f"Review {number}" for number in range(len(rows))],
    )
    tables = load(rows)
    assert tables.items["name"].tolist() == [f"Mug {item}" for item in range(6)]
    assert set(tables.values["type"]) == {"colour"}


def test_row_order_as_time_order(write):
    path = write("seq.txt", "1 5\n1 3\n2 4\n")
    tables = load(path, no_header=True, ordered=True)
    assert (tables.interactions["item"].tolist(), tables.ordered) == (["5", "3", "4"], True)
    assert not load(path, no_header=True).ordered


def test_spaces_part_cells_where_the_header_shows_it(write):
    items = write("items.txt", 'id title "genre, main"\n10 "One, Two" a|b\n')
    tables = load(EVENTS, items=items, relation="genre, main")
    assert (tables.items["name"][0], len(tables.values)) == ("One, Two", 2)


def test_a_given_split():
    rows = load(EVENTS[:1], valid=EVENTS[1:2], test=EVENTS[2:]).interactions
    assert (rows["valid"].tolist(), rows["test"].tolist()) == ([0, 1, 0], [0, 0, 1])


@pytest.mark.parametrize(("name", "flag"), [("original_publication_year", None), ("made", "made")])
def test_the_items_year(name, flag):
    items = pd.DataFrame({"item": [10, 11], name: ["2008.0", "1997.0"]})
    assert load(EVENTS, items=items, year_col=flag).items["year"].tolist() == [2008, 1997]


@pytest.mark.parametrize(
    ("bad", "advised", "loads"), [(5, True, True), (40, False, True), (51, False, False)]
)
def test_skipping_is_advised_for_few_rows_and_refused_for_most(write, bad, advised, loads):
    # Half of the bad rows are only found once the others are out.
    spoiled = ["u,i", "u,i,good"] * bad
    path = write("a.csv", "\n".join(["user,item,rating", *["u,i,1"] * (100 - bad), *spoiled[:bad]]))
    with pytest.raises(KgrecError) as refusal:
        load(path)
    assert ("--skip-bad-rows" in str(refusal.value)) == advised
    if loads:
        assert sum(skipped(load(path, skip_bad_rows=True).accounts[0]).values()) == bad
    else:
        with pytest.raises(KgrecError, match="Only 49 of 100 rows would be left"):
            load(path, skip_bad_rows=True)


@pytest.mark.parametrize("options", [{}, {"no_header": True, "skip_bad_rows": True}])
def test_one_user_to_a_line_is_no_table(write, options):
    with pytest.raises(KgrecError, match="kgrec ingest sequences"):
        load(write("train.txt", "0 10 11 12\n1 11 13\n2 10 12 13\n"), **options)
