"""`kgrec.fit`, and models from other packages."""

import pytest
from doc_blocks import blocks
from synthetic import quick_settings
from visits import shop_events, stocked_shop

import kgrec


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    monkeypatch.setenv("KGREC_HOME", str(tmp_path / "home"))
    yield
    assert not (tmp_path / "home").exists()


def test_it_is_saved_and_loaded_whole(tmp_path):
    shop = kgrec.fit(stocked_shop(), settings=quick_settings("rcf"))
    again = kgrec.load(shop.save(tmp_path / "shop"))
    asked = {"where": ["price<9", "in_stock=true"], "seen": True}
    assert again.recommend("u3", **asked) == shop.recommend("u3", **asked)
    assert again.info == shop.info
    with pytest.raises(kgrec.KgrecError, match="exists"):
        shop.save(tmp_path / "shop")
    with pytest.raises(kgrec.KgrecError, match="no whole recommender"):
        kgrec.load(tmp_path)


def test_a_frame_is_read_as_a_file_would_be():
    rows = shop_events().rename(columns={"user": "CustomerID", "item": "sku", "time": "at"})
    shop = kgrec.fit(rows, "ease", time_col="at")
    assert shop.info.protocol.split == "visit"
    assert list(shop.similar("i11").to_frame()["rank"]) == list(range(1, 11))
    with pytest.raises(kgrec.KgrecError, match="no user 'x' in table"):
        shop.recommend("x")


def test_the_manuals_model_from_another_package(tmp_path, monkeypatch):
    (tmp_path / "together.py").write_text(blocks("research.md", "python")[-1], "utf-8")
    (about := tmp_path / "together-1.dist-info").mkdir()
    (about / "METADATA").write_text("Name: together\nVersion: 1\n")
    entries = "together = together:Together\nbroken = together:Absent\n"
    (about / "entry_points.txt").write_text(f"[kgrec.models]\n{entries}")
    monkeypatch.syspath_prepend(tmp_path)
    shop = kgrec.load(kgrec.fit(stocked_shop(), "together").save(tmp_path / "shop"))
    assert shop.info.metrics["test"]["ndcg@10"] > shop.info.metrics["popular"]["ndcg@10"]
    for item in shop.recommend("u0").items:
        assert (item.basis, item.base) == ("evidence", item.score)
        assert not any(reason.contribution or reason.lift for reason in item.reasons)
        assert "Because" not in item.sentence
        assert "only evidence from the graph" in item.sentences[1]
    with pytest.raises(kgrec.KgrecError, match="broken cannot be imported"):
        kgrec.fit(stocked_shop(), "broken")
