import json

import pytest
from doc_blocks import blocks
from graphs import everything, publish_unseen, rows

from kgrec.errors import KgrecError
from kgrec.graph.datasets import find_dataset
from kgrec.graph.read.export import read_tables
from kgrec.ingestion.neo4j_source import PASSWORD_VARIABLE, load

DESCRIPTION = blocks("loading.md", "toml")[0]
THEIR_GRAPH = """
CREATE (ann:Person {id: 9007199254740993}), (bob:Person {id: 2}),
       (scott:Person {id: 3, name: 'Scott, Ridley'}),
       (alien:Film {id: 10, title: 'Alien', released: 1979, genres: ['Horror', 'Sci-Fi']}),
       (aliens:Film {id: 11, title: 'Aliens', genres: ['Sci-Fi']}),
       (legend:Film {id: 12, title: 'Legend', released: 1985}),
       (scott)-[:DIRECTED]->(alien), (scott)-[:DIRECTED]->(legend), (aliens)-[:SEQUEL_OF]->(alien),
       (ann)-[:RATED {stars: 4.5, at: datetime('1970-01-02T01:00:00.5+01:00')}]->(alien),
       (bob)-[:RATED {at: datetime('2024-07-01T02:00[Europe/Berlin]')}]->(aliens),
       (bob)-[:RATED {stars: 2, at: date('2024-01-01')}]->(legend)
"""


@pytest.fixture
def description(tmp_path):
    def write(text):
        (tmp_path / "films.toml").write_text(text)
        return tmp_path / "films.toml"

    return write


def test_the_documented_file_loads_and_the_documented_query_joins_back(database, description, cli):
    rows(database, THEIR_GRAPH)
    theirs = everything(database)
    _, output, errors = cli("ingest", "neo4j", description(DESCRIPTION), "--json")
    assert output, errors
    assert json.loads(output)["related"] == {"director": 1, "genre": 1, "sequel": 1}
    tables = read_tables(database, find_dataset(database, "films"), derived=False)
    assert sorted(
        tables.interactions.fillna({"rating": 0, "time": 0}).to_numpy()[:, :4].tolist()
    ) == [
        ["2", "11", 0, 1719792000],
        ["2", "12", 2, 1704067200],
        ["9007199254740993", "10", 4.5, 86400.5],
    ]
    assert set(tables.values["name"]) == {"Scott, Ridley", "Horror", "Sci-Fi"}

    publish_unseen(database)
    (join,) = blocks("loading.md", "cypher")
    assert rows(database, join, person=2) == [(1, "Alien", 1.0)]
    assert theirs.items() <= everything(database).items()


def test_another_server_has_a_password_of_its_own(database, server, description, monkeypatch):
    rows(database, THEIR_GRAPH)
    file = description(f'{DESCRIPTION}\n[source]\nuri = "{server.bolt_uri}"')
    monkeypatch.setenv("NEO4J_PASSWORD", server.password)
    monkeypatch.delenv(PASSWORD_VARIABLE, raising=False)
    with pytest.raises(KgrecError, match=PASSWORD_VARIABLE):
        load(file)
    monkeypatch.setenv(PASSWORD_VARIABLE, server.password)
    assert len(load(file).interactions) == 3


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("interactions = MATCH", "not TOML"),
        ("interaction = 'RETURN 1'", "key interactions: Field required"),
        ("interactions = 'x'\n[source]\nuri = 'x'\npassword = 'hunter2'", PASSWORD_VARIABLE),
        ("interactions = 'CREATE (n) RETURN 1 AS user, 2 AS item'", "only queries that read"),
        ("interactions = 'RETURN 1 AS user, 2 AS film'", "returns user, film, but no item"),
        ("interactions = 'RETURN {id: 1} AS user, 2 AS item'", "user is a whole node"),
        ("interactions = 'MATCH (n:Typo) RETURN n.a AS user, n.b AS item'", "returns no rows"),
        ("interactions = 'RETRUN 1'", "query for interactions: Neo4j reports: Invalid input"),
    ],
)
def test_a_faulty_description_names_its_fault(server, description, text, message):
    with pytest.raises(KgrecError, match=message) as refusal:
        load(description(text))
    assert "hunter2" not in str(refusal.value)
