import pandas as pd
import pytest

import kgrec
from kgrec.errors import KgrecError
from kgrec.graph.connection.database import connect
from kgrec.graph.datasets import find_dataset
from kgrec.graph.read.titles import Titles

NAMES = {
    "1": "Alien (1979)",
    "2": "Duellists, The (1977)",
    "3": "One, Two, Three (1961)",
    "4": "Seven (a.k.a. Se7en) (1995)",
    "5": "Amelie (Le Fabuleux destin d'Amélie Poulain) (2001)",
    "6": "Monsters, Inc. (2001)",
    "7": "Monsters (2010)",
    "8": "Heat (1995)",
    "9": "Heat (1995)",
    "10": "3",
    "11": "Solaris (2002)",
    "12": "Solaris (Solyaris) (1972)",
    "13": "Blade Runner 2049 (2017)",
    "14": "Blade Runner (1982)",
    "15": "C++",
    "16": "Mug",
    "17": "Mug (Blue)",
    "18": "Alien, Heat",
    "-5": "Psycho",
}


@pytest.fixture(scope="module")
def titles(empty_database):
    empty_database()
    items = pd.DataFrame({"id": [*NAMES], "name": [*NAMES.values()], "year": None})
    items.loc[items["id"] == "-5", "year"] = 1960
    rows = [
        (user, item) for n, user in enumerate(["-81", "a", "b"]) for item in [*NAMES][n : n + 5]
    ]
    kgrec.ingest(kgrec.Tables("films", pd.DataFrame(rows, columns=["user", "item"]), items))
    kgrec.train("ease")
    with connect() as db:
        return Titles.read(db, find_dataset(db))


@pytest.mark.parametrize(
    ("text", "item"),
    [
        *[(text, "1") for text in ("ALIEN", " alien (1979)", "Alien 1979", "Alien, 1979")],
        *[(text, "2") for text in ("The Duellists", "duellists")],
        *[(text, "4") for text in ("Se7en", "Seven", "se7en 1995")],
        *[(text, "5") for text in ("Amélie", "le fabuleux destin d'amelie poulain")],
        ("3", "3"),
        ("monsters inc", "6"),
        ("Solaris 1972", "12"),
        ("Blade Runner 2049", "13"),
        ("Mug", "16"),
        ("Psycho (1960)", "-5"),
    ],
)
def test_an_item_is_found_as_people_type_it(titles, text, item):
    assert titles.find(text) == item


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("Solaris", r"Solaris \(2002\) \[id 11\]; Solaris \(Solyaris\)"),
        ("heat", "2 ids have the same title 'Heat.*'8', '9'"),
        ("Amelei", "The closest are: Amelie"),
        ("Alien (1986)", "no item.*closest are: Alien "),
        ("C#", "no item"),
    ],
)
def test_otherwise_the_candidates_are_listed(titles, text, message):
    with pytest.raises(KgrecError, match=message):
        titles.find(text)


@pytest.mark.parametrize(
    ("text", "items"),
    [
        ("Monsters, Inc.,Alien", ["6", "1"]),
        ("Monsters,Monsters, Inc. (2001),Duellists, The", ["7", "6", "2"]),
        ("1,2,3", ["1", "2", "3"]),
        ("One, Two, Three", ["3"]),
        ('"Monsters, Inc.",1', ["6", "1"]),
        ("", []),
    ],
)
def test_a_title_in_a_list_keeps_its_commas(titles, text, items):
    assert [*map(titles.find, titles.split(text))] == items


def test_quotes_keep_two_titles_apart(titles):
    assert titles.split('"Alien","Heat"') == ["Alien", "Heat"]


def test_commands_take_such_lists_and_negative_ids(titles, cli, run_json):
    listed = run_json("recommend", "--history", "Monsters, Inc.,Alien", "--allow", "-5,1,6,Se7en")
    assert {item["id"] for item in listed["items"]} == {"-5", "4"}
    assert run_json("recommend", "-81", "-k", 2)["user"] == "-81"
    assert run_json("why", "-81", "-5")["id"] == "-5"
    assert "No such option" in cli("recommend", "-81", "--kk").stderr
