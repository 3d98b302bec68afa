import pytest
from kgrec.loaders import amazon, recbole, sequences

from kgrec.errors import KgrecError

INTER = "user_id:token\titem_id:token\na\t1\na\t2\nb\t2\n"


def pairs(tables, part=None):
    rows = tables.interactions
    return (rows[rows[part]] if part else rows)[["user", "item"]].agg("".join, axis=1).tolist()


def test_kgats_layout(write, tmp_path, values_of):
    write("train.txt", "0 10 11 12\n1 11 13 \n2 10 12 13\n")
    write("test.txt", "0 13\n1 10 12\n2\n")
    write("kg_final.txt", "10 0 20\n11 0 20\n12 1 21\n10 1 11\n20 1 21\n")
    write("relation_list.txt", "org_id remap_id\nhttp://rdf.example/ns/book.author 0\n")
    tables = sequences.load(tmp_path)
    assert (tables.accounts[0].loaded, len(tables.items), tables.ordered) == (8, 4, False)
    assert pairs(tables, "test") == ["013", "110", "112"]
    assert (values_of(tables, "11", "author"), values_of(tables, "12", "relation_1")) == (
        ["20"],
        ["21"],
    )
    assert tables.relations.iloc[:, :3].to_numpy().tolist() == [["10", "11", "relation_1"]]


def test_sequences_with_attributes(write, tmp_path, values_of):
    write("Toys.txt.gz", "1 3 2 1\n2 2\n")
    write("Toys_item2attributes.json", '{"2": [7, 8], "9": [7]}')
    tables = sequences.load(tmp_path)
    assert (pairs(tables), tables.ordered) == (["13", "12", "11", "22"], True)
    assert (values_of(tables, "2", "attribute"), len(tables.items)) == (["7", "8"], 3)
    write("Beauty.txt", "1 2\n")
    with pytest.raises(KgrecError, match="just one"):
        sequences.load(tmp_path)


@pytest.mark.parametrize(
    ("field", "cell", "values"),
    [
        ("categories:token_seq", "'Beauty', 'Brushes & Combs'", ["Beauty", "Brushes & Combs"]),
        ("categories:token_seq", "'Hair Care'", ["Hair Care"]),
        ("categories:token_seq", "Fast Food, Bars", ["Fast Food", "Bars"]),
        ("genres:token_seq", "[Action, Early Access]", ["Action", "Early Access"]),
        ("genre:token_seq", "Children's Comedy", ["Children's", "Comedy"]),
        ("book_author:token_seq", "Ann Ash", ["Ann Ash"]),
        ("actors:token_seq", "12 7", ["12", "7"]),
        ("developer:token", "Ash, Birch | Co", ["Ash, Birch | Co"]),
        ("price:float", "9.5", []),
    ],
)
def test_recbole_fields(write, tmp_path, field, cell, values):
    write("x.inter", INTER)
    write("x.item", f"item_id:token\tbook_title:token_seq\t{field}\n1\tThe Glass Orchard\t{cell}\n")
    tables = recbole.load(tmp_path)
    assert (tables.values["id"].tolist(), tables.items["name"][0]) == (values, "The Glass Orchard")


def test_recbole_items_join_by_the_column_that_holds_their_ids(write, tmp_path):
    write("x.inter", INTER.replace("item_id", "product_id"))
    write("x.item", "title:token\tid:token\nTidewater\t1\nNight Ferry\t2\n")
    assert recbole.load(tmp_path).items["name"].tolist() == ["Tidewater", "Night Ferry"]


@pytest.mark.parametrize(
    "text",
    [
        INTER.replace("\t", ","),
        INTER.replace("\t", " ").replace("item_id", "video_id"),
        INTER.replace("user_id", "session_id"),
        INTER.replace("item_id", "venue_id"),
        "session_id:token\titem_id_list:token_seq\titem_id:token\na\t1\t2\nb\t\t2\n",
    ],
)
def test_recbole_interactions(write, tmp_path, text):
    write("x.inter", text)
    assert pairs(recbole.load(tmp_path)) == ["a1", "a2", "b2"]


@pytest.mark.parametrize(
    ("load", "name", "text"),
    [
        (recbole.load, "x.{}.inter", "user_id:token\titem_id:token\nu\t{}\n"),
        (
            amazon.load,
            "Toys.{}.csv.gz",
            "user_id,parent_asin,rating,timestamp,history\nu,{},5,1,\n",
        ),
        (sequences.load, "{}.txt", "u {}\n"),
    ],
)
def test_given_splits(write, tmp_path, load, name, text):
    for number, part in enumerate(["train", "valid", "test"]):
        write(name.format(part), text.format(number))
    tables = load(tmp_path)
    assert [pairs(tables, part) for part in (None, "valid", "test")] == [
        ["u0", "u1", "u2"],
        ["u1"],
        ["u2"],
    ]
