"""Fixtures for the whole suite: a home of its own, a real Neo4j, the real data and the command."""

import os
import shutil
import sys
from pathlib import Path
from typing import NamedTuple

import pytest

from kgrec.home import home_dir
from kgrec.server import managed

# The tensors here are tiny, and threads that spin for work only take the core that Neo4j needs.
os.environ.setdefault("OMP_NUM_THREADS", "1")
# No test runs long enough to repay Java's optimizing compiler, which takes 40% of a start's CPU.
os.environ.setdefault("JDK_JAVA_OPTIONS", "-XX:TieredStopAtLevel=1")

# Edges first: deleting a hub node with all its edges would be one large transaction.
_EMPTY_DATABASE = (
    "MATCH ()-[r]->() CALL (r) { DELETE r } IN TRANSACTIONS OF 20000 ROWS",
    "MATCH (n) CALL (n) { DELETE n } IN TRANSACTIONS OF 20000 ROWS",
)


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu"):
        import torch

        if not torch.cuda.is_available():
            pytest.skip("needs a CUDA GPU")


class Outcome(NamedTuple):
    exit_code: int
    stdout: str
    stderr: str


@pytest.fixture(scope="session", autouse=True)
def isolated_home(tmp_path_factory):
    """Keep every test away from the user's own home and server.

    The home that KGREC_TEST_HOME names is reused, and its server left running for the next time.
    """
    reused = os.environ.get("KGREC_TEST_HOME")
    reused = reused and reused + os.environ.get("PYTEST_XDIST_WORKER", "")
    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith("NEO4J_")]:
            patch.delenv(name)
        users_home = home_dir()
        patch.setenv("KGREC_HOME", reused or str(tmp_path_factory.mktemp("kgrec home")))
        if home_dir() == users_home:
            pytest.exit("KGREC_TEST_HOME must not be your KGREC_HOME: the tests empty it.", 2)
        yield home_dir()
        if not reused:
            managed.stop()


@pytest.fixture(scope="session")
def server(isolated_home):
    """The managed server's Endpoint."""
    return managed.ensure_running()


@pytest.fixture(scope="session")
def empty_database(server, isolated_home):
    """A function that deletes the graph and the saved runs, for fixtures of a wider scope."""
    from neo4j import GraphDatabase

    with GraphDatabase.driver(server.bolt_uri, auth=(server.username, server.password)) as driver:

        def empty():
            with driver.session(database="neo4j") as session:
                for statement in _EMPTY_DATABASE:
                    session.run(statement).consume()
            shutil.rmtree(isolated_home / "runs", ignore_errors=True)

        yield empty


@pytest.fixture
def database(empty_database):
    """An open `Database` with no nodes, in a home with no saved runs."""
    from kgrec.graph.connection.database import connect

    empty_database()
    with connect() as opened:
        yield opened


@pytest.fixture(scope="session")
def real_data():
    """The folder of public data sets, which their licences keep out of the project."""
    beside_checkout = Path(__file__).parents[2] / "shared" / "data"
    folder = Path(os.environ.get("KGREC_TEST_DATA") or beside_checkout)
    if not folder.is_dir():
        pytest.skip("no real data: set KGREC_TEST_DATA to the folder that holds it")
    return folder.resolve()


@pytest.fixture
def cli(monkeypatch, capsys):
    """Run `kgrec` in this process: `exit_code, stdout, stderr = cli("db", "status")`."""
    from kgrec.cli.main import main

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["kgrec", *map(str, arguments)])
        capsys.readouterr()
        with pytest.raises(SystemExit) as ended:
            main()
        return Outcome(ended.value.code or 0, *capsys.readouterr())

    return run
