"""Which run is published, once the data or the protocol has changed."""

import pytest
from graphs import frame
from kgrec.loaders import demo

import kgrec

QUICK = {"epochs": 3, "dim": 16, "visit_steps": 60, "audience_rank": 16}


@pytest.fixture(scope="module")
def good(empty_database):
    empty_database()
    kgrec.ingest(demo.load(), max_edges=0)
    kgrec.train(settings=QUICK)
    kgrec.observe("viewer-1", "Alien")


@pytest.mark.parametrize(
    "asked",
    [
        {"model": "popular"},
        {"model": "popular", "protocol": kgrec.Protocol(negatives=20)},
        {"model": "popular", "protocol": kgrec.Protocol("time")},
        {"model": "biases"},
        {"settings": QUICK | {"lr": 1e-7, "ease_rank": 0, "relations": "none"}},
    ],
)
def test_a_bad_run_is_held_back(good, asked):
    trained = kgrec.train(**asked)
    assert not trained.published
    assert "validates worse than rcf-" in trained.outcome


def test_a_nightly_run_is_published_though_its_figure_falls(good, capsys):
    before = next(run for run in kgrec.runs() if run.published).metrics["validation"]
    rows = [(f"viewer-{n}", f"new-{n}-{k}", 2e9 + 1e5 * k) for n in range(1, 200) for k in range(2)]
    kgrec.ingest(kgrec.Tables("demo", frame("user item time", *rows), ordered=True), append=True)
    trained = kgrec.train(settings=QUICK, seed=1)
    assert trained.info.metrics["validation"]["ndcg@10"] < 0.8 * before["ndcg@10"]
    assert trained.published
    assert "to compare" not in capsys.readouterr().err

    kgrec.observe("viewer-2", "Alien")
    assert kgrec.train(settings=QUICK | {"epochs": 4}).published
