"""Every number in a sentence is one that Cypher finds, and the sentences follow the graph."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from fastapi.testclient import TestClient
from graphs import frame
from visits import shop, shop_events

import kgrec
from kgrec.graph.connection.database import connect
from kgrec.http.app import create_app
from kgrec.results.wording import day_of, percent

SETTINGS = {"epochs": 1, "dim": 8, "audience_rank": 16, "visit_steps": 100}
ONE_LINE = """MATCH (d:KgDataset {name: $dataset}),
  (:KgUser {load: d.load, id: $user})-[r:RECOMMENDED {run: d.published}]->()
  RETURN r.sentence AS sentence ORDER BY r.rank"""
COUNTS = """
MATCH (d:KgDataset {name: $dataset})
CALL (d) { MATCH (:KgUser {load: d.load})-[e:INTERACTED]->() RETURN max(e.time) AS until }
UNWIND $told AS t
MATCH (user:KgUser {load: d.load, id: t.user}), (item:KgItem {load: d.load, id: t.id})
OPTIONAL MATCH (seen:KgItem {load: d.load, id: t.item})
WITH *, [(u)-[e:INTERACTED]->(item) WHERE $least IS NULL OR e.rating >= $least | u] AS fans,
  [(u)-[e:INTERACTED]->(seen) WHERE $least IS NULL OR e.rating >= $least | u] AS its_fans,
  CASE t.kind WHEN 'value' THEN
    [(user)-[e:INTERACTED]->()-->(v:KgValue {type: t.type, id: t.value})<--(item) | e]
    ELSE [(user)-[e:INTERACTED]->(seen) | e] END AS own,
  COLLECT { MATCH (user)-[e:INTERACTED]->(item) UNWIND coalesce(e.times, [e.time]) AS time
            RETURN DISTINCT floor(time / 86400) AS day ORDER BY day } AS days
RETURN size(fans) AS fans, size(its_fans) AS its_fans,
  size([u IN fans WHERE u IN its_fans]) AS both,
  COUNT { (:KgUser {load: d.load}) } AS users, until, item.year AS year, $least AS liked_from,
  COUNT { (item)<-[e:INTERACTED]-() WHERE e.time > until - 30 * 86400 } AS recent,
  CASE t.kind WHEN 'base' THEN COUNT { (item)<-[:INTERACTED]-() } ELSE size(own) END AS had,
  size([e IN own WHERE e.rating >= 3.79]) AS liked, size([e IN own WHERE e.rating = 5]) AS top,
  5 AS top_rating, size(days) AS days, [(user)-[e:INTERACTED]->(item) | e.time][0] AS last,
  round((days[-1] - days[0]) / nullIf(size(days) - 1, 0)) AS every
"""


@pytest.fixture(scope="module", autouse=True)
def published(empty_database):
    empty_database()
    events = shop_events(users=250)
    ratings = np.random.default_rng(0).choice([1, 3, 4, 4, 5, 5, 5, np.nan], len(events))
    for name, rows in {
        "rated": events.assign(rating=ratings),
        "plain": events.drop(columns="rating"),
    }.items():
        tables = shop(rows)
        items = tables.items.assign(
            name="Thing " + tables.items["id"], year=2000 + tables.items.index % 12
        )
        kgrec.ingest(replace(tables, name=name, items=items, values=tables.values[::2]))
        kgrec.train(dataset=name, settings=SETTINGS)


def numbers_of(counts):
    """All that a sentence may make of these counts."""
    shares = [("both", "its_fans"), ("fans", "users"), ("fans", "had")]
    found = {percent(counts[a], counts[b]) for a, b in shares if {a, b} <= counts.keys()}
    for time in filter(None, map(counts.get, ("last", "until"))):
        found |= {*day_of(time).strftime("%d %m %Y").split(), "30"}
    return found | {f"{count:g}" for count in counts.values()}


@pytest.mark.parametrize(("dataset", "least"), [("rated", 1 + 0.699 * 4), ("plain", None)])
def test_cypher_confirms_every_count(dataset, least):
    with kgrec.Recommender(dataset) as recommender:
        items = [
            item
            for n in range(100)
            for item in recommender.recommend(f"u{n}", seen=n % 4 == 0).items
        ]
    told = [{"user": i.user, "id": i.id, **vars(each)} for i in items for each in i.evidence]
    with connect() as db:
        found = db.run_text(COUNTS, {"dataset": dataset, "told": told, "least": least})
    assert len(items) == 1000
    assert {each["kind"] for each in told} >= {"value", "audience", "repeat", "base"}
    assert sum("both" in each["counts"] for each in told) > 20
    for each, counted in zip(told, found, strict=True):
        assert each["counts"] == pytest.approx(
            {key: counted[key] for key in each["counts"]}, rel=1e-12
        )
    for item in items:
        allowed = set().union(*(numbers_of(each.counts) for each in item.evidence))
        for place, sentence in enumerate(item.sentences[:-1]):
            words = re.sub(r"Thing i\d+|brand-\d|^[-+]\d+\.\d\d", "", sentence)
            own = allowed if place else numbers_of(item.evidence[0].counts)
            assert set(re.findall(r"\d+(?:\.\d+)?%?", words)) <= own, sentence
        assert "liked" not in item.sentence or dataset == "rated"


def stored(user="u0"):
    return [row["sentence"] for row in kgrec.query(ONE_LINE, dataset="rated", user=user)]


def test_steering_by_every_door(run_json):
    plain = kgrec.recommend("u0", dataset="rated")
    assert stored() == [item.sentence for item in plain.items]
    had = shop_events().query("user == 'u0'")["item"].iloc[1]
    asked = {"user": "u0", "more": [f"Thing {had}", "brand"], "less": ["latent"]}
    flags = ["--more", f"Thing {had}", "--more", "brand", "--less", "latent", "--dataset", "rated"]
    steered = run_json("recommend", "u0", *flags)
    assert steered["items"][0]["score"] != pytest.approx(plain.items[0].score)
    with kgrec.Recommender("rated") as recommender:
        client = TestClient(create_app(recommender), base_url="http://localhost")
        assert client.post("/recommend", json=asked).json() == steered
        assert client.get("/recommend", params=asked).json() == steered
        first = steered["items"][0]
        why = client.post("/why", json=asked | {"item": first["id"]}).json()
        assert why == run_json("why", "u0", first["id"], *flags)
        assert (why["rank"], why["score"]) == (1, pytest.approx(first["score"], abs=1e-4))
        for name, message in {
            "colour": "or a type: latent, brand",
            "brand=x": "Try:",
            "i99": "not in the history",
        }.items():
            refused = client.post("/recommend", json={"history": ["i1"], "more": [name]})
            assert message in refused.json()["detail"]


def test_own_wording_reaches_stored_and_computed_lists(cli, tmp_path):
    before, model = stored(), cli("wording", "--dataset", "rated").stdout
    (tmp_path / "own.toml").write_text(
        re.sub(r'(?m)^(?!date|liked)(\w+) = "', r'\1 = "¡', model), "utf-8"
    )
    with kgrec.Recommender("rated") as recommender:
        recommender.recommend("u0", k=11)
        assert cli("wording", tmp_path / "own.toml", "--dataset", "rated").exit_code == 0
        recommender.refresh()
        computed = [item.sentence for item in recommender.recommend("u0", k=11).items[:10]]
    assert stored() == computed == [f"¡{sentence}" for sentence in before]
    kgrec.wording(reset=True, dataset="rated")
    assert stored() == before


def test_a_stored_sentence_follows_a_new_name():
    lists = (kgrec.recommend(f"u{n}", dataset="rated") for n in range(20))
    user, cited = next(
        (r.user, i.evidence[0].item) for r in lists for i in r.items if i.evidence[0].item
    )
    events = frame("user item time", ("someone", cited, 2e9))
    items = pd.DataFrame({"id": [cited], "name": ["Renamed"]})
    kgrec.ingest(kgrec.Tables("rated", events, items, ordered=True), append=True)
    assert not any(re.search(rf"Thing {cited}\b", sentence) for sentence in stored(user))
    assert len(stored(user)) == 10
