import bz2
import json
import zipfile

import pandas as pd
import pytest
from kgrec.loaders.table import load
from pandas.testing import assert_frame_equal

import kgrec
from kgrec.errors import KgrecError

CLEAN = """user,item,rating,time
007,m1,4.5,2024-01-15 18:30:00
NA,m2,3,2024-02-03 09:05:00
12345678901234567890,m1,,2023-12-31 07:15:00
"""
FRAME = pd.DataFrame(
    {
        "user": ["007", "NA", "12345678901234567890"],
        "item": ["m1", "m2", "m1"],
        "rating": [4.5, 3, None],
        "time": pd.to_datetime(["2024-01-15 18:30", "2024-02-03 09:05", "2023-12-31 07:15"]),
    }
)
SECONDS = [1705343400, 1706951100, 1704006900]


def assert_clean(tables):
    expected = FRAME.assign(
        time=[float(each) for each in SECONDS], count=1, test=False, valid=False
    )
    assert_frame_equal(tables.interactions, expected.assign(kind=None).astype({"kind": "str"}))
    assert tables.ordered


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace(",", ";").replace("4.5", "4,5"),
        "sep=;\n" + CLEAN.replace(",", ";"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", " , "),
        CLEAN.replace("\n", ",\n"),
        CLEAN.replace("time\n", "time,\n"),
        CLEAN.replace("user,item,rating,time", "Customer ID, Movie-Id ,STARS,Date"),
        CLEAN.replace("\n", "\n\n,,,\n"),
        "Ratings, as of May\nUser,all\n\n" + CLEAN,
        "Ratings,,,\n" + CLEAN,
        CLEAN.replace("NA,", "user,item,rating,time\nNA,"),
        CLEAN.replace("time", "date,time").replace(" ", ","),
        CLEAN.rstrip(),
    ],
)
def test_files_as_people_save_them(write, text):
    assert_clean(load(write("ratings.csv", text)))


@pytest.mark.parametrize(
    "pattern",
    [
        "%d/%m/%Y %H:%M",
        "%m/%d/%Y %I:%M %p",
        "%m/%d/%y %H:%M",
        "%d.%m.%Y %H:%M:%S",
        "%Y/%m/%d %H:%M",
        "%Y-%m-%dT%H:%M:%SZ",
        "%Y%m%d%H%M%S",
        "%d %b %Y %H:%M",
        '"%B %d, %Y %I:%M %p"',
        "%a %b %d %H:%M:%S +0000 %Y",
    ],
)
def test_date_spellings(write, pattern):
    lines = [f"u,{n},{time.strftime(pattern)}\n" for n, time in enumerate(FRAME["time"])]
    tables = load(write("a.csv", "user,item,date\n" + "".join(lines)))
    assert tables.interactions["time"].tolist() == SECONDS


@pytest.mark.parametrize(
    "cell",
    [
        "1705343400",
        "1705343400000",
        "1705343400000000000",
        "2024-01-15 20:30+02:00",
        "15 Jan 2024 20:30 GMT+0200",
        "202401151830",
    ],
)
def test_units_and_zones(write, cell):
    tables = load(write("a.csv", f"user,item,time\nu,a,{cell}\nu,b,1705343400\nu,c,\n"))
    assert tables.interactions["time"].tolist()[:2] == [SECONDS[0]] * 2


@pytest.mark.parametrize(
    ("column", "cell", "flag", "option", "expected"),
    [
        ("time", "03/02/2024", "--time-format dmy", {"time_format": "dmy"}, 1706918400),
        ("time", "02/03/2024", "--time-format mdy", {"time_format": "mdy"}, 1706918400),
        ("time", "45325", "--time-format excel", {"time_format": "excel"}, 1706918400),
        ("rating", "1,234", "--decimal", {"decimal": ","}, 1.234),
        ("rating", "1,234", "--decimal", {"decimal": "."}, 1234),
        ("user", "Zoë", "--encoding", {"encoding": "cp1252"}, "Zoë"),
    ],
)
def test_what_cannot_be_known_names_its_flag(write, column, cell, flag, option, expected):
    row = {"user": "u", "item": "i", column: cell}
    path = write("a.csv", ";".join(row) + "\n" + ";".join(row.values()) + "\n", "cp1252")
    with pytest.raises(KgrecError, match=flag):
        load(path)
    assert load(path, **option).interactions[column].tolist() == [expected]


@pytest.mark.parametrize(
    ("row", "reason"),
    [
        ("u,i,good,", "rating is not a number"),
        ("u,i,inf,", "rating is not a number"),
        ("u,i,1,2024-02-30", "time is not"),
        ("u,i,1,2024-13-01", "time is not"),
        ("u,i,1,March 2024", "time is not"),
        ("u,i,1,12:30", "time is not"),
        ("u,i,1,1.70534E+12", "time is not"),
        ("u,,1,", "no item"),
        ("1.23457E+19,i,1,", "the user id was stored as a number"),
        ("u," + "i" * 1001 + ",1,", "item is longer than the limit"),
        ("u,i,4,5,2024-01-01", "too many cells"),
    ],
)
def test_a_bad_row_stops_the_load_or_is_accounted_for(write, row, reason):
    path = write("a.csv", CLEAN + row + "\n")
    with pytest.raises(KgrecError, match=f"a.csv, line 5: {reason}.*--skip-bad-rows"):
        load(path)
    tables = load(path, skip_bad_rows=True)
    assert_clean(tables)
    (account,) = tables.accounts
    assert (account.read, account.loaded, account.skipped[0].first_lines) == (4, 3, [5])


def test_every_format_gives_the_same_tables(write, tmp_path):
    FRAME.to_parquet(tmp_path / "a.parquet")
    FRAME.to_excel(tmp_path / "a.xlsx", index=False, startrow=2, startcol=1)
    FRAME.to_json(tmp_path / "a.jsonl.gz", orient="records", lines=True, date_format="iso")
    FRAME.to_json(tmp_path / "a.json", orient="records", date_format="iso")
    FRAME.to_csv(tmp_path / "a.tsv.xz", sep="\t")
    write("a.csv.bz2", bz2.compress(CLEAN.encode()))
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        archive.writestr("a.csv", CLEAN)
    for path in tmp_path.iterdir():
        tables = load(str(path))
        assert_clean(tables)
        assert tables.name == "a"
    assert_clean(load(FRAME))
    assert_clean(load(FRAME.set_index("user")))


def test_numeric_ids_keep_their_digits(write):
    path = write("a.jsonl", '{"user": 12345678901234567890123, "item": 1.50}\n')
    assert load(path).interactions.iloc[0, :2].tolist() == ["12345678901234567890123", "1.50"]
    floats = pd.DataFrame({"user": [7.0, None, 1e19], "item": [1, 2, 3]})
    assert load(floats, skip_bad_rows=True).interactions["user"].tolist() == ["7"]


def test_a_workbook_may_hold_both_tables(tmp_path):
    path = tmp_path / "shop.xlsx"
    with pd.ExcelWriter(path) as book:
        pd.DataFrame({"sku": ["m1"], "name": ["Kettle"]}).to_excel(book, sheet_name="Stock")
        FRAME.to_excel(book, sheet_name="Sales", index=False)
    tables = load(path, items=path)
    assert_clean(tables)
    assert tables.items["name"].tolist() == ["Kettle", "m2"]


def test_unusual_columns_are_listed_with_the_flag(write):
    path = write("a.csv", "Export\n\nwho,what\nu,i\nv,user\n")
    with pytest.raises(KgrecError, match=r"Its columns are 'who', 'what'.*--user-col"):
        load(path)
    with pytest.raises(KgrecError, match=r"no column 'thing'.*--item-col"):
        load(path, user_col="who", item_col="thing")
    tables = load(path, user_col="WHO", item_col="what")
    assert tables.interactions["user"].tolist() == ["u", "v"]
    assert not tables.ordered


def test_two_likely_columns_are_not_guessed_between(write):
    with pytest.raises(KgrecError, match=r"'movie_id', 'product_id'.*--item-col"):
        load(write("a.csv", "user,movie_id,product_id\nu,1,2\n"))


def test_a_file_without_a_header(write):
    path = write("a.csv", CLEAN.partition("\n")[2])
    with pytest.raises(KgrecError, match="--no-header"):
        load(path)
    assert_clean(load(path, no_header=True, rating_col="3", time_col="4"))


def test_repeats_merge_and_are_counted(write):
    tables = load(write("a.csv", 'user,item,plays\nu,i,"1,200"\nu,i,\nu,j,0\n'))
    assert tables.interactions["count"].tolist() == [1201]
    (account,) = tables.accounts
    assert (account.read, account.loaded, account.merged, account.skipped[0].rows) == (3, 1, 1, 1)


@pytest.mark.parametrize(
    "cell", ["a|b", "a | b|", "a, b", "a;b", "['a', 'b']", '["a","b"]', "[a, b]", "['a' 'b']"]
)
def test_list_cells(values_of, cell):
    items = pd.DataFrame({"id": ["m1", "m2"], "Main Genre": [cell, "[]"]})
    tables = load(FRAME, items=items, relation=["main genre"])
    assert values_of(tables, "m1", "main_genre") == ["a", "b"]
    assert len(tables.values) == 2


def test_commas_inside_names_do_not_split_them(write, values_of):
    items = [
        {
            "id": "m1",
            "artist": "Earth, Wind & Fire",
            "cast": "Sammy Davis, Jr., Al",
            "tag": ["x, y"],
        },
        {"id": "m2", "artist": "Sly|Robbie", "cast": "N/A"},
        {"id": "m3", "artist": "Sly, Robbie"},
    ]
    tables = load(FRAME, items=write("items.jsonl", "\n".join(map(json.dumps, items))))
    assert values_of(tables, "m1", "artist") == ["Earth, Wind & Fire"]
    assert values_of(tables, "m3", "artist") == ["Sly", "Robbie"]
    assert values_of(tables, "m1", "cast") == ["Sammy Davis, Jr.", "Al"]
    assert values_of(tables, "m1", "tag") == ["x, y"]
    assert values_of(tables, "m2", "cast") == []


def test_wide_items(write):
    items = write(
        "items.csv",
        "id,title,plot,price,url,cuisine,stocked\n"
        "m1,One (1999),Long.,9.99,http://a,thai,yes\n"
        "m3,Three,,5,http://a,thai,no\n"
        "m4,,,5,http://a,greek,no\n",
    )
    tables = load(FRAME, items=items)
    assert tables.items["name"].tolist() == ["One (1999)", "Three", "m4", "m2"]
    assert tables.items.loc[0, ["year", "text"]].tolist() == [1999, "Long."]
    assert set(tables.values["type"]) == {"cuisine"}
    assert any("not used: 'price', 'url', 'stocked'" in note for note in tables.notes)
    assert any("are not in items.csv, such as 'm2'" in note for note in tables.notes)
    assert set(load(FRAME, items=items, relation=["price"]).values["type"]) == {"price"}
    with pytest.raises(KgrecError, match=r"no column 'colour'.*'cuisine'"):
        load(FRAME, items=items, relation=["colour"])


def test_the_items_id_column_may_have_another_name():
    items = pd.DataFrame({"code": ["m1"], "title": ["One"]})
    with pytest.raises(KgrecError, match=r"'code', 'title'.*--id-col"):
        load(FRAME, items=items)
    assert load(FRAME, items=items, id_col="code").items["name"].tolist() == ["One", "m2"]


def test_one_file_may_hold_everything(write, values_of):
    path = write("a.csv", "user,item,title,genre\nu,1,Alien,Horror\nv,1,Alien,Horror\n")
    tables = load(path, relation=["genre"])
    assert tables.items["name"].tolist() == ["Alien"]
    assert values_of(tables, "1", "genre") == ["Horror"]


def test_long_attributes_and_relations(write, values_of):
    tables = load(
        FRAME,
        attributes=write("t.csv", 'item,type,value\nm1,Director,"Scott, R."\nm1,genre,\n'),
        relations=write("r.csv", "from,to,relation\nm1,m2,Bought Together\nm1,m1,sequel\n"),
    )
    assert values_of(tables, "m1", "director") == ["Scott, R."]
    assert tables.relations.iloc[:, :3].to_numpy().tolist() == [["m1", "m2", "bought_together"]]
    assert [(each.read, each.loaded) for each in tables.accounts] == [(3, 3), (2, 1), (2, 1)]


def test_namesakes_with_ids_stay_two(write):
    text = "item,type,value_id,value\nm1,actor,p1,Harrison Ford\nm2,actor,p2,Harrison Ford\n"
    values = load(FRAME, attributes=write("t.csv", text)).values
    assert values["id"].tolist() == ["p1", "p2"]
    assert set(values["name"]) == {"Harrison Ford"}


@pytest.mark.parametrize("header", ["item_a,item_b", "item_id,related_item_id", "Source,Target"])
def test_relations_need_no_type(write, header):
    tables = load(FRAME, relations=write("r.csv", f"{header}\nm2,m1\n"))
    assert tables.relations.iloc[0, :3].tolist() == ["m2", "m1", "related"]


def test_the_latent_type_is_reserved(write):
    with pytest.raises(KgrecError, match="latent"):
        load(FRAME, attributes=write("t.csv", "item,type,value\nm1,Latent,x\n"))


def test_items_whose_ids_are_typed_differently_are_refused():
    events = pd.DataFrame({"user": "u", "item": [f"{n:03}" for n in range(30)]})
    tables = load(events, items=pd.DataFrame({"item": range(30), "genre": "x"}))
    with pytest.raises(KgrecError, match=r"share no item.*'0'.*'000'"):
        kgrec.ingest(tables, dry_run=True)


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", "", "is empty"),
        ("a.csv", "user,item\n", "holds no interactions"),
        ("a.parquet", "user,item\n", "truncated or damaged"),
        ("a.xlsx", "user,item\n", "truncated or damaged"),
        ("a.json", '{"user": {"0": "u"}, "item": {"0": "i"}}', "one object of objects"),
        ("a.xls", "user,item\n", "Save it as CSV"),
        ("a.jsonl", '{"user": 1, "item": 2}\n{"user": 1, "it', "line 2: not valid JSON"),
    ],
)
def test_unusable_files(write, name, content, message):
    with pytest.raises(KgrecError, match=message):
        load(write(name, content))


def test_a_missing_file(tmp_path):
    with pytest.raises(KgrecError, match=r"none\.csv does not exist"):
        load(tmp_path / "none.csv")
