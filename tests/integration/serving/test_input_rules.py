"""Ids and ratings meet one rule, by whichever door they come."""

from dataclasses import replace

import pytest
from fastapi.testclient import TestClient
from graphs import frame
from synthetic import small_tables

import kgrec
from kgrec.http.app import create_app


@pytest.fixture(scope="module")
def client(publish_small):
    tables = small_tables()
    rows = tables.interactions
    publish_small(replace(tables, interactions=rows.assign(rating=rows["rating"].clip(lower=4))))
    with (
        kgrec.Recommender() as recommender,
        TestClient(create_app(recommender), base_url="http://localhost") as opened,
    ):
        yield opened


@pytest.fixture(params=["command", "python", "http", "append"])
def record(request, client, cli):
    """Returns the refusal, or None."""

    def by_door(user, rating):
        if request.param == "command":
            return cli("observe", "--rating", rating, "--", user, "i1").stderr or None
        if request.param == "http":
            fields = {"user": user, "item": " i1 ", "rating": rating}
            return client.post("/observe", json=fields).json().get("detail")
        try:
            if request.param == "python":
                kgrec.observe(user, "i1", rating)
            else:
                rows = frame("user item rating time", (user, " i1", rating, 2e9))
                kgrec.ingest(kgrec.Tables("small", rows, ordered=True), append=True)
        except kgrec.KgrecError as error:
            return str(error)
        return None

    return by_door


def test_ids_are_trimmed_and_ratings_checked_against_the_scale(record, client):
    before = kgrec.datasets()[0]
    assert "NUL" in record("u\0001", 4)
    for rating in (2000, 6, 0, -1):
        assert "outside the scale of 1 to 5" in record("u1", rating)
    assert record(" u1 ", 2) is None
    after = kgrec.datasets()[0]
    assert (after.users, after.items) == (before.users, before.items)
    assert client.get("/recommend", params={"user": " u1 "}).json()["user"] == "u1"


def test_a_stated_scale_is_remembered(client, run_json, tmp_path):
    with pytest.raises(kgrec.KgrecError, match="outside the scale"):
        kgrec.recommend(history=["i1"], ratings=[8])
    (tmp_path / "more.csv").write_text("user,item,rating,time\nu1,i2,8,2100000000\n")
    arguments = ("--interactions", tmp_path / "more.csv", "--append", "--rating-scale", "1-10")
    run_json("ingest", "table", *arguments)
    kgrec.observe("u1", "i3", 10)
    with pytest.raises(kgrec.KgrecError, match="scale of 1 to 10"):
        kgrec.observe("u1", "i3", 0.5)
    assert kgrec.train("popular", publish=False).info.rating_scale.high == 10
    with pytest.raises(kgrec.KgrecError, match="outside the scale of 2 to 3"):
        kgrec.ingest(small_tables(), dataset="other", rating_scale="2-3")
