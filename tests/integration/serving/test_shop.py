"""A catalogue that changes, events in batches, and what a shop reads back."""

import time
from dataclasses import replace

import pandas as pd
import pytest
from fastapi.testclient import TestClient
from graphs import content, rows, scalar
from prometheus_client.parser import text_string_to_metric_families
from synthetic import quick_settings
from visits import DAY, DAYS, START, shop, shop_events, stocked_shop

import kgrec
from kgrec.graph.datasets import find_dataset
from kgrec.http.app import create_app

LATER = START + DAYS * DAY
STORED = """MATCH (d:KgDataset), (:KgUser {id: $user})-[r:RECOMMENDED {run: d.published}]->(item)
    RETURN item.id ORDER BY r.rank"""


def with_kinds(events):
    return events.assign(
        kind=(["view", "purchase", "purchase", "purchase"] * len(events))[: len(events)]
    )


@pytest.fixture
def tables():
    events = with_kinds(shop_events(users=60))
    users = pd.DataFrame({"user": [f"u{n}" for n in range(62)], "plan": ["free", "paid"] * 31})
    return replace(shop(events), properties=stocked_shop().properties, users=users)


@pytest.fixture
def published(database, tables):
    kgrec.ingest(tables)
    kgrec.train(settings=quick_settings("rcf") | {"epochs": 1})


@pytest.fixture
def recommender(published):
    with kgrec.Recommender() as recommender:
        yield recommender


@pytest.fixture
def client(recommender):
    with TestClient(create_app(recommender), base_url="http://localhost") as client:
        yield client


def ids(answer):
    return [item["id"] for item in answer["items"]]


def test_a_running_service_follows_the_stock_with_the_same_model(
    client, recommender, database, cli, tmp_path
):
    recommender.watch()
    asked = {"user": "u0", "where": ["in_stock=true"]}
    first = ids(client.get("/recommend", params=asked).json())[0]
    ranker, item = recommender.state().ranker(None), "MATCH (i:KgItem {id: $id}) RETURN i {.*}"
    before = scalar(database, item, id=first)
    (stock := tmp_path / "stock.csv").write_text(f"SKU;In Stock\n{first};0\n")
    assert "properties changed: 1." in cli("ingest", "table", "--items", stock, "--append").stdout
    assert scalar(database, item, id=first) == before | {"in_stock": False}
    deadline = time.monotonic() + 60
    while first in ids(answer := client.get("/recommend", params=asked).json()):
        assert time.monotonic() < deadline
        time.sleep(0.1)
    assert len(answer["items"]) == 10
    assert recommender.state().ranker(None) is ranker
    assert "Nothing changed" in cli("ingest", "table", "--items", stock, "--append").stdout
    stock.write_text(f"id,price\n{first},cheap\n")
    assert (
        "line 2: price is 'cheap', and must be a number"
        in cli("ingest", "table", "--items", stock, "--append").stderr
    )


def test_items_over_http(client, database):
    hostile = "'}) DETACH DELETE item //"
    items = [
        {"id": "new", "name": "Mug", "brand": ["brand-1"], "price": 0.1, "colour": hostile},
        {"id": "i11", "price": 0.2},
    ]
    assert client.post("/items", json={"items": items}).json() == {"changed": True, "items": 121}
    assert not client.post("/items", json={"items": items}).json()["changed"]
    asked = {"history": ["i21"], "where": {"price<": 0.3, "brand": "brand-1"}}
    assert sorted(ids(client.post("/recommend", json=asked).json())) == ["i11", "new"]
    assert ids(
        client.get("/recommend", params={"user": "u0", "where": f"colour={hostile}"}).json()
    ) == ["new"]
    for wrong, message in [
        ({"id": "i11", "prise": 1}, "have no 'prise'"),
        ({"id": "i11", "in_stock": "soon"}, "must be true or false"),
        ({"price": 1}, "each with an `id`"),
    ]:
        refused = client.post("/items", json={"items": [{"id": "i12", "price": 77}, wrong]})
        assert (refused.status_code, message in refused.json()["detail"]) == (400, True)
    assert scalar(database, "MATCH (i:KgItem {price: 77.0}) RETURN count(i)") == 0


def test_a_batch_is_stored_as_an_append_would_be_and_counts_once(
    client, recommender, database, tables
):
    had = tables.interactions.query("user == 'u0'")["item"].iloc[-1]
    events = [
        {"user": "u0", "item": "i119", "time": LATER + 5, "kind": "view", "id": "a"},
        {
            "user": "u0",
            "item": "i119",
            "time": LATER + 9,
            "kind": "purchase",
            "rating": 4,
            "amount": 2,
            "id": "b",
        },
        {"user": "u0", "item": had, "time": START - 7, "kind": "view", "rating": 5, "id": "c"},
        {"user": "fresh", "item": "i11", "time": LATER + 11, "kind": "purchase", "id": "d"},
    ]
    sent = [*events, events[0], {"user": "u0", "item": "unheard of"}]
    assert (
        "Event 6: There is no item"
        in client.post("/events", json={"events": sent}).json()["detail"]
    )
    for stored in (4, 0):
        answer = client.post("/events", json={"events": sent, "skip_unknown": True}).json()
        assert answer == {"stored": stored, "repeated": 5 - stored, "unknown": ["unheard of"]}
        assert "i119" not in ids(client.get("/recommend", params={"user": "u0"}).json())
    assert "stored before" in client.post("/observe", json=events[1]).json()["note"]
    recommender.close()  # which waits for the stored lists
    computed = [item.id for item in kgrec.recommend("fresh", k=11).items[:10]]
    assert [id_ for (id_,) in rows(database, STORED, user="fresh")] == computed

    kgrec.ingest(tables, dataset="twin")
    appended = pd.DataFrame(events).rename(columns={"amount": "count"}).sort_values("time")
    kgrec.ingest(kgrec.Tables("twin", appended, ordered=True), append=True)
    ours, theirs = (content(database, name) | {"fingerprint": 0} for name in ("shop", "twin"))
    assert ours == theirs


@pytest.mark.parametrize(
    ("wrong", "message"),
    [
        ({"time": 1.7e12}, "no time of a past event"),
        ({"time": "03/04/2020"}, "no time of a past event"),
        ({"kind": "vieww"}, "Choose from: purchase, view"),
        ({"amount": -1}, "no amount"),
        ({"when": 1}, "some of the keys"),
    ],
)
def test_one_bad_event_stops_its_batch(database, tables, wrong, message):
    kgrec.ingest(tables)
    events = [{"user": "a", "item": "i1"}, {"user": "a", "item": "i2"} | wrong]
    with pytest.raises(kgrec.KgrecError, match=f"Event 2: .*{message}"):
        kgrec.observe_many(events)
    assert not find_dataset(database).observed


def test_forgetting_a_pair(published, database, tables, run_json):
    item = tables.repeats.query("user == 'u0' and kind == 'purchase'")["item"].iloc[-1]
    for _ in range(2):
        assert run_json("forget", "--interaction", "u0", item, "--yes")["interactions"] == [
            ["u0", item]
        ]
    assert ids(run_json("recommend", "u0", "--allow", item)) == [item]
    assert len(stored := run_json("recommend", "u0")["items"]) == len(
        rows(database, STORED, user="u0")
    )
    assert item not in {reason["item"] for each in stored for reason in each["reasons"]}
    events = with_kinds(shop_events(users=60))
    rest = replace(
        tables, interactions=events.query("user != 'u0' or item != @item"), repeats=pd.DataFrame()
    )
    kgrec.ingest(rest, dataset="twin")
    assert content(database, "shop") == content(database, "twin")


def test_users_and_kinds_by_append(published, database, cli, tmp_path):
    kgrec.forget(users=["u61"])
    (users := tmp_path / "users.csv").write_text("id,Plan,email\nnew,paid,a@b\nu61,paid,c@d\n")
    assert cli("ingest", "table", "--users", users, "--append").exit_code == 0
    assert rows(
        database, "MATCH (u:KgUser) WHERE u.id IN ['new', 'u61'] RETURN u.plan, u.email"
    ) == [("paid", None)]
    assert kgrec.recommend("new").popular
    assert len(rows(database, STORED, user="new")) == 10
    (more := tmp_path / "more.csv").write_text(f"user,item,time\nnew,i11,{LATER}\n")
    assert "new rows have none" in cli("ingest", "table", "--interactions", more, "--append").stderr
    more.write_text(f"user,item,time,event\nnew,i11,{LATER},share\nnew,i21,{LATER},view\n")
    assert cli("ingest", "table", "--interactions", more, "--append").exit_code == 0
    # The run has not met shares.
    assert {reason.item for reason in kgrec.why("new", "i31").reasons} == {"i21"}
    assert find_dataset(database).kinds == ("purchase", "view", "share")


def test_the_same_rows_take_new_properties_in_place(database, tables):
    kgrec.ingest(replace(tables, properties=tables.properties[["item"]]))
    assert [kgrec.ingest(tables).outcome for _ in range(2)] == ["adjusted", "unchanged"]
    assert kgrec.ingest(tables, replace=True).outcome == "unchanged"
    for name, message in {
        "brand": "both a property and a relation",
        "seq": "kgrec itself keeps",
    }.items():
        with pytest.raises(kgrec.KgrecError, match=message):
            kgrec.ingest(replace(tables, properties=tables.properties.assign(**{name: 1})))


def test_metrics(client):
    for asked in ({"user": "u0"}, {"user": "u0"}, {"user": "u1"}, {"history": ""}, {"user": "x"}):
        client.get("/recommend", params=asked)
    client.get("/nowhere")
    found = {
        (sample.name, *sample.labels.values()): sample.value
        for family in text_string_to_metric_families(client.get("/metrics").text)
        for sample in family.samples
    }
    assert found["kgrec_requests_total", "recommend", "2xx"] == 4
    assert found["kgrec_requests_total", "other", "4xx"] == 1
    assert found["kgrec_request_seconds_count", "recommend"] == 5
    assert found["kgrec_fallback_share",] == 0.25
    assert 0 < found["kgrec_run_age_seconds",] < 3600


def test_a_model_from_memory_is_published_with_the_same_lists(database, tables):
    model = kgrec.fit(tables, settings=quick_settings("rcf") | {"epochs": 1})
    model.publish()
    for user, asked in [("u0", {}), ("u60", {}), ("u1", {"where": "price<9", "seen": True})]:
        ours, theirs = model.recommend(user, **asked), kgrec.recommend(user, **asked)
        pd.testing.assert_frame_equal(ours.to_frame(), theirs.to_frame(), atol=1e-4)


def test_another_models_lists(published, database, tables, cli, tmp_path):
    had = tables.interactions.query("user == 'u0' and kind == 'purchase'")["item"].iloc[0]
    lists = pd.DataFrame(
        {"user": ["u0"] * 3 + ["u60"], "item": ["i119", had, "i118", "i5"], "score": [1, 3, 2, -9]}
    )
    with pytest.raises(kgrec.KgrecError, match=r"items that are not in shop \(1\), such as 'x'"):
        kgrec.publish(lists.assign(item="x"), run="mine")
    with pytest.raises(kgrec.KgrecError, match="need the columns user, item and score"):
        kgrec.publish(lists.drop(columns="score"), run="mine")
    lists.to_csv(tmp_path / "lists.csv", index=False, sep=";")
    assert cli("publish", tmp_path / "lists.csv", "--run", "mine").exit_code == 0
    assert rows(database, STORED, user="u0") == [(had,), ("i118",), ("i119",)]
    told = kgrec.recommend("u0", k=3).items
    assert [(item.score, item.basis) for item in told] == [(n, "evidence") for n in (3, 2, 1)]
    assert [(item.id, item.score) for item in kgrec.recommend("u60").items] == [("i5", -9)]
    assert [item.id for item in kgrec.observe("u0", "i118").recommendations.items] == [had, "i119"]
    assert kgrec.query("why", user="u0")
    kgrec.forget(users=["u0"], items=["i1"])
    assert kgrec.observe("u0", "i2").recommendations.items[0].score > 3
    assert "no test to report" in cli("report", "--out", tmp_path / "report.html").stderr
    assert kgrec.train("ease").published
