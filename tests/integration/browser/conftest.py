"""A small graph with every kind of reason, two runs, and a second dataset with the same ids."""

from dataclasses import replace

import pytest
from graphs import frame

from kgrec.api.datasets import ingest
from kgrec.domains import LATENT
from kgrec.graph.connection.database import connect
from kgrec.graph.datasets import find_dataset
from kgrec.graph.publish.runs import RunNode
from kgrec.publishing.publish import publish
from kgrec.results.explanation import Explanation, Recommendations
from kgrec.results.reasons import Reason
from kgrec.tables import Tables

ODD_USER = "a&b#c;d+e%20 \"'`\\u0022 $item // é😀"
ODD_TITLE = "<img src=x onerror=alert(1)>"


def catalogue():
    directed = [(item, "director", "scott", "Ridley Scott") for item in "123"]
    dramas = [(item, "genre", "drama", "Drama") for item in "23456"]
    seen = [("196", "1"), ("196", "2"), ("196", "4"), ("bob", "1"), ("bob", "2"), (ODD_USER, "7")]
    names = ["Alien (1979)", "The Duellists (1977)", "Gladiator (2000)", "Psycho (1960)"]
    names += ["Psycho (1998)", "3 (2010)", ODD_TITLE]
    return Tables(
        "films",
        interactions=frame("user item", *seen),
        items=frame("id name", *zip("1234567", names, strict=True)),
        values=frame("item type id name", *directed, *dramas),
        relations=frame("source target type", ("5", "4", "remake")),
        ordered=True,
        domain="movie",
    )


def reason(seen, type_, value, contribution, given=False):
    return Reason(seen, "", type_, value, None, 0.5, contribution, contribution, 0, None, given)


def top(user, *items):
    """Each item is an id and its reasons."""
    explanations = tuple(
        Explanation(user, id_, "", 9.0 - place, 7.25, 0, tuple(reasons), rest=0.5)
        for place, (id_, *reasons) in enumerate(items)
    )
    return Recommendations(user, explanations, {"director": 0.6, "genre": 0.3, LATENT: 0.1})


SCOTT = reason("1", "director", "scott", 1.5)
DRAMA = reason("2", "genre", "drama", 0.25)
EARLIER = [top("196", ("5", DRAMA), ("3", SCOTT)), top("bob", ("5", DRAMA))]
PUBLISHED = [
    top(
        "196",
        ("3", SCOTT, DRAMA, reason("4", LATENT, None, -0.5)),
        ("5", reason("4", "remake", None, 2.0, given=True), reason("1", "related", None, 1, True)),
        ("7",),
        ("6", DRAMA),
    ),
    top("bob", ("4", DRAMA), ("3", SCOTT)),
    top(ODD_USER, ("1", reason("7", LATENT, None, 0.75))),
]


def publish_runs(db, dataset, **runs):
    for name, results in runs.items():
        publish(
            db, find_dataset(db, dataset), RunNode(name, "rcf", {}, {}), lambda *_, own=results: own
        )


@pytest.fixture(scope="module")
def films(empty_database):
    """Drama is beyond the edge budget, and one edge is added by hand."""
    empty_database()
    ingest(catalogue(), max_edges=3)
    ingest(replace(catalogue(), name="twin"))
    with connect() as db:
        db.run_text(
            "MATCH (d:KgDataset {name: 'films'}) "
            "MATCH (a:KgItem {load: d.load, id: '1'}), (b:KgItem {load: d.load, id: '5'}) "
            "CREATE (a)-[:RELATED]->(b)",
            {},
        )
        publish_runs(db, "films", old=EARLIER, new=PUBLISHED)
        publish_runs(db, "twin", new=EARLIER)
        yield db


@pytest.fixture
def odd():
    """A user id and a title made of what means something to Cypher, URLs or HTML."""
    return ODD_USER, ODD_TITLE
