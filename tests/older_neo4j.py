"""A pytest plugin that puts Neo4j 5.26, the oldest that kgrec supports, in the managed one's place.

`make test-5.26` runs the integration tests with it.
"""

from pathlib import Path

import pytest

from kgrec.graph.connection.database import connect
from kgrec.server import instance, jars, settings

LOCK = Path(__file__).with_name("neo4j-5.26.lock")

instance.ENTRY_POINT = "org.neo4j.server.CommunityEntryPoint"
jars.install.__defaults__ = jars.neo4j_version.__defaults__ = (LOCK,)
settings._FIXED["server.config.strict_validation.enabled"] = "false"  # some settings are newer


@pytest.fixture(scope="session", autouse=True)
def older_server(server):
    """Started here and now, since a command in another process would start the usual version."""
    with connect() as db:
        (versions,) = db.run_text("CALL dbms.components() YIELD versions", {})[0]
    if not versions[0].startswith("5.26."):
        pytest.exit(f"KGREC_TEST_HOME has Neo4j {versions[0]} running. Name another folder.", 2)
