"""What holds for the models that predict ratings."""

import dataclasses
from functools import cache

import pandas as pd
import pytest
import torch
from rated import ITEMS, rated_tables
from synthetic import planted_tables, quick_settings, small_tables, trained

from kgrec.api.experiments import compare, tune
from kgrec.data.export import to_heterodata
from kgrec.data.histories import NO_USER, Histories
from kgrec.data.layout import INTERACTED
from kgrec.errors import KgrecError
from kgrec.evaluation.protocol import Protocol, SplitKind
from kgrec.evaluation.ratings import error_metrics
from kgrec.evaluation.splits import make_split
from kgrec.models.growth import grow
from kgrec.models.hybrid.model import Hybrid
from kgrec.models.registry import RATING_MODELS, build_model, settings_for
from kgrec.tables import Tables
from kgrec.training import store
from kgrec.training.run import load_run
from kgrec.training.trainer import train_model

CPU, RATINGS = torch.device("cpu"), Protocol(SplitKind.RATINGS)
NOISE = 1.5
every_model = pytest.mark.parametrize("model", RATING_MODELS)
both_hybrids = pytest.mark.parametrize("model", ["hybrid", "hybrid-paper"])


@pytest.fixture(autouse=True)
def own_home(tmp_path, monkeypatch):
    monkeypatch.setenv("KGREC_HOME", str(tmp_path))


def learning_settings(model):
    paper = {"epochs": 14, "dim": 16, "lr": 0.02, "ranking": 0, "history": 24}
    paper["patience"] = paper["epochs"]  # the loss can lie flat for the first few
    more = {"hybrid": {"sweeps": 40, "factors": 6}, "hybrid-paper": paper}
    return quick_settings(model) | more.get(model, {})


@cache
def fitted(model):
    return trained(rated_tables(), model, **learning_settings(model))


def predictions(model, holdout):
    return model.predict(holdout.known, holdout.asked.row, holdout.asked.item)


@every_model
def test_a_held_out_rating_does_not_change_its_prediction(model):
    data = to_heterodata(rated_tables())
    split, changed = make_split(data, RATINGS), data.clone()
    asked, (user, item) = split.test.asked, data[INTERACTED].edge_index
    held_out = torch.isin(user * ITEMS + item, asked.user[asked.row] * ITEMS + asked.item)
    changed[INTERACTED].rating[held_out] = 1000
    other, settings = make_split(changed, RATINGS), settings_for(model, learning_settings(model))
    again, _ = train_model(model, settings, changed, other.train, other.validation, 0, CPU)
    assert (other.test.asked.rating == 1000).all()
    errors = predictions(again, other.test).double() - asked.rating
    assert error_metrics(errors) == fitted(model).info.metrics["test"]


@pytest.mark.parametrize("pooling", ["attention", "mean", "max"])
def test_in_training_the_paper_model_does_not_see_the_rating_that_it_predicts(pooling):
    data = to_heterodata(small_tables(users=8))
    train = Histories.of(data)
    given = quick_settings("hybrid-paper") | {"pooling": pooling, "batch_size": 1}

    def outputs(rating):
        torch.manual_seed(0)
        model, seen = build_model("hybrid-paper", data, settings_for("hybrid-paper", given)), []
        model.rating_mlp.register_forward_hook(lambda _, __, out: seen.append(out.item()))
        changed = dataclasses.replace(train, rating=train.rating.clone().put_(entry, rating))
        model.prepare(changed)
        losses = [loss(torch.Generator().manual_seed(0)) for loss, _ in model.losses(changed)]
        return torch.tensor(seen), torch.stack(losses).detach()

    entry = torch.tensor(20)
    (low, low_loss), (high, high_loss) = outputs(torch.tensor(1.0)), outputs(torch.tensor(5.0))
    own = (low_loss - high_loss).abs().argmax()
    assert low[own] == high[own]
    assert (low != high).any(), "it is in the histories of the other ratings"


def test_the_mlp_of_hybrid_learns_from_ratings_that_nothing_else_has_seen(monkeypatch):
    data, read, seen = to_heterodata(rated_tables()), Hybrid._read, []

    def spy(self, histories, row, item):
        seen.append((row * ITEMS + item, read(self, histories, row, item)))
        return seen[-1][1]

    def prepare(train):
        torch.manual_seed(0)
        build_model("hybrid", data, settings_for("hybrid", quick_settings("hybrid"))).prepare(train)
        return seen[-1]

    monkeypatch.setattr(Hybrid, "_read", spy)
    train = Histories.of(data)
    pairs, inputs = prepare(train)
    hidden, rating = torch.isin(train.row * ITEMS + train.item, pairs), train.rating.clone()
    rating[hidden] = rating[hidden].flip(0)  # which leaves the scale as it is
    _, again = prepare(dataclasses.replace(train, rating=rating))
    torch.testing.assert_close(again, inputs, atol=0, rtol=0, equal_nan=True)


@pytest.mark.parametrize(
    ("model", "slack"), [("hybrid", 1.25), ("pmf", 1.25), ("hybrid-paper", 1.8)]
)
def test_planted_ratings_are_learned_on_their_own_scale(model, slack):
    metrics = fitted(model).info.metrics
    assert metrics["test"]["mae"] < metrics["test"]["rmse"] < slack * NOISE
    assert metrics["biases"]["rmse"] > 2.5 * NOISE


@both_hybrids
def test_text_lowers_the_error_on_items_without_ratings(model):
    cold, settings = Protocol(SplitKind.COLD_RATINGS), learning_settings(model)
    with_text, without = (
        trained(rated_tables(), model, protocol=cold, **settings, **text).info.metrics["test"]
        for text in ({}, {"text": "none"})
    )
    assert with_text["rmse"] < 0.85 * without["rmse"]


@both_hybrids
def test_a_new_user_is_told_of_a_new_item_from_its_text(model):
    run, tables = fitted(model), rated_tables()
    run.info.name = f"grown-{model}"
    run = load_run(run.save(), CPU)
    new = {
        "id": ["space", "west", "mute"],
        "text": ["Alien robot in orbit", "Outlaw's horse ranch", ""],
    }
    items = pd.concat([pd.DataFrame(new), tables.items])
    data = to_heterodata(dataclasses.replace(tables, items=items).tidy())
    grown = grow(run.model, run.catalogue, data)
    known = Histories.of(data).select(torch.tensor([0]))
    known = dataclasses.replace(known, user=torch.tensor([NO_USER]))
    space, west, mute = grown.predict(known, torch.zeros(3).long(), torch.arange(3))
    assert space > mute > west
    assert space - west > 4
    before = run.model(dataclasses.replace(known, item=known.item - 3))
    torch.testing.assert_close(grown(known)[:, 3:], before)


@every_model
def test_a_saved_run_predicts_the_same_and_holds_nothing_of_a_user(model):
    run, test = fitted(model), make_split(to_heterodata(rated_tables()), RATINGS).test
    run.info.name = f"rated-{model}"
    loaded = load_run(run.save(), CPU)
    assert torch.equal(predictions(loaded.model, test), predictions(run.model, test))
    assert loaded.catalogue["user"].ids == []
    assert not any(170 in tensor.shape for tensor in loaded.model.state_dict().values())
    assert store.rating_run("rated", published="a-ranking-run") == run.info.name


@every_model
def test_any_history_gets_a_rating_on_the_scale(model):
    rating = torch.tensor([torch.nan, 1e9, -5, torch.nan, 17])
    ptr, user = torch.tensor([0, 0, 1, 5]), torch.full((3,), NO_USER)
    histories = Histories(user, ptr, torch.arange(5), rating, torch.full((5,), torch.nan))
    row, item = torch.tensor([2, 0, 1, 2]), torch.tensor([9, 9, 9, 10])
    together = fitted(model).model.predict(histories, row, item)
    assert ((together >= 2) & (together <= 20)).all()
    for q in range(len(row)):
        alone = fitted(model).model.predict(histories.select(row[[q]]), row[[1]], item[[q]])
        assert alone.item() == pytest.approx(together[q].item(), abs=1e-3)


def test_the_paper_models_lists_follow_the_history():
    rows = [(f"u{u}", f"i{2 * ((u + 3 * n) % 20) + u % 2}") for u in range(100) for n in range(8)]
    tables = Tables("halves", pd.DataFrame(rows, columns=["user", "item"])).tidy()
    settings = {"text": "none", "epochs": 8, "patience": 8, "lr": 0.02, "batch_size": 64, "dim": 8}
    run, data = trained(tables, "hybrid-paper", **settings), to_heterodata(tables)
    half = torch.tensor([int(name[1:]) % 2 for name in data["item"].ids])
    top = run.model(Histories.of(data)).topk(5).indices
    assert (half[top] == torch.arange(100)[:, None] % 2).float().mean() > 0.9


def test_unrated_data_gives_lists_alone_or_a_refusal():
    tables = planted_tables(users=30)[0]
    info = trained(tables, "hybrid", **quick_settings("hybrid")).info
    assert (info.rates, info.protocol.split) == (False, SplitKind.LAST)
    with pytest.raises(KgrecError, match="data has none"):
        trained(tables, "pmf")
    with pytest.raises(KgrecError, match="has 0 ratings"):
        trained(tables, "hybrid", protocol=RATINGS)
    with pytest.raises(KgrecError, match="rcf predicts no ratings"):
        trained(small_tables(), "rcf", protocol=RATINGS)
    with pytest.raises(KgrecError, match="kgrec train --model hybrid"):
        store.rating_run("planted", None)


def test_rating_models_are_compared_and_tuned_by_rmse():
    data = to_heterodata(rated_tables())
    biases, pmf = compare(["biases", "pmf:dim=4"], snapshot=data).models
    assert pmf.difference == pytest.approx(pmf.test["rmse"] - biases.test["rmse"])
    assert pmf.difference_interval[0] < pmf.difference < pmf.difference_interval[1] < 0
    assert compare(["biases", "popular"], snapshot=data).protocol.split is SplitKind.RANDOM
    errors = [trial.validation["rmse"] for trial in tune("pmf", budget=0.5, snapshot=data)]
    assert errors == sorted(errors)
