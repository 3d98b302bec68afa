"""Events, the trend and repeats, through the graph."""

import pytest
from fastapi.testclient import TestClient
from graphs import frame, rows
from visits import DAY, DAYS, START, shop, shop_events

import kgrec
from kgrec.graph.connection.database import connect
from kgrec.graph.write import observe
from kgrec.http.app import create_app

END = START + DAYS * DAY


@pytest.fixture(scope="module", autouse=True)
def published(empty_database):
    empty_database()
    loaded = kgrec.ingest(shop())
    assert loaded.interactions < loaded.events == len(shop_events())
    kgrec.train(settings={"epochs": 1, "dim": 8, "audience_rank": 16, "visit_steps": 100})


def ids(result):
    return [item.id for item in result.items]


def test_repeats_by_every_door(run_json):
    had = shop_events().query("user == 'u0'")["item"].value_counts()
    again = kgrec.recommend("u0", again=True, k=99)
    assert (ids(again)[0], set(ids(again))) == (had.index[0], set(had.index))
    assert again.items[0].sentence.startswith("You buy this about every")
    assert kgrec.why("u0", had.index[0]).score == pytest.approx(again.items[0].score, abs=1e-4)
    both = kgrec.recommend("u0", seen=True, k=20)
    assert {item.seen for item in both.items} == {True, False}
    assert (
        kgrec.recommend_all(k=1, again=True)["item"].isin([f"i{n}" for n in range(10)]).mean() > 0.9
    )

    now = kgrec.recommend("u0", when="now")
    assert (now.as_of, ids(now) != ids(kgrec.recommend("u0"))) == (None, True)
    with kgrec.Recommender() as recommender:
        client = TestClient(create_app(recommender), base_url="http://localhost")
        for flags, fields, result in (
            (["--again", "-k", 99], {"again": True, "k": 99}, again),
            (["--when", "now"], {"when": "now"}, now),
        ):
            answers = (
                run_json("recommend", "u0", *flags),
                client.get("/recommend", params={"user": "u0"} | fields).json(),
            )
            assert [[item["id"] for item in each["items"]] for each in answers] == [ids(result)] * 2


def test_an_observation_that_fails_leaves_the_trend_as_it_was(monkeypatch):
    with kgrec.Recommender() as recommender:
        before = recommender.recommend(history=["i13"])
        monkeypatch.setattr(observe, "renew", lambda *_: 1 / 0)
        with pytest.raises(ZeroDivisionError):
            recommender.observe("u1", "i50")
        assert recommender.recommend(history=["i13"]) == before


def test_the_trend_follows_new_rows_without_training():
    stored = kgrec.recommend("u1")
    assert stored.as_of == shop_events()["time"].max()
    with kgrec.Recommender() as recommender:
        assert "i100" not in ids(recommender.recommend(history=["i13"]))
        craze = frame("user item time", *((f"u{n}", "i100", END + n) for n in range(50, 150)))
        kgrec.ingest(kgrec.Tables("shop", craze, ordered=True), append=True)
        recommender.refresh()
        computed = recommender.recommend(history=["i13"])
        assert ("i100" in ids(computed), computed.as_of) == (True, END + 149)
        assert kgrec.recommend("u1") == stored
        assert kgrec.recommend("u50").as_of == END + 149

        # Years after the log's end.
        renewed = recommender.observe("u1", "i50").recommendations
        assert renewed.as_of > END + 1000 * DAY
        assert "i100" in ids(recommender.recommend(history=["i13"]))
    elsewhere = kgrec.recommend("u1", k=11).items[:10]
    assert [item.score for item in elsewhere] == pytest.approx(
        [i.score for i in renewed.items], abs=1e-4
    )


def test_every_event_is_kept_on_its_pairs_edge():
    def append(*events):
        table = frame("user item time rating count", *events)
        kgrec.ingest(kgrec.Tables("shop", table, ordered=True), append=True)

    before = kgrec.datasets()[0]
    append(("ann", "i1", END + 5, 4, 2), ("ann", "i1", END + 9, None, 0.5))
    append(("ann", "i1", END + 1, 5, 1))
    kgrec.observe("ann", "i1")
    after = kgrec.datasets()[0]
    assert (after.interactions - before.interactions, after.events - before.events) == (1, 4)
    edge = """MATCH (:KgUser {id: 'ann'})-[e:INTERACTED]->()
              RETURN e.count, e.rating, e.times, e.amounts, e.ratings"""
    with connect() as db:
        ((count, rating, times, amounts, ratings),) = rows(db, edge)
    assert (count, rating, amounts, ratings[:2]) == (4.5, 4, [1, 2, 0.5, 1], [5, 4])
    data = kgrec.export()
    events = data["user", "repeated", "item"]
    own = events.edge_index[0] == data["user"].ids.index("ann")
    assert events.time[own].tolist() == times == [END + 1, END + 5, END + 9, times[3]]
    kgrec.forget(users=["ann"])
    assert kgrec.datasets()[0].events == before.events
