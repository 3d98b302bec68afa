"""A server that is set up as other people's are: TLS only, a small heap, and Cypher 25."""

import os
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import trustme
from cryptography.hazmat.primitives import serialization
from graphs import content, everything, films, publish_unseen, scalar

from kgrec.api.datasets import drop, forget, ingest
from kgrec.api.queries import query
from kgrec.errors import KgrecError
from kgrec.graph.connection.database import connect
from kgrec.graph.connection.statements import statement, statement_names
from kgrec.graph.datasets import find_dataset
from kgrec.graph.read.export import read_tables
from kgrec.server import jars, managed, settings
from kgrec.tables import Tables


@pytest.fixture(scope="module")
def tls_server(tmp_path_factory):
    """Its port, its password, and the file of the authority that signed its certificate."""
    folder = tmp_path_factory.mktemp("outside")
    authority = trustme.CA()
    issued = authority.issue_cert("127.0.0.1")
    authority.cert_pem.write_to_path(folder / "authority.pem")
    issued.cert_chain_pems[0].write_to_path(folder / "public.crt")
    key = serialization.load_pem_private_key(issued.private_key_pem.bytes(), None)
    (folder / "private.key").write_bytes(
        key.private_bytes(
            serialization.Encoding.PEM,
            serialization.PrivateFormat.PKCS8,
            serialization.NoEncryption(),
        )
    )
    own = {
        "server.http.enabled": "false",
        "server.bolt.tls_level": "REQUIRED",
        "dbms.ssl.policy.bolt.enabled": "true",
        "dbms.ssl.policy.bolt.base_directory": folder.as_posix(),
        # An eighth of the heap, so that small data shows a transaction that grows with the data.
        "db.memory.transaction.max": "64m",
    }
    if not jars.neo4j_version().startswith("5."):
        own["db.query.default_language"] = "CYPHER_25"
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("KGREC_HOME", str(folder / "home"))
        patch.setenv("JDK_JAVA_OPTIONS", os.environ["JDK_JAVA_OPTIONS"] + " -Xmx512m")
        patch.setattr(settings, "_FIXED", settings._FIXED | own)
        endpoint = managed.ensure_running()
        try:
            yield endpoint.bolt_uri.rpartition(":")[2], endpoint.password, folder / "authority.pem"
        finally:
            managed.stop()


@pytest.fixture
def address(tls_server, monkeypatch):
    """A function that sets NEO4J_URI, at first to neo4j+s:// with the authority trusted."""
    port, password, authority = tls_server

    def use(start):
        monkeypatch.setenv("NEO4J_URI", f"{start}:{port}")

    monkeypatch.setenv("NEO4J_PASSWORD", password)
    monkeypatch.setenv("NEO4J_DATABASE", "neo4j")
    monkeypatch.setenv("SSL_CERT_FILE", str(authority))
    use("neo4j+s://127.0.0.1")
    return use


def listens(rows, first_user=0):
    """300 items for each user, and two genres whose 90,000 pairs fit no single transaction."""
    number, items = np.arange(rows), np.arange(600)
    interactions = {"user": first_user + number // 300, "item": number * 7 % 600, "time": number}
    values = pd.DataFrame({"item": items, "type": "genre", "id": items % 2})
    return Tables("listens", pd.DataFrame(interactions), values=values, ordered=True)


def test_a_datasets_life_over_tls(address):
    ingest(films())
    with connect() as db:
        publish_unseen(db)
        assert query("why", user="ann")
        address("bolt+s://127.0.0.1")
        forget(users=["bob"], items=["5"])
        assert [user for user, _ in content(db, "films")["histories"]] == ["196", "ann"]
        drop()
        assert everything(db) == {}


def test_a_certificate_is_checked_unless_the_scheme_says_not_to(address, monkeypatch):
    address("neo4j+s://localhost")
    with pytest.raises(KgrecError, match=r"certificate .* not trusted: Hostname mismatch"):
        query("RETURN 1")
    monkeypatch.delenv("SSL_CERT_FILE")
    for scheme in ("neo4j+s", "bolt+s"):
        address(f"{scheme}://127.0.0.1")
        with pytest.raises(KgrecError, match=r"certificate .* not trusted.*SSL_CERT_FILE"):
            query("RETURN 1")
    address("neo4j://127.0.0.1")
    with pytest.raises(KgrecError, match="where the server uses TLS"):
        query("RETURN 1")
    address("neo4j+ssc://127.0.0.1")
    assert query("RETURN 1 AS one") == [{"one": 1}]


def test_a_database_that_is_not_there_is_named(address, monkeypatch):
    monkeypatch.setenv("NEO4J_DATABASE", "shop")
    with pytest.raises(KgrecError, match="has no database 'shop'"):
        ingest(films())


def test_a_small_heap_takes_any_ingest_and_refuses_too_large_an_append(address):
    ingest(listens(90_000))
    with connect() as db:
        dataset = find_dataset(db)
        tables = read_tables(db, dataset, derived=True)
        assert (len(tables.interactions), len(tables.relations)) == (90_000, 89_700)
        with pytest.raises(KgrecError, match=r"out of memory.*larger heap"):
            ingest(replace(listens(150_000, first_user=1000), values=pd.DataFrame()), append=True)
        assert find_dataset(db) == dataset
        assert scalar(db, "MATCH ()-[r:INTERACTED]->() RETURN count(r)") == 90_000
        drop()
        assert everything(db) == {}


def test_no_statement_is_deprecated_or_scans_the_graph(address):
    """A plan is cached, so one that only suits an empty database would slow a whole ingest."""
    ingest(films())
    with connect() as db, db._driver.session(notifications_min_severity="WARNING") as session:
        for folder in ("datasets", "export", "leftovers", "lookup", "materialize", "runs", "write"):
            for name in (f"{folder}/{name}" for name in statement_names(folder)):
                summary = session.run(f"EXPLAIN {statement(name)}").consume()
                warnings = {each.raw_classification for each in summary.gql_status_objects}
                assert "DEPRECATION" not in warnings, name
                plan = summary.plan["args"]["string-representation"]
                # These two read the few dataset nodes and marks by their label.
                scan = "AllNodesScan" if folder in ("datasets", "leftovers") else "Scan"
                assert scan not in plan, f"{name}\n{plan}"
    drop()
