"""Every model through every verb: by command, from Python and over HTTP."""

from dataclasses import replace

import pytest
from fastapi.testclient import TestClient
from graphs import frame
from synthetic import quick_settings, small_tables

import kgrec
from kgrec.http.app import create_app
from kgrec.models.registry import MODELS, RATING_MODELS

HISTORY = {"history": ["i1", "i2"], "ratings": [5, 2]}
# The verb, its arguments as a command, and as fields.
ASKED = [
    ("recommend", "u0", {"user": "u0"}),
    ("recommend", "u0 -k 12 --seen", {"user": "u0", "k": 12, "seen": True}),
    ("recommend", "u0 --where genre=genre-1", {"user": "u0", "where": {"genre": "genre-1"}}),
    ("recommend", "--history i1,i2 --ratings 5,2", HISTORY),
    ("recommend", "--history=", {"history": []}),
    ("why", "u0 i39", {"user": "u0", "item": "i39"}),
    ("why", "u0 added", {"user": "u0", "item": "added"}),
    ("similar", "i5", {"item": "i5"}),
    ("similar", "i5 --kind substitutes", {"item": "i5", "kind": "substitutes"}),
    ("audience", "i39 -k 3", {"item": "i39", "k": 3}),
    (
        "recommend",
        "u0 --basket i9,x --max-per genre=3 --where price<30 --skip-unknown",
        {
            "user": "u0",
            "basket": ["i9", "x"],
            "max_per": {"genre": 3},
            "where": "price<30",
            "skip_unknown": True,
        },
    ),
    ("recommend", "u0 --candidates i3,i1,i9", {"user": "u0", "candidates": ["i3", "i1", "i9"]}),
]


@pytest.mark.parametrize("model", MODELS)
def test_every_verb_by_every_door(model, database, cli, run_json, tmp_path):
    prices = frame("item price", *((f"i{n}", n) for n in range(40)))
    kgrec.ingest(replace(small_tables(users=10), properties=prices))
    flags = [f"--set={key}={value}" for key, value in quick_settings(model).items()]
    assert run_json("train", "--model", model, *flags)["published"]
    rows = frame("user item time", ("u1", "added", 2e9))
    values = frame("item type id", ("added", "genre", "genre-1"))
    kgrec.ingest(kgrec.Tables("small", rows, values=values, ordered=True), append=True)
    kgrec.forget(users=["u2"], items=["i7"], interactions=[("u1", "added")])

    with (
        kgrec.Recommender() as recommender,
        TestClient(create_app(recommender), base_url="http://localhost") as client,
    ):
        recommender.watch()
        for verb, arguments, fields in ASKED:
            answer = run_json(verb, *arguments.split())
            assert client.post(f"/{verb}", json=fields).json() == answer
            assert ids(getattr(kgrec, verb)(**fields).to_dict()) == ids(answer) != []
            for told in [answer] if verb == "why" else listed(answer) * (verb != "similar"):
                parts = [told["base"], told["rest"], *(r["contribution"] for r in told["reasons"])]
                assert sum(parts) == pytest.approx(told["score"], abs=1e-4)

        rated = client.post("/predict", json={"user": "u0", "item": "i39"})
        assert rated.status_code == (200 if model in RATING_MODELS else 400)
        if model in RATING_MODELS:
            assert rated.json() == run_json("predict", "u0", "i39")
            assert 1 <= kgrec.predict("u0", "i39") == rated.json()["rating"] <= 5

        for user, observe in {
            "a": lambda: run_json("observe", "a", "i1", "--rating", 4),
            "b": lambda: kgrec.observe("b", "i1").to_dict(),
            "u0": lambda: client.post("/observe", json={"user": "u0", "item": "i1"}).json(),
        }.items():
            assert ids(observe()["recommendations"]) == ids(run_json("recommend", user)) != []
        events = [{"user": "a", "item": "i2"}]
        assert client.post("/events", json={"events": events}).json()["stored"] == 1
        assert client.get("/health").status_code == 200

    assert run_json("why", "u0", "i39", "--instead-of", "i38", "--without", "i1")["instead_of"]
    assert run_json("recommend", "--all", "--reasons", "--out", tmp_path / "all.csv")["rows"] == 110
    vectors = cli("vectors", "--out", tmp_path / "vectors.parquet")
    has_none = model in ("popular", "trending", "repeat", "biases")
    assert "has no item vectors" in vectors.stderr if has_none else "40 vectors" in vectors.stdout
    assert run_json("publish", f"{model}-1")["published"]
    assert run_json("query", "recommendations", "--param", "user=u0")
    run_json("report", "--out", tmp_path / "report.html")  # which has `faithfulness` in it
    baseline = "pmf" if model in RATING_MODELS else "ease-recent"
    assert f"{baseline} (baseline" in (tmp_path / "report.html").read_text(encoding="utf-8")


def listed(answer):
    return answer.get("items", answer.get("users", [answer]))


def ids(answer):
    return [each["id"] for each in listed(answer)]
