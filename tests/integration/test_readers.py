"""Readers, while their dataset is replaced and on a server that routes them."""

import logging

import pytest
from graphs import films, scalar
from neo4j.exceptions import Neo4jError
from synthetic import small_tables

import kgrec
from kgrec.graph.connection import leftovers
from kgrec.graph.connection.database import Database
from kgrec.graph.connection.failures import explained
from kgrec.serving import following


@pytest.mark.parametrize(
    ("read", "statement"),
    [
        (kgrec.export, "export/interactions"),
        (kgrec.recommend_all, "lookup/histories"),
        (kgrec.faithfulness, "lookup/histories"),
        (kgrec.datasets, "datasets/size"),
        (lambda: kgrec.recommend("u0", k=12), "lookup/histories"),
        (lambda: kgrec.similar("i1"), "lookup/titles"),
        (lambda: kgrec.query("why", user="u0"), "lookup/user"),
    ],
)
def test_a_read_that_a_replacement_overtakes_says_to_try_again(
    database, monkeypatch, read, statement
):
    kgrec.ingest(small_tables(users=6))
    kgrec.train("popular")
    run, due = Database.run, [statement]

    def overtaken(self, name, /, **parameters):
        if name in due:
            due.clear()
            kgrec.ingest(small_tables(users=6, seed=1), replace=True)
        return run(self, name, **parameters)

    monkeypatch.setattr(following, "_FRESH_SECONDS", 1e9)
    monkeypatch.setattr(Database, "run", overtaken)
    with pytest.raises(kgrec.KgrecError, match=r"replaced .* Try again"):
        read()


def test_old_data_is_not_deleted_under_a_query_that_outlasts_the_wait(database, monkeypatch):
    kgrec.ingest(films())
    monkeypatch.setattr(leftovers, "_GRACE_SECONDS", 0.1)
    slow = """MATCH (d:KgDataset) WITH d.load AS load UNWIND range(1, 5000) AS n
              RETURN COUNT { (:KgUser {load: load})-[:INTERACTED]->() } + 0 * n"""
    with database.read_only(slow, {}) as result:
        first = result.fetch(1)
        kgrec.ingest(small_tables(), dataset="films", replace=True)
        assert {record[0] for record in [*first, *result]} == {6}
    kgrec.ingest(small_tables(), dataset="films")
    assert scalar(database, "MATCH (n:KgLeftover) RETURN count(n)") == 0


def test_reads_open_read_sessions(database, caplog):
    kgrec.ingest(small_tables(users=6))
    kgrec.train("popular")
    with caplog.at_level(logging.DEBUG, "neo4j"):
        kgrec.recommend("u0")
        kgrec.why("u0", "i39")
        kgrec.export()
    begun = [line for line in caplog.messages if "C: BEGIN" in line or "C: RUN" in line]
    assert begun
    assert all("'mode': 'r'" in line for line in begun)


def test_a_full_aura_tier_gets_its_cause_and_remedy(database):
    class FullError(Neo4jError):
        code = "Neo.ClientError.Transaction.TransactionHookFailed"
        message = "You have exceeded the logical size limit of 400000 relationships."

    with pytest.raises(kgrec.KgrecError, match="--max-edges 0"), explained(database.server):
        raise FullError
