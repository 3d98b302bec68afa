"""What holds for every model."""

import dataclasses
from functools import cache

import pandas as pd
import pytest
import torch
from kgrec.loaders import demo
from rated import rated_tables
from synthetic import measured, planted_tables, quick_settings, small_tables
from synthetic import trained as trained_on

from kgrec.data.export import to_heterodata
from kgrec.data.histories import Histories
from kgrec.evaluation.protocol import Protocol
from kgrec.evaluation.splits import make_split
from kgrec.evaluation.validation import measure
from kgrec.models.registry import MODELS
from kgrec.request import History
from kgrec.serving.ranker import Ranker
from kgrec.tables import Tables
from kgrec.training.run import load_run

CPU = torch.device("cpu")
every_model = pytest.mark.parametrize("model", MODELS)


def trained(tables, model, **settings):
    """Tested by rank, rating models too."""
    return trained_on(
        tables, model, protocol=Protocol("last" if tables.ordered else "random"), **settings
    )


@cache
def fitted(model, ordered=True):
    tables = small_tables(ordered)
    return trained(tables, model, **quick_settings(model)), Histories.of(to_heterodata(tables))


@every_model
@pytest.mark.parametrize("ordered", [True, False])
def test_reasons_add_up_to_the_score(model, ordered):
    run, histories = fitted(model, ordered)
    ranker, users = Ranker(run), [f"u{n}" for n in range(len(histories))]
    for row, result in enumerate(ranker.recommend(users, histories, 3)):
        history = histories.select(torch.tensor([row]))
        for item in result.items:
            whole = ranker.why(result.user, history, item.id)
            for told in (item, whole):
                total = told.base + told.rest + sum(r.contribution for r in told.reasons)
                assert total == pytest.approx(item.score, abs=1e-4)
            assert whole.rest == 0
            lifts = [reason.lift for reason in whole.reasons]
            assert lifts == sorted(lifts, reverse=True)
            assert [r.lift for r in item.reasons] == pytest.approx(lifts[:5], abs=1e-4)


@every_model
def test_lists_are_full_and_hold_nothing_seen_or_retired(model):
    run, histories = fitted(model)
    ((_, top, scores),) = Ranker(run, retired=["i5"]).top(histories, 40)
    for row in range(len(histories)):
        listed = top[row][top[row] >= 0].tolist()
        seen = histories.item[histories.row == row].tolist()
        assert sorted(listed) == sorted(set(range(40)) - {5, *seen})
        assert (scores[row, : len(listed)].diff() <= 0).all()


@every_model
def test_a_score_does_not_depend_on_who_else_is_in_the_batch(model):
    run, histories = fitted(model)
    alone = [run.model(histories.select(row[None])) for row in torch.arange(len(histories))]
    torch.testing.assert_close(torch.cat(alone), run.model(histories), atol=1e-5, rtol=1e-5)


@every_model
@pytest.mark.parametrize("items", [[], ["i1"], ["not in the run"]])
def test_strangers_and_empty_histories_are_served(model, items):
    ranker = Ranker(fitted(model)[0])
    (result,) = ranker.recommend([None], ranker.histories([None], [History.of(items)]), 5)
    assert len(result.items) == 5
    assert all(item.sentences for item in result.items)


@every_model
def test_the_same_seed_gives_the_same_model(model):
    run, histories = fitted(model)
    again = trained(small_tables(), model, **quick_settings(model))
    assert torch.equal(again.model(histories), run.model(histories))


@every_model
def test_a_saved_run_scores_the_same(model, tmp_path, monkeypatch):
    monkeypatch.setenv("KGREC_HOME", str(tmp_path))
    run, histories = fitted(model)
    run.info.name = f"saved-{model}"
    loaded = load_run(run.save(), CPU)
    assert loaded.info == run.info
    assert torch.equal(loaded.model(histories), run.model(histories))


@every_model
@pytest.mark.parametrize("ordered", [True, False])
def test_held_out_interactions_do_not_reach_training(model, ordered):
    """Other test items, ratings and times must leave every weight as it was."""
    tables = small_tables(ordered)
    data = to_heterodata(tables)
    test = make_split(data).test
    users, items = data["user"].ids, data["item"].ids
    pairs = [(users[u], items[i]) for u, i in zip(test.histories.user, test.target, strict=True)]
    rows = tables.interactions.copy()
    held_out = pd.MultiIndex.from_frame(rows[["user", "item"]]).isin(pairs)
    rows.loc[held_out, ["item", "rating"]] = ["i39", 100.0]
    rows.loc[held_out, "time"] += 1e6
    protocol, settings = Protocol("last" if ordered else "random"), quick_settings(model)
    one, other = (
        measured(each, model, protocol, **settings)
        for each in (tables, dataclasses.replace(tables, interactions=rows))
    )
    torch.testing.assert_close(one.state_dict(), other.state_dict(), atol=0, rtol=0)
    # The run's figures are that model's, and its weights have had every row since.
    run = fitted(model, ordered)[0]
    assert measure(one, test).items() <= run.info.metrics["test"].items()
    assert run.model.counts.sum() == len(rows) > one.counts.sum()


@pytest.mark.parametrize("model", ["rcf", "ease", "hybrid", "popular"])
def test_an_item_that_is_only_in_held_out_rows_is_recommended(model):
    tables = demo.load()
    rows = tables.interactions
    late = {
        "item": "new",
        "time": rows["time"].max() + 1,
        "count": 1,
        "test": False,
        "valid": False,
    }
    late = pd.DataFrame({"user": [f"viewer-{n}" for n in range(1, 201)], **late})
    tables = dataclasses.replace(tables, interactions=pd.concat([rows, late])).tidy()
    ranker = Ranker(trained(tables, model, **quick_settings(model)))
    blocks = ranker.top(Histories.of(to_heterodata(tables)), 10)
    assert sum(int((top == ranker.index.items["new"]).sum()) for _, top, _ in blocks) > 100


@pytest.mark.parametrize(
    "model", sorted(MODELS.keys() - {"popular", "trending", "repeat", "biases", "mf"})
)
def test_in_rated_data_an_unrated_item_counts_like_a_liked_one(model):
    ranker = Ranker(trained_on(rated_tables(users=60), model, **quick_settings(model)))
    asked = [History.of(["i1", "i2", "i3"], [11, 11, rating]) for rating in (None, 16)]
    histories = ranker.histories([None] * 3, [*asked, History.of(["i1", "i2"], [11, 11])])
    unrated, liked, without = ranker.model(histories)
    assert (unrated - liked).norm() < 0.7 * (without - liked).norm()


@every_model
def test_without_an_order_the_order_of_a_history_does_not_matter(model):
    run, histories = fitted(model, ordered=False)
    reversed_ = histories.sorted_by(histories.age)
    torch.testing.assert_close(run.model(reversed_), run.model(histories), atol=1e-4, rtol=1e-4)


@every_model
def test_data_with_no_relations_trains(model):
    tables = small_tables()
    bare = dataclasses.replace(tables, values=pd.DataFrame(), relations=pd.DataFrame()).tidy()
    ranker = Ranker(trained(bare, model, **quick_settings(model)))
    history = Histories.of(to_heterodata(bare)).select(torch.tensor([0]))
    assert {r.type for r in ranker.why("u0", history, "i39").reasons} <= {"latent"}


# The MLP of hybrid-paper needs more data than this. test_ratings.py gives it an easier taste.
@pytest.mark.parametrize(
    "model",
    sorted(MODELS.keys() - {"popular", "trending", "repeat", "biases", "pmf", "hybrid-paper"}),
)
def test_a_planted_taste_is_learned(model):
    settings = quick_settings(model) | {"epochs": 6} if quick_settings(model) else {}
    metrics = trained(planted_tables()[0], model, **settings).info.metrics
    assert metrics["test"]["ndcg@10"] > 3 * metrics["popular"]["ndcg@10"]


@every_model
@pytest.mark.gpu
def test_a_model_trained_on_cuda_scores_the_same_on_the_cpu(model):
    run = trained(small_tables(), model, device="cuda", **quick_settings(model))
    histories = Histories.of(to_heterodata(small_tables()))
    run.info.name = f"cuda-{model}"
    on_cpu = load_run(run.save(), CPU).model(histories)
    torch.testing.assert_close(run.model(histories).cpu(), on_cpu, atol=1e-3, rtol=1e-3)
    item = Ranker(run).why("u0", histories.select(torch.tensor([0])), "i39")
    total = item.base + sum(reason.contribution for reason in item.reasons)
    assert total == pytest.approx(item.score, abs=1e-4)


@every_model
@pytest.mark.parametrize("ordered", [True, False])
def test_the_least_data_that_can_be_split_trains(model, ordered):
    rows = pd.DataFrame({"user": list("aaaabbbb"), "item": list("wxyzzyxw"), "rating": 3})
    tables = Tables("least", rows, ordered=ordered).tidy()
    ranker = Ranker(trained(tables, model, **quick_settings(model)))
    results = ranker.recommend(["a", "b"], Histories.of(to_heterodata(tables)), 10)
    assert [result.items for result in results] == [(), ()]
