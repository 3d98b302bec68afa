"""Small datasets and runs for the tests of the graph, and ways to look at what is stored."""

import numpy as np
import pandas as pd

from kgrec.domains import LATENT
from kgrec.graph.datasets import find_dataset
from kgrec.graph.publish.runs import RunNode
from kgrec.graph.read.export import read_items, read_tables
from kgrec.publishing.publish import publish
from kgrec.results.explanation import Explanation, Recommendations
from kgrec.results.reasons import Reason
from kgrec.tables import COLUMNS, Tables

NAN = float("nan")


def frame(columns, *rows):
    return pd.DataFrame(list(rows), columns=columns.split())


def films(name="films"):
    """Three directed by Scott (3 pairs), two horrors (1 pair) and four dramas (6 pairs)."""
    directed = [(item, "director", "scott", "Ridley Scott") for item in ("1", "2", "3")]
    horrors = [(item, "genre", "horror", "Horror") for item in ("1", "007")]
    dramas = [(item, "genre", "drama", "Drama") for item in ("2", "3", "4", "5")]
    return Tables(
        name,
        interactions=frame(
            "user item rating time test",
            ("ann", "3", 4.5, 20, False),
            ("bob", "1", 2, 5, False),
            ("ann", "2", 5, 10, False),
            ("ann", "1", NAN, 20, True),
            ("196", "4", 1, 7, False),
            ("bob", "007", 3, NAN, False),
        ),
        items=frame(
            "id name year text",
            ("3", "Gladiator", 2000, None),
            ("1", "Alien (1979)", 1979, "In space."),
            ("2", "Duellists, The (1977)", 1977, None),
            ("007", "Psycho", 1960, None),
            ("4", "Psycho", 1998, None),
            ("5", "`'}) <b>=1+1\x1b[31m", None, None),
        ),
        values=frame("item type id name", *directed, *horrors, *dramas),
        relations=frame("source target type", ("4", "007", "remake")),
        ordered=True,
        domain="movie",
    )


def random_tables(rng, rows):
    """Few enough ids and times that repeats and ties are common."""

    def ids(prefix, choices, size):
        return [f"{prefix}{number}" for number in rng.integers(choices, size=size)]

    listed = sorted(set(ids("i", 14, 4)))
    return Tables(
        "random",
        interactions=pd.DataFrame(
            {
                "user": ids("u", 7, rows),
                "item": ids("i", 14, rows),
                "rating": rng.integers(1, 6, rows),
                "time": rng.integers(6, size=rows),
                "count": rng.integers(1, 3, rows),
            }
        ),
        items=pd.DataFrame({"id": listed, "name": [item.upper() for item in listed]}),
        values=pd.DataFrame(
            {
                "item": ids("i", 16, 12),
                "type": rng.choice(["genre", "Genre", "tag"], 12),
                "id": ids("v", 2, 12),
            }
        ),
        relations=pd.DataFrame({"source": ids("i", 3, 2), "target": ids("i", 17, 2), "type": "to"}),
        ordered=True,
    )


def joined(*parts):
    frames = {
        table: pd.concat([getattr(part, table) for part in parts], ignore_index=True)
        for table in COLUMNS
    }
    return Tables(parts[0].name, **frames, ordered=parts[0].ordered, domain=parts[0].domain)


def rows(db, cypher, **parameters):
    return [tuple(record) for record in db.run_text(cypher, parameters)]


def scalar(db, cypher, **parameters):
    return rows(db, cypher, **parameters)[0][0]


def everything(db):
    """Every node and edge with its identity, to show that nothing changed."""
    nodes = rows(db, "MATCH (n) RETURN elementId(n), labels(n), properties(n)")
    edges = rows(db, "MATCH ()-[r]->() RETURN elementId(r), type(r), properties(r)")
    return {
        id_: (sorted(kind), repr(sorted(properties.items())))
        for id_, kind, properties in nodes + edges
    }


def content(db, name):
    """What a dataset holds, apart from its keys and the order of its catalogue."""
    dataset = find_dataset(db, name)
    tables = read_tables(db, dataset, derived=True)
    pairs = tables.relations.astype(str).fillna("").to_numpy().tolist()
    return {
        "interactions": tables.interactions.to_csv(),
        "repeats": tables.repeats.sort_values(["user", "item"], kind="stable").to_csv(index=False),
        "items": tables.items.sort_values("id").to_csv(index=False),
        "values": sorted(map(tuple, tables.values.to_numpy())),
        "relations": sorted(
            sorted(row[:2]) + row[2:] if row[4] == "True" else row for row in pairs
        ),
        "histories": rows(
            db,
            "MATCH (u:KgUser {load: $load}) WHERE u.history <> [] "
            "RETURN u.id, u.history ORDER BY u.id",
            load=dataset.load,
        ),
        "kinds": rows(
            db,
            "MATCH (:KgItem {load: $load})-[has]->(v:KgValue) "
            "RETURN DISTINCT v.type, type(has) ORDER BY v.type",
            load=dataset.load,
        ),
        "fingerprint": dataset.fingerprint,
    }


def unseen_items(db, dataset, users):
    """A recommender without a model: all unseen items, each because of the latest one seen."""
    items = read_items(db, dataset).set_index("id")["name"]
    histories = "MATCH (u:KgUser {load: $load}) WHERE u.id IN $users RETURN u.id, u.history"
    for user, history in sorted(rows(db, histories, load=dataset.load, users=users)):
        latest = history[-1]
        reason = Reason(latest, items[latest], LATENT, None, None, 1.0, 0.5, 0.25, 0.125)
        unseen = items.drop(history).items()
        explanations = tuple(
            Explanation(user, id_, name, 1 / rank, 0.5, 0.1, (reason,), 0.0, rank, dataset.domain)
            for rank, (id_, name) in enumerate(unseen, 1)
        )
        yield Recommendations(user, explanations, {LATENT: np.float32(0.75), "genre": 0.25})


def publish_unseen(db, run="first", dataset=None):
    dataset = find_dataset(db, dataset)
    record = RunNode(run, "unseen", {"seed": 1}, {"test": {"ndcg@10": 0.5}})
    return publish(db, dataset, record, lambda db, users: unseen_items(db, dataset, users))
