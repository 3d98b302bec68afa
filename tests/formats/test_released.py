"""A backup that commit c254ec7 wrote, with a run of every model, opens whole and goes on."""

import json
from pathlib import Path

import pytest
from synthetic import quick_settings, small_tables

import kgrec
from kgrec.server import managed

RELEASED = Path(__file__).with_name("released")
ANSWERS = json.loads((RELEASED / "answers.json").read_text())


@pytest.fixture(scope="module", autouse=True)
def restored(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("KGREC_HOME", str(tmp_path_factory.mktemp("released")))
        try:
            kgrec.restore(RELEASED / "backup")
            yield
        finally:
            managed.stop()


@pytest.mark.parametrize("model", ANSWERS)
def test_a_run_keeps_its_scores(model):
    lists, then = kgrec.recommend_all(k=3, run=model), ANSWERS[model]
    assert lists["user"].tolist() == then["lists"]["user"]
    assert lists["score"].tolist() == pytest.approx(then["lists"]["score"], abs=1e-4)
    if "rating" in then:
        assert kgrec.predict("u0", "i15", run=model) == pytest.approx(then["rating"], abs=1e-4)


def test_the_dataset_goes_on():
    tables = small_tables(users=8, items=16)
    assert kgrec.ingest(tables).outcome == kgrec.ingest(tables, append=True).outcome == "unchanged"
    with pytest.raises(kgrec.KgrecError, match="outside the scale"):
        kgrec.observe("u0", "i1", 2000)
    assert kgrec.observe("u0", "i1", 5).recommendations.items
    kgrec.forget(users=["u1"])
    assert kgrec.train(settings=quick_settings("rcf")).published
