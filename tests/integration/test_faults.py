"""Commands that are killed, cut off or run at once."""

import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor, wait
from dataclasses import replace
from pathlib import Path

import pytest
from dropping_proxy import DroppingProxy
from graphs import content, everything, films, frame, publish_unseen, rows, scalar

from kgrec.api.datasets import drop, ingest
from kgrec.errors import KgrecError
from kgrec.graph.connection import database as connection
from kgrec.graph.connection.database import connect
from kgrec.graph.connection.locking import locked
from kgrec.graph.datasets import find_dataset, save_dataset
from kgrec.tables import Tables

FEWER = replace(films(), interactions=films().interactions.iloc[:-1])
MORE = Tables("films", frame("user item time", ("new", "1", 30), ("ann", "2", 40)))
COMMIT = b"\x00\x02\xb0\x12"  # Bolt's message, with its length


@pytest.fixture
def proxy(server, database, monkeypatch):
    """Every new connection goes through it. `database` is open already, and does not."""
    proxy = DroppingProxy(server.bolt_uri)
    monkeypatch.setenv("NEO4J_URI", proxy.uri)
    monkeypatch.setenv("NEO4J_PASSWORD", server.password)
    yield proxy
    proxy.close()


@pytest.mark.skipif(not hasattr(os, "fork"), reason="the fault script forks")
def test_a_kill_in_each_command_leaves_no_mixed_state(database, isolated_home):
    options = ["--kills", "7", "--server-kills", "0", "--home", isolated_home]
    command = [sys.executable, "tests/faults.py", *options]
    outcomes = json.loads(subprocess.check_output(command, cwd=Path(__file__).parents[2]))
    assert [sum(counts.values()) for counts in outcomes.values()] == [1] * 7


@pytest.mark.parametrize(
    ("tables", "option", "marker", "everywhere"),
    [
        (FEWER, "replace", b"Create interactions", True),
        (FEWER, "replace", b"Create interactions", False),
        (FEWER, "replace", b"Create or change a dataset", True),
        (FEWER, "replace", COMMIT, True),
        (MORE, "append", b"Store these users' item ids", True),
    ],
)
def test_a_dropped_connection_changes_nothing(database, proxy, tables, option, marker, everywhere):
    ingest(films())
    old = content(database, "films")
    proxy.drop_at(marker, all_connections=everywhere)
    with pytest.raises(KgrecError, match=r"Lost the connection.*Run the command again"):
        ingest(tables, **{option: True})
    assert content(database, "films") == old

    result = ingest(tables, **{option: True})
    assert result.interactions == {"replace": 5, "append": 7}[option]
    assert scalar(database, "MATCH (u:KgUser) RETURN count(u)") == result.users
    assert scalar(database, "MATCH (n:KgLeftover|KgLock) RETURN count(n)") == 0


def test_a_connection_that_was_dropped_while_idle_is_replaced(proxy, monkeypatch):
    monkeypatch.setattr(connection, "_IDLE_SECONDS", 0)
    with connect() as db:
        proxy.drop()
        assert scalar(db, "RETURN 1") == 1


def test_a_command_that_lost_its_lock_writes_nothing_more(database, proxy):
    ingest(films())
    before = everything(database)
    with connect() as db, pytest.raises(KgrecError), locked(db, "films") as lock:
        proxy.drop()
        with pytest.raises(KgrecError, match="Lost the connection"):
            save_dataset(lock.db, find_dataset(database), published="late")
        raise KgrecError("as the command would")
    assert everything(database) == before


def test_the_next_command_waits_for_a_killed_ones_last_commit(database):
    """Otherwise it would take the load for garbage, just as the dataset comes to point at it."""
    ingest(films())
    load, before = find_dataset(database).load, everything(database)
    database.run("leftovers/mark", dataset="films", load=load, run=None)
    with ThreadPoolExecutor() as pool:
        with database.transaction() as switch:
            switch.run("leftovers/unmark", load=load, run=None)
            switch.run("lock/pass", gates=["films/3"])
            following = pool.submit(ingest, films())
            assert not wait([following], timeout=1).done
        assert following.result().outcome == "unchanged"
    assert everything(database) == before


def test_a_query_that_began_before_a_drop_sees_all_of_the_old_data(database, monkeypatch):
    monkeypatch.setattr("kgrec.graph.connection.leftovers._GRACE_SECONDS", 600)
    ingest(films())
    slow = """MATCH (d:KgDataset) WITH d.load AS load UNWIND range(1, 50) AS n
              RETURN n, COUNT { (:KgUser {load: load, id: 'ann'})-[:INTERACTED]->() } + 0 * n"""
    with ThreadPoolExecutor() as pool, database._driver.session(fetch_size=2) as session:
        result = session.run(slow)
        result.peek()
        dropping = pool.submit(drop)
        assert not wait([dropping], timeout=1).done
        assert {count for _, count in result} == {3}
        dropping.result()
    assert everything(database) == {}


def test_commands_at_once_all_succeed(database):
    for (name,) in rows(database, "SHOW CONSTRAINTS YIELD name WHERE name STARTS WITH 'kgrec'"):
        rows(database, f"DROP CONSTRAINT {name}")
    with ThreadPoolExecutor() as pool:
        results = pool.map(ingest, [films(), films(), films("other")])
        assert sorted(result.outcome for result in results) == ["created", "created", "unchanged"]
        assert content(database, "films") == content(database, "other")
        both = [pool.submit(drop, "other"), pool.submit(publish_unseen, database, dataset="films")]
        assert both[1].result().published == "first"
        both[0].result()
    assert scalar(database, "MATCH (u:KgUser) RETURN count(u)") == 3
