"""`ingest`, `datasets`, `runs`, `drop`, `forget` and `query` as a user types them."""

import io
import json
import shlex
import subprocess
import sys

import pytest
from doc_blocks import blocks
from graphs import everything, films, publish_unseen, rows

from kgrec.api.datasets import ingest


@pytest.fixture
def published(database):
    ingest(films())
    publish_unseen(database, "older")
    return publish_unseen(database)


def test_ingest_accounts_for_every_row(database, cli, tmp_path):
    file = tmp_path / "my ratings.csv"
    file.write_text("user,item,rating\nann,007,5\nann,007,4\nbob,NA,x\nbob,007,1\n")
    command = ("ingest", "table", "--interactions", file)
    assert cli(*command).exit_code == 1
    assert "Nothing was written" in cli(*command, "--skip-bad-rows", "--dry-run").stdout
    assert everything(database) == {}

    output = " ".join(cli(*command, "--skip-bad-rows").stdout.split())
    assert "Loaded my-ratings: 2 users, 1 items, 2 interactions." in output
    assert "my ratings.csv 4 2 1 1" in output
    assert "(first at line 4)" in output
    result = json.loads(cli(*command, "--skip-bad-rows", "--json").stdout)
    expected = {"dataset": "my-ratings", "users": 2, "items": 1, "interactions": 2}
    assert result.items() >= (expected | {"values": {}, "related": {}}).items()


def test_nothing_is_destroyed_without_consent(database, published, cli, tmp_path, monkeypatch):
    (tmp_path / "films.csv").write_text("user,item\nann,1\n")
    before = everything(database)
    for command in (
        ["ingest", "table", "--interactions", tmp_path / "films.csv", "--replace"],
        ["drop", "films"],
        ["drop", "--run", "first"],
        ["forget", "--user", "ann"],
    ):
        for answer in ("", "n\n"):
            monkeypatch.setattr(sys, "stdin", io.StringIO(answer))
            exit_code, _, errors = cli(*command)
            assert (exit_code, "removes:" in errors, "--yes" in errors) == (1, True, True)
    assert everything(database) == before
    monkeypatch.setattr(sys, "stdin", io.StringIO("y\n"))
    assert cli("drop").stdout == "Dropped films.\n"
    assert everything(database) == {}


def test_datasets_and_runs_are_listed_and_a_run_is_dropped(database, published, cli):
    assert cli("datasets").stdout.split()[-6:] == ["films", "movie", "3", "6", "6", "first"]
    listed = json.loads(cli("runs", "--json").stdout)
    assert [(run["name"], run["published"]) for run in listed] == [
        ("first", True),
        ("older", False),
    ]
    assert "has no run 'third'" in cli("drop", "--run", "third", "--yes").stderr
    assert cli("drop", "--run", "first", "--yes").exit_code == 0
    assert rows(database, "MATCH ()-[r]->() WHERE r.run > '' RETURN DISTINCT r.run") == [("older",)]
    assert "no published run" in cli("query", "why", "--param", "user=ann").stderr


def test_shipped_queries_are_listed_and_their_mistakes_named(published, cli):
    assert "why" in [row["name"] for row in json.loads(cli("query", "--json").stdout)]
    assert json.loads(cli("query", "why", "--param", "user=196", "--json").stdout)
    for arguments, message in {
        "whi": "no query 'whi'",
        "why": "--param user=",
        "why --param user": "KEY=VALUE",
        "why --param usr=ann": "no parameter 'usr'",
        "why --param user=nobody": "no user 'nobody'",
        "why --param user=ann --dataset flims": "no dataset 'flims'",
    }.items():
        exit_code, _, errors = cli("query", *arguments.split())
        assert (exit_code, message in errors) == (1, True), errors


def test_graph_values_print_compactly_and_become_plain_json(published, cli):
    cypher = """MATCH p = (i:KgItem {id: '5'})-->(:KgValue)<--(:KgItem {id: '4'})
                RETURN p, [date('2024-01-02'), 0.0 / 0.0] AS other"""
    printed = cli("query", cypher).stdout
    assert r"=1+1\x1b[31m)-[:HAS_GENRE]->(:Genre Drama)<-[:HAS_GENRE]-(:Movie Psycho)" in printed
    (row,) = json.loads(cli("query", cypher, "--json").stdout)
    assert row["other"] == ["2024-01-02", None]
    assert [node["properties"]["id"] for node in row["p"]["nodes"]] == ["5", "drama", "4"]


def test_the_queries_of_the_graph_page_run(database, published, cli):
    (command,) = blocks("graph.md", "sh")
    arguments = shlex.split(command.replace("\\\n", ""))[1:]
    assert json.loads(cli(*arguments, "--json").stdout) == [{"latest": ["4"]}]
    (scoped,) = blocks("graph.md", "cypher")
    assert [row[0] for row in rows(database, scoped, dataset="films", user="ann")] == [1, 2, 3]


def test_reading_recommendations_needs_no_heavy_library():
    program = """
import sys
import kgrec.cli.main
import kgrec.api.queries, kgrec.serving.recommender
print([name for name in ("torch", "kgrec.loaders") if name in sys.modules])
"""
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "[]\n"
