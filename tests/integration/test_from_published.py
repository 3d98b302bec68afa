"""`kgrec train --from-published`."""

import pandas as pd
import pytest
import torch
from synthetic import small_tables

import kgrec
from kgrec import Tables
from kgrec.data.histories import Histories
from kgrec.training import continuing
from kgrec.training.run import load_run

SETTINGS = {"epochs": 1, "dim": 8}


@pytest.fixture
def first(database):
    kgrec.ingest(small_tables())
    return kgrec.train(settings=SETTINGS, run="first")


def test_it_is_tested_on_the_newer_rows_alone_and_then_has_them(first, cli, monkeypatch, tmp_path):
    before = Histories.of(kgrec.export())
    repeat = kgrec.query("MATCH (u:KgUser {id: 'u0'}) RETURN u.history[0] AS item")[0]["item"]
    rows = [("u0", "fresh", 5), ("u0", repeat, 5), ("u1", "i39", 1), ("stranger", "fresh", 5)]
    rows = pd.DataFrame(rows, columns=["user", "item", "rating"]).assign(time=1.1e9)
    kgrec.ingest(Tables("small", rows, ordered=True).tidy(), append=True)
    kgrec.observe("u2", "i38", 5)
    splits, summarize = [], continuing.summarize
    monkeypatch.setattr(continuing, "summarize", lambda m, s: splits.append(s) or summarize(m, s))

    outcome = cli("train", "--from-published", "--run", "second")
    assert "the rows newer than first, 2 users" in outcome.stdout
    assert "Published second." in outcome.stdout
    (split,), ids = splits, kgrec.export()["item"].ids
    assert sorted(ids[item] for item in split.test.target) == ["fresh", "i38"]
    assert sorted(split.train.time.tolist()) == sorted(before.time.tolist())

    run = load_run(first.folder.with_name("second"), torch.device("cpu"))
    assert (run.info.start, run.info.settings["dim"]) == ("first", 8)
    assert run.model.counts[ids.index("fresh")] == 2
    stored, told = (top := kgrec.recommend("u0").items[0]), kgrec.why("u0", top.id)
    assert stored.score == pytest.approx(told.base + told.to_frame()["contribution"].sum(), 1e-4)
    assert "rows newer than first" in kgrec.report(tmp_path / "report.html").read_text()

    # Without new rows there is no test, and a whole training can follow either.
    assert "No test" in cli("train", "--from-published").stdout
    assert kgrec.train(settings=SETTINGS).published


@pytest.mark.parametrize(
    "forgotten", [{"users": ["u3"]}, {"items": ["i5"]}, {"interactions": [("u0", "i39")]}]
)
def test_it_starts_afresh_after_any_forget(forgotten, database, capsys):
    kgrec.ingest(small_tables())
    kgrec.observe("u0", "i39")
    kgrec.train(settings=SETTINGS)
    kgrec.forget(**forgotten)
    info = kgrec.train(from_published=True).info
    assert "something was forgotten" in capsys.readouterr().err
    assert (info.start, info.given, info.epochs) == (None, SETTINGS, 1)


def test_other_settings_another_model_or_much_more_data_start_afresh(first, monkeypatch):
    def start(*model, **options):
        return kgrec.train(*model, from_published=True, publish=False, **options).info.start

    assert start(settings=SETTINGS) == "first"
    assert start(settings=SETTINGS | {"dim": 4}) is None
    assert start("popular") is None
    monkeypatch.setattr(continuing, "_MOST_GROWTH", 1.001)
    kgrec.observe("u0", "i39")
    assert start() is None
    with pytest.raises(kgrec.KgrecError, match="neither --snapshot"):
        start(snapshot=kgrec.export())
