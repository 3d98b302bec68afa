"""Other people's data, commands that die or collide, and queries that must not write."""

import socket
import subprocess
import sys
from dataclasses import replace
from functools import partial
from pathlib import Path

import pytest
from graphs import content, everything, films, frame, publish_unseen, rows, scalar

from kgrec.api.datasets import drop, forget, ingest
from kgrec.api.queries import query
from kgrec.errors import KgrecError
from kgrec.graph.connection import leftovers, locking
from kgrec.graph.connection.database import connect
from kgrec.graph.datasets import find_dataset
from kgrec.graph.write import observe
from kgrec.observations import Observation
from kgrec.tables import Tables

FEWER = replace(films(), interactions=films().interactions.iloc[:-1])
STALLED_REPLACE = """
import sys
from graphs import films
from kgrec.api.datasets import ingest
from kgrec.graph.write import budget

def stall(*_):
    print("written", flush=True)
    sys.stdin.read()

budget.materialize = stall
tables = films()
tables.interactions = tables.interactions.iloc[:-1]
ingest(tables, replace=True)
"""


@pytest.fixture
def outside_server(server, monkeypatch):
    monkeypatch.setenv("NEO4J_URI", server.bolt_uri)
    monkeypatch.setenv("NEO4J_PASSWORD", server.password)


def test_a_running_command_is_left_alone_and_a_killed_one_is_cleared(database, monkeypatch):
    monkeypatch.setattr(locking, "_GLANCE_SECONDS", 0.5)
    monkeypatch.setattr(locking, "_WAIT_SECONDS", 0.5)
    ingest(films())
    old = content(database, "films")
    with subprocess.Popen(
        [sys.executable, "-c", STALLED_REPLACE],
        cwd=Path(__file__).parents[1],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
    ) as writer:
        try:
            assert writer.stdout.readline().strip() == b"written"
            halfway = everything(database)
            with pytest.raises(KgrecError, match="Another kgrec command is changing films"):
                ingest(FEWER, replace=True)
            ingest(films("other"))
            assert halfway.items() <= everything(database).items()
            assert content(database, "films") == old
        finally:
            writer.kill()
    monkeypatch.undo()
    ingest(films("other"))
    assert content(database, "films") == old
    assert scalar(database, "MATCH (u:KgUser) RETURN count(u)") == 6
    assert scalar(database, "MATCH (n:KgLeftover|KgLock) RETURN count(n)") == 0


def test_an_interrupted_drop_is_finished_by_the_next(database, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    ingest(films())
    publish_unseen(database)
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(leftovers, "_delete_load", interrupt)
        drop()
    with pytest.raises(KgrecError, match="holds no dataset"):
        find_dataset(database)
    drop()
    assert everything(database) == {}


def test_foreign_nodes_and_links_outlive_every_command(database):
    rows(database, "CREATE (:User {id: 'ann'})-[:RATED]->(:Movie {id: '1'}), (:Shelf)")
    ingest(films())
    assert find_dataset(database).labels == ("Director", "Genre")
    rows(
        database,
        """MATCH (own:User), (shelf:Shelf), (user:KgUser {id: 'ann'}), (d:KgDataset)
           MATCH (first:KgItem {id: '1'}), (second:KgItem {id: '2'})
           CREATE (own)-[:IS]->(user), (first)-[:RELATED]->(shelf), (shelf)-[:HOLDS]->(second),
                  (shelf)-[:USES]->(d), (second)-[:NOTE]->(user)""",
    )
    theirs = """MATCH (n:User|Movie|Shelf)-[r]-()
                RETURN elementId(r), labels(n), properties(n) ORDER BY elementId(r), labels(n)"""
    before = rows(database, theirs)
    told = []
    ingest(FEWER, replace=True, confirm=lambda _, lines: told.extend(lines))
    assert "edges that were added by hand (1)" in told
    assert "links with your own nodes (3)" in told[-1]
    rows(database, "MATCH (s:Shelf), (u:KgUser {id: 'bob'}) CREATE (s)-[:OF]->(u)")
    forget(users=["bob"], items=["2"])
    assert "bob" not in repr(everything(database))
    drop()
    after = rows(database, theirs)
    assert [link for link in after if link in before] == before
    assert len(after) == len(before) + 1
    labels = rows(database, "MATCH (n) UNWIND labels(n) AS label RETURN label, count(*)")
    assert dict(labels) == {"User": 1, "Movie": 1, "Shelf": 1, "FormerKgNode": 5}


def test_plain_labels_are_opt_in_on_an_outside_server(database, outside_server):
    labelled = "MATCH (n:User|Movie|Genre|Director) RETURN count(n)"
    ingest(films())
    assert scalar(database, labelled) == 0
    ingest(films(), labels=True)
    assert scalar(database, labelled) == 3 + 6 + 2 + 1
    ingest(FEWER, replace=True)
    assert scalar(database, labelled) == 3 + 6 + 2 + 1
    ingest(FEWER, labels=False)
    assert scalar(database, labelled) == 0


def test_a_wrong_password_is_named_and_not_repeated(outside_server, monkeypatch):
    monkeypatch.setenv("NEO4J_PASSWORD", "not-the-secret")
    with pytest.raises(KgrecError, match="Check NEO4J_USERNAME and NEO4J_PASSWORD") as refusal:
        ingest(films())
    assert "not-the-secret" not in str(refusal.value)


@pytest.mark.parametrize(
    ("uri", "message"),
    [
        ("bolt://127.0.0.1:{}", "Cannot reach Neo4j"),
        ("neo4j://127.0.0.1:{}", "Cannot reach Neo4j"),
        ("http://127.0.0.1:{}", "no Neo4j address"),
        ("127.0.0.1:{}", "no Neo4j address"),
        ("bolt://me:secret@127.0.0.1:{}", "must not hold a login"),
    ],
)
def test_a_bad_address_gets_one_message(monkeypatch, uri, message):
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        monkeypatch.setenv("NEO4J_URI", uri.format(silent.getsockname()[1]))
        with pytest.raises(KgrecError, match=message), connect():
            pass


@pytest.mark.parametrize(
    "cypher",
    [
        "MATCH (n) DETACH DELETE n",
        "MATCH (n:KgUser) SET n.name = 'x' RETURN n",
        "UNWIND [1] AS n CALL () { CREATE () } IN TRANSACTIONS",
        "DROP CONSTRAINT kgrec_user",
        "CALL db.createLabel('Made')",
        "CALL db.clearQueryCaches()",
        "CREATE USER guest SET PASSWORD 'long-enough'",
        "TERMINATE TRANSACTIONS 'neo4j-transaction-0'",
    ],
)
def test_a_query_cannot_write(server, cypher):
    with pytest.raises(KgrecError, match="only queries that read"):
        query(cypher)


def test_a_server_that_is_too_old_is_refused_by_name(server, monkeypatch):
    monkeypatch.setattr("kgrec.graph.connection.database.OLDEST_NEO4J", (9999, 1))
    with pytest.raises(KgrecError, match=r"older than 5\.26"), connect():
        pass


def test_the_question_counts_observed_interactions_and_edges_made_by_hand(database):
    ingest(films())
    for user, item in [("ann", "4"), ("ann", "3"), ("new", "1")]:
        observe.store(database, find_dataset(database), [Observation(user, item)])
    rows(database, "MATCH (a:Movie {id: '1'}), (b:Movie {id: '2'}) CREATE (a)-[:RELATED]->(b)")
    ingest(Tables("films", frame("user item time", ("new", "1", 2e9))), append=True)
    before = everything(database)

    def refuse(_, lines):
        raise KgrecError("; ".join(lines))

    for command in (drop, partial(ingest, films(), replace=True)):
        with pytest.raises(KgrecError, match=r"`observe` recorded \(3\).*by hand \(1\)"):
            command(confirm=refuse)
    assert everything(database) == before


def test_only_replace_discards_what_was_observed(database):
    ingest(films())
    observe.store(database, find_dataset(database), [Observation("ann", "4")])
    assert ingest(films()).interactions == 7
    assert ingest(films(), replace=True).interactions == 6
    assert ingest(films(), replace=True).outcome == "unchanged"


def test_foreign_constraints_keep_their_labels_and_their_names(database):
    theirs = {"kg_user": "User", "kg_item": "Movie"}
    for name, label in theirs.items():
        rows(database, f"CREATE CONSTRAINT {name} FOR (n:{label}) REQUIRE n.id IS UNIQUE")
    try:
        ingest(films())
        ingest(FEWER, replace=True)
        assert scalar(database, "MATCH (n:User|Movie) RETURN count(n)") == 0
        drop()
    finally:
        for name in theirs:
            rows(database, f"DROP CONSTRAINT {name}")
