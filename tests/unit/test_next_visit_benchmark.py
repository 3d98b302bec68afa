from visits import shop

from benchmarks import bench, next_visit
from kgrec.data.export import to_heterodata
from kgrec.data.snapshot import save_snapshot


def test_nothing_after_the_cut_is_fitted_on_or_shown():
    data = to_heterodata(shop())
    ours, theirs = next_visit.at_a_cut(data)
    cut = ours.final.time.max()
    for each in (ours, theirs):
        known = each.split.train, each.split.validation.histories, each.split.test.histories
        assert max(histories.time.max() for histories in known) <= cut
    events = len(ours.final.unmerged()[0].item)
    assert 0.89 < events / 3600 < 0.91
    assert not ours.split.test.is_repeat.any()
    assert theirs.split.train.time.max() < cut


def test_the_study_runs(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(bench, "RESULTS", tmp_path)
    save_snapshot(to_heterodata(shop()), tmp_path / "snapshot")
    next_visit.next_visit([str(tmp_path / "snapshot")], seeds=1, cut=False)
    printed = capsys.readouterr().out
    assert all(name in printed for name in ("trending", "TIFU-KNN", "shop, visit, with repeats"))
