"""The queries under cypher/browser, run as Browser runs them: with nothing resolved beforehand."""

import json
import re

import pytest
from neo4j import GraphDatabase
from neo4j.graph import Path

from kgrec.api.queries import shipped_queries
from kgrec.graph.connection.statements import statement

UNSET = dict.fromkeys(["user", "item", "other", "limit", "type", "run"])


@pytest.fixture
def ask(films):
    def run(name, columns, **parameters):
        given = UNSET | {"dataset": "films"} | parameters
        records = films.run(f"browser/{name}", **given)
        return [tuple(record[column] for column in columns.split()) for record in records]

    return run


def spelled(paths):
    """Each path as its ids and edge types, such as `196 INTERACTED 1`."""
    return [
        " ".join(
            [path.nodes[0]["id"]]
            + [
                f"{e.type} {n['id'] or n['name']}"
                for e, n in zip(path, path.nodes[1:], strict=True)
            ]
        )
        for path in paths
        if isinstance(path, Path)
    ]


def picture(ask, name, **parameters):
    """It is all in the last row, so that the table can be read."""
    *others, (paths,) = ask(name, "paths", **parameters)
    assert others == [([],)] * len(others)
    return paths


def test_why_gives_three_reasons_for_each_of_the_top_three(ask):
    assert ask("why", "rank item because type value contribution", user=196) == [
        (1, "Gladiator (2000)", "Alien (1979)", "director", "Ridley Scott", 1.5),
        (1, "Gladiator (2000)", "The Duellists (1977)", "genre", "Drama", 0.25),
        (1, "Gladiator (2000)", "Psycho (1960)", "latent", None, -0.5),
        (2, "Psycho (1998)", "Psycho (1960)", "remake", None, 2.0),
        (2, "Psycho (1998)", "Alien (1979)", "related", None, 1.0),
        (3, "<img src=x onerror=alert(1)>", None, None, None, None),
    ]


def test_why_draws_rare_values_hubs_given_edges_and_items_without_reasons(ask, films):
    assert not films.run_text(
        "MATCH (d:KgDataset {name: 'films'}), (:KgItem {load: d.load})-[r {type: 'genre'}]-() "
        "RETURN r",
        {},
    )
    assert spelled(picture(ask, "why", user="196")) == [
        "196 INTERACTED 1 HAS_DIRECTOR scott HAS_DIRECTOR 3",
        "196 RECOMMENDED 3",
        "196 INTERACTED 2 HAS_GENRE drama HAS_GENRE 3",
        "196 INTERACTED 4",
        "196 RECOMMENDED 5",
        "196 RECOMMENDED 7",
    ]
    given = {"196 INTERACTED 4 RELATED 5", "196 INTERACTED 1 RELATED 5"}
    assert given < set(spelled(picture(ask, "why", user="196", item="5")))


@pytest.mark.parametrize("item", ["3", "Gladiator (2000)", "gladiator"])
def test_the_numbers_of_why_add_up_in_the_picture_and_in_the_table(ask, item):
    drawn = picture(ask, "why", user="196", item=item)
    assert sorted(edge["caption"] for edge in drawn if not isinstance(edge, Path)) == [
        "#1 director +1.5",
        "#1 genre +0.25",
        "#1 latent -0.5",
        "base +7.25",
        "rest +0.5",
    ]
    rows = ask("why", "contribution base rest score", user="196", item=item)
    assert sum(row[0] for row in rows) + rows[0][1] + rows[0][2] == rows[0][3] == 9


@pytest.mark.parametrize(
    ("name", "parameters", "note"),
    [
        *(
            (name, {"user": "169"}, 'no such user. The nearest are "196"')
            for name in ("why", "recommendations", "attention", "compare")
        ),
        *(
            (name, {"user": "196", "item": "1", key: "gladiatr"}, 'nearest are "Gladiator (2000)"')
            for name, key in (("why", "item"), ("audience", "item"), ("related", "other"))
        ),
        ("why", {"user": "bob", "item": "6"}, 'top ten: "Psycho (1960)" "Gladiator (2000)"'),
        ("why", {}, "no such user"),
        ("compare", {"user": "196", "run": "absent"}, '"old"'),
        ("drivers", {"type": "colour"}, '"director"'),
    ],
)
def test_a_mistake_gives_one_row_that_names_it(ask, name, parameters, note):
    ((found,),) = ask(name, "note", **parameters)
    assert note in found


def test_why_seeks_by_index_and_scans_only_the_datasets(films, server):
    def operators(plan):
        yield plan["operatorType"].partition("@")[0], plan["args"].get("Details", ""), plan["rows"]
        for child in plan.get("children", ()):
            yield from operators(child)

    parameters = UNSET | {"dataset": "films", "user": "196"}
    with GraphDatabase.driver(server.bolt_uri, auth=(server.username, server.password)) as driver:
        profile = driver.execute_query(
            f"PROFILE {statement('browser/why')}", parameters
        ).summary.profile
    steps = [step[:2] for step in operators(profile) if step[2]]
    assert all(details.endswith(":KgDataset") for name, details in steps if "Scan" in name)
    seeks = [details for name, details in steps if "Seek" in name]
    assert sum("id = " in details for details in seeks) >= 3
    assert not any("id IS NOT NULL" in details for details in seeks)


def test_recommendations(ask):
    rows = ask("recommendations", "rank through because paths", user="196", limit="2")
    assert [row[:2] for row in rows] == [
        (1, ["Ridley Scott", "Drama", "latent"]),
        (2, ["remake", "related"]),
    ]
    assert rows[1][2] == ["Psycho (1960)", "Alien (1979)"]
    assert spelled(rows[1][3]) == [
        *["196 RECOMMENDED 3", "3 HAS_DIRECTOR scott", "3 HAS_GENRE drama"],
        *["196 RECOMMENDED 5", "5 RELATED 4", "5 RELATED 1"],
    ]
    assert ask("recommendations", "rank", user="196") == [(1,), (2,), (3,), (4,)]


def test_attention(ask):
    assert ask("attention", "type attention top_values history_items", user="196") == [
        ("director", 0.6, ["Ridley Scott"], [2]),
        ("genre", 0.3, ["Drama"], [2]),
        ("latent", 0.1, [], []),
    ]


def test_related(ask):
    assert ask("related", "type value count", item="2", other="gladiator") == [
        ("director", "Ridley Scott", 3),
        ("genre", "Drama", 5),
        ("users in common", None, 0),
    ]
    assert ask("related", "type", item="4", other="5")[:2] == [("remake",), ("genre",)]
    assert ask("related", "count", item="1", other="2")[-1] == (2,)
    assert set(ask("related", "other", item="1", other="psycho")) == {
        ("Psycho (1960)",),
        ("Psycho (1998)",),
    }


def test_audience(ask):
    assert ask("audience", "user of rank because value", item="Gladiator") == [
        ("196", 2, 1, "Alien (1979)", "Ridley Scott"),
        ("bob", 2, 2, "Alien (1979)", "Ridley Scott"),
    ]
    ((paths,),) = ask("audience", "paths", item="5")
    assert spelled(paths) == [
        "196 RECOMMENDED 5",
        "196 INTERACTED 4",
        "196 BECAUSE 4",
        "4 RELATED 5",
    ]


def test_drivers(ask):
    assert ask("drivers", "type value recommendations items mean_contribution") == [
        ("director", "Ridley Scott", 2, 1, 1.5),
        ("genre", "Drama", 2, 2, 0.25),
        ("latent", None, 1, 1, 0.75),
        ("remake", None, 1, 1, 2.0),
    ]
    assert ask("drivers", "value", type="genre") == [("Drama",)]


def test_compare(ask):
    columns = "rank other_rank places_gained other_run"
    assert ask("compare", columns, user="196")[:3] == [
        (1, 2, 1, "old"),
        (2, 1, -1, "old"),
        (3, None, None, "old"),
    ]
    assert ask("compare", "item rank other_rank", user="bob", run="old")[-1] == (
        "Psycho (1998)",
        None,
        1,
    )
    assert ask("compare", "change", user="196")[:2] == [
        ("up from place 2",),
        ("down from place 1",),
    ]


def test_runs(ask):
    assert ask("runs", "run published recommendations items overlap named") == [
        ("new", True, 7, 6, 1.0, pytest.approx(5 / 7)),
        ("old", False, 3, 2, pytest.approx(2 / 3), 1.0),
    ]


def test_overview(ask):
    assert dict(ask("overview", "part count")) == {
        "users": 3,
        "interactions": 6,
        "items": 7,
        "values: director": 1,
        "values: genre": 1,
        "RELATED edges": 5,
    }


@pytest.mark.parametrize("name", shipped_queries())
def test_a_query_uses_kg_labels_only_and_never_guesses_among_datasets(ask, name):
    text = statement(f"browser/{name}")
    assert all(label.startswith("Kg") for label in re.findall(r"\(\w*:(\w+)", text))
    for (note,) in ask(name, "note", dataset=None, user="196", item="3", other="1"):
        assert note.startswith("Name a dataset")


def test_why_from_the_command_line(films, cli):
    arguments = ("query", "why", "--param", "user=196", "--dataset", "twin")
    assert "Ridley Scott" in cli(*arguments).stdout
    rows = json.loads(cli(*arguments, "--json").stdout)
    assert [row["item"] for row in rows] == ["Psycho (1998)", "Gladiator (2000)"]
