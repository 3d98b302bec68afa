"""Threads, checkpoints and the ways in which training ends."""

import pytest
import torch
from synthetic import planted_tables, small_tables

from kgrec.data.export import to_heterodata
from kgrec.errors import KgrecError
from kgrec.evaluation import ranking
from kgrec.evaluation.protocol import Protocol
from kgrec.evaluation.splits import make_split
from kgrec.models.registry import settings_for
from kgrec.training import checkpoint, loop
from kgrec.training.trainer import train_model


def fitted(model="rcf", tables=None, options=None, **settings):
    data = to_heterodata(tables or small_tables())
    split, chosen = make_split(data), {"dim": 8, "epochs": 4, "batch_size": 32, "patience": 9}
    chosen = settings_for(model, chosen | settings)
    cpu = torch.device("cpu")
    return train_model(model, chosen, data, split.train, split.validation, 0, cpu, **options or {})


def assert_same_weights(one, other):
    torch.testing.assert_close(one.state_dict(), other.state_dict(), atol=0, rtol=0)


@pytest.mark.parametrize("model", ["rcf", "rcf-paper"])
def test_threads_give_the_model_that_one_thread_gives(model):
    cores, models = torch.get_num_threads(), []
    try:
        for threads in (1, 2):
            torch.set_num_threads(threads)
            models.append(fitted(model, parts=3)[0].state_dict())
            assert torch.get_num_threads() == threads
    finally:
        torch.set_num_threads(cores)
    torch.testing.assert_close(*models)


@pytest.mark.parametrize("model", ["rcf", "rcf-paper"])
def test_an_interrupted_training_ends_as_an_unbroken_one(model, tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(checkpoint, "_WORK_FOR_EACH_SAVE", 0)
    options, validate, calls = {"checkpoint": tmp_path / "kept" / "state"}, loop.validate, []

    def interrupted_in_the_third_epoch(*arguments):
        calls.append(arguments)
        if len(calls) == 3:
            raise KeyboardInterrupt
        return validate(*arguments)

    unbroken, whole = fitted(model, validate_every=1)
    monkeypatch.setattr(loop, "validate", interrupted_in_the_third_epoch)
    with pytest.raises(KeyboardInterrupt):
        fitted(model, options=options, validate_every=1)
    resumed, record = fitted(model, options=options, validate_every=1)
    assert "Resuming after epoch 2" in capsys.readouterr().err
    assert len(calls) == 5
    assert [row["loss"] for row in record.curve] == [row["loss"] for row in whole.curve]
    assert_same_weights(resumed, unbroken)


@pytest.mark.parametrize("damage", ["cut short", "another model"])
def test_a_checkpoint_that_does_not_fit_is_passed_over(damage, tmp_path, capsys):
    path = tmp_path / "state"
    fitted(options={"checkpoint": path}, dim=8 if damage == "cut short" else 4, epochs=2)
    if damage == "cut short":
        path.write_bytes(path.read_bytes()[:-100])
    assert_same_weights(fitted(options={"checkpoint": path})[0], fitted()[0])
    assert "starts afresh" in capsys.readouterr().err


def test_a_diverging_loss_names_the_setting():
    with pytest.raises(KgrecError, match="lr="):
        fitted(lr=1e30)


def test_validating_within_an_epoch_changes_no_step():
    (_, often), (_, seldom) = fitted(validate_every=0.5, epochs=2), fitted(epochs=2)
    assert [row["epoch"] for row in often.curve][1::2] == [1, 2]
    assert [row["loss"] for row in often.curve[1::2]] == [row["loss"] for row in seldom.curve]


def test_training_ends_at_a_deadline_or_a_stated_accuracy():
    tables = planted_tables()[0]
    assert fitted(tables=tables, options={"deadline": 0})[1].steps == 1
    curve = fitted(tables=tables, options={"until": 0.1}, validate_every=0.1, patience=99)[1].curve
    assert [row["ndcg@10"] >= 0.1 for row in curve] == [False] * (len(curve) - 1) + [True]


@pytest.mark.parametrize("negatives", [None, 5])
@pytest.mark.parametrize("limit", ["BLOCK_USERS", "BLOCK_CELLS", "BLOCK_ENTRIES"])
def test_ranks_do_not_depend_on_the_size_of_a_block(negatives, limit, monkeypatch):
    model, _ = fitted(epochs=1)
    test = make_split(to_heterodata(small_tables()), Protocol(negatives=negatives)).test
    whole = ranking.rank_holdout(model, test)
    monkeypatch.setattr(ranking, limit, 3)
    torch.testing.assert_close(vars(ranking.rank_holdout(model, test)), vars(whole))
