"""What is destroyed is exactly what was named, and all of it."""

from dataclasses import replace

import pytest
import torch
from graphs import content, frame, scalar
from safetensors.torch import load_file
from synthetic import quick_settings, small_tables

import kgrec
from kgrec.home import runs_dir
from kgrec.training import checkpoint, trainer

SECRET = "someone@example.org"


def with_secret():
    tables = small_tables(users=8)
    return replace(tables, interactions=tables.interactions.replace({"user": {"u0": SECRET}}))


def holders(needle):
    return [
        file for file in runs_dir().rglob("*") if file.is_file() and needle in file.read_bytes()
    ]


def test_an_item_is_retired_by_no_near_match_however_often(database, cli):
    names = ["The Thing", "Thing", "Dune (1984)", "Dune (2021)", "A Prophet"]
    rows = frame("user item", *(("ann", n) for n in range(5)))
    kgrec.ingest(kgrec.Tables("films", rows, frame("id name", *enumerate(names))))
    for title in ["The Thing", "Dune (1984)"] * 2:
        assert cli("forget", "--item", title, "--yes").exit_code == 0
    assert "fits 2 items" in cli("forget", "--item", "Dune", "--yes").stderr
    assert "no item 'Prophet'" in cli("forget", "--item", "Prophet", "--yes").stderr
    assert kgrec.export()["item"].names == ["Thing", "Dune (2021)", "A Prophet"]


@pytest.mark.parametrize("model", ["mf", "rcf-paper"])
def test_no_run_or_checkpoint_keeps_a_forgotten_user(database, model, monkeypatch):
    kgrec.ingest(with_secret())
    settings = quick_settings(model)
    folder = kgrec.train(model, settings=settings).folder
    vector = load_file(folder / "weights.safetensors")["p"][0].numpy().tobytes()
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(checkpoint, "_WORK_FOR_EACH_SAVE", 0)
        patch.setattr(trainer.Trainer, "fit_all", interrupt)
        kgrec.train(model, settings=settings)
    assert holders(b"kgrec-checkpoint") and holders(SECRET.encode()) and holders(vector)
    others = kgrec.recommend("u1", k=12)

    for _ in range(2):
        assert kgrec.forget(users=[f" {SECRET}"]).users == [SECRET]
    assert holders(b"kgrec-checkpoint") == holders(SECRET.encode()) == holders(vector) == []
    assert kgrec.recommend("u1", k=12) == others


def interrupt(*_):
    raise KeyboardInterrupt


def test_a_user_who_is_forgotten_during_a_training_is_not_in_its_run(database, monkeypatch):
    kgrec.ingest(with_secret())
    monkeypatch.setattr(trainer.Trainer, "fit_all", lambda *_: kgrec.forget(users=[SECRET]))
    folder = kgrec.train("mf", settings=quick_settings("mf"), publish=False).folder
    assert holders(SECRET.encode()) == []
    vectors = load_file(folder / "weights.safetensors")["p"]
    assert torch.equal(vectors.any(1), torch.arange(8) > 0)


def test_old_rows_do_not_bring_a_user_back_but_new_ones_do(database):
    tables = with_secret()
    kgrec.ingest(tables)
    kgrec.forget(users=[SECRET])
    after = content(database, "small")
    own = tables.interactions.query("user == @SECRET")
    for rows in (tables.interactions, own[::-1]):
        assert kgrec.ingest(replace(tables, interactions=rows), append=True).outcome == "unchanged"
    assert content(database, "small") == after

    later = own.assign(time=own["time"].mask(own.index == own.index[0], 2e9))
    kgrec.ingest(replace(tables, interactions=later), append=True)
    history = "MATCH (u:KgUser {id: $id}) RETURN u.history"
    assert scalar(database, history, id=SECRET) == [own["item"].iloc[0]]
