from dataclasses import replace

import pandas as pd
import pytest
import torch
from synthetic import measured, planted_tables, trained
from visits import DAY, DAYS, START, shop, shop_events

from kgrec import Protocol
from kgrec.data.export import to_heterodata
from kgrec.data.histories import Histories
from kgrec.evaluation.splits import make_split
from kgrec.models.growth import grow
from kgrec.models.shared.trend import ALL, HALF_LIVES, Events, Trend
from kgrec.request import Filters, History
from kgrec.serving.ranker import Ranker
from kgrec.training.run import load_run

QUICK = {"epochs": 1, "dim": 8, "audience_rank": 16, "visit_steps": 100}


def later(tables):
    return replace(Histories.of(to_heterodata(tables)), later=True)


@pytest.fixture(scope="module")
def run():
    return trained(shop(), **QUICK)


def test_it_beats_the_simple_rivals_on_fashion_taste_and_repeats(run):
    figures = {part: metrics["ndcg@10"] for part, metrics in run.info.metrics.items()}
    assert figures["test"] > 1.1 * figures["rival"] > 1.1 * figures["popular"]
    assert figures["with_repeats"] > figures["rival_with_repeats"]
    assert run.info.details["repeat_share"] > 0.3


@pytest.mark.parametrize("among", ["new", "all", "repeats"])
@pytest.mark.parametrize("model", ["rcf", "repeat"])
def test_reasons_add_up_and_a_repeat_is_a_path_to_itself(run, model, among):
    ranker = Ranker(run if model == "rcf" else trained(shop(), model))
    histories = later(shop()).select(torch.arange(8))
    for row, result in enumerate(ranker.recommend(["u"] * 8, histories, 6, among=among)):
        history = histories.select(torch.tensor([row]))
        had = {ranker.index.ids[item] for item in history.item}
        for item in result.items:
            for told in (item, ranker.why("u", history, item.id)):
                total = told.base + told.rest + sum(r.contribution for r in told.reasons)
                assert total == pytest.approx(item.score, abs=1e-4)
                assert (
                    told.seen
                    == (item.id in had)
                    == (among == "repeats" or (told.seen and among == "all"))
                )
                if told.seen:
                    assert [(r.item, r.type) for r in told.reasons] == [(item.id, "repeat")]
                    assert "svg" in told.to_svg()


def test_every_item_adds_up_over_a_given_edge_and_a_dislike(run):
    ranker = Ranker(run)
    history = ranker.histories([None], [History.of(["i10", "i20", "i33"], [5, 4, 1])])
    scores = run.model(history)[0]
    items = torch.arange(34, 120).index_fill(0, torch.tensor(0), 21)
    parts = run.model.decompose(history, torch.zeros_like(items), items)
    total = parts.base.index_add(0, parts.paths.query, parts.contribution)
    torch.testing.assert_close(total, scores[items], atol=1e-4, rtol=0)
    assert not parts.contribution[parts.paths.entry == 2].any()
    assert "goes_with" in {reason.type for reason in ranker.why(None, history, "i21").reasons}


def test_a_value_that_fills_the_liked_items_leads_however_long_ago(run):
    ranker, others = Ranker(run), ["i101", "i102", "i103", "i104", "i1", "i2"]
    history = History.of(["i13", "i23", "i33", "i43", *others], [5] * 4 + [None] * 6)
    top = ranker.recommend_one(None, history, 10, Filters()).items
    own = [item for item in top if item.id in {f"i{n}3" for n in range(5, 10)}]
    assert len(own) == 5
    assert all("brand-3" in item.sentence for item in own)
    assert len({item.sentence for item in own}) == 5


def test_the_whole_history_counts(run):
    """Far beyond the window of the next-action score."""
    rest = [f"i{item}" for item in range(10, 100) if item % 10 != 3][:60]
    ranker = Ranker(run)
    told = ranker.why(None, ranker.histories([None], [History.of(["i13", *rest])]), "i23")
    (reason,) = (reason for reason in told.reasons if reason.type == "brand")
    assert (reason.item, reason.contribution > 0) == ("i13", True)


def test_a_basket_is_a_set_and_no_one_else_in_the_batch_matters(run):
    histories = later(shop()).select(torch.arange(5))
    scores = run.model(histories)
    shuffled = histories.sorted_by(histories.time + torch.rand(len(histories.item)).double() / 2)
    torch.testing.assert_close(run.model(shuffled), scores, atol=1e-4, rtol=0)
    torch.testing.assert_close(
        run.model(histories.select(torch.tensor([3]))), scores[3:4], atol=1e-4, rtol=0
    )


def test_a_saved_run_scores_the_same_and_holds_no_event(run):
    run.info.name = "visits"
    loaded, histories = load_run(run.save(), torch.device("cpu")), later(shop())
    assert torch.equal(loaded.model(histories), run.model(histories))
    edges = loaded.catalogue.to_dict().items()
    assert [e["edge_index"].numel() for kind, e in edges if kind[0] == "user"] == [0]


def test_scores_stand_when_the_catalogue_changes(run):
    tables = shop()
    new = pd.DataFrame({"item": ["new"], "type": "brand", "id": "brand-3"})
    items = pd.concat([pd.DataFrame({"id": ["new"]}), tables.items[::-1]])
    grown = replace(tables, items=items, values=pd.concat([tables.values, new])).tidy()
    model = grow(run.model, run.catalogue, to_heterodata(grown))
    scores = model(later(grown))
    torch.testing.assert_close(scores[:, 1:].flip(1), run.model(later(tables)), atol=1e-4, rtol=0)
    parts = model.decompose(later(grown), torch.arange(99), torch.zeros(99).long())
    assert (parts.contribution > 0).any()


def test_changing_a_held_out_row_changes_no_score():
    events = shop_events()
    is_last = events["time"] == events.groupby("user")["time"].transform("max")
    other = events.assign(
        item=events["item"].mask(is_last, "i99"), rating=events["rating"].mask(is_last, 5)
    )
    test = make_split(to_heterodata(shop(events))).test.histories
    one, two = (
        measured(shop(rows), protocol=Protocol("visit"), **QUICK) for rows in (events, other)
    )
    assert torch.equal(one(test), two(test))


def trend_of(events):
    trend = Trend(torch.arange(120.0))
    trend.fit(Histories.of(to_heterodata(shop(events))), None)
    return trend


def test_no_later_row_reaches_a_targets_trend():
    events = shop_events()
    for moment in events["time"].sample(5, random_state=0):
        changed = events.assign(item=events["item"].mask(events["time"] >= moment, "i99"))
        asked = torch.tensor([moment], dtype=torch.float64)
        (one,), (two,) = (trend_of(rows).at(asked, 1)[0] for rows in (events, changed))
        torch.testing.assert_close(vars(one), vars(two))
        before = events["time"] < moment
        assert (
            (events["time"] < moment - DAY).sum()
            <= one.of()[:, ALL, -1].sum().round()
            <= before.sum()
        )


def add(trend, rows):
    item = torch.tensor(rows["item"].str[1:].astype(int).to_numpy())
    time, no = torch.tensor(rows["time"].to_numpy(float)), torch.zeros(len(rows)).bool()
    trend.add(Events(item, time, torch.full((len(rows),), torch.nan), no, no, ~no))


def test_following_events_equals_fitting_on_them():
    events = shop_events().query("not (0.4 < (time - @START) / @DAY / @DAYS < 0.6)")
    late = events["time"] > START + DAY * DAYS * 0.3
    trend, whole = trend_of(events[~late]), trend_of(events)
    for _, rows in events[late].groupby(events["time"] // (7 * DAY)):
        add(trend, rows)
    followed, fitted = ((t.now.of()[:, ALL], t.now.total, t.now.newest) for t in (trend, whole))
    torch.testing.assert_close(followed, fitted, atol=1e-3, rtol=1e-4)
    torch.testing.assert_close((trend.now.first, trend.days), (whole.first, whole.days))
    trend.rewind()
    torch.testing.assert_close(trend.now.of(), trend_of(events[~late]).now.of())


def test_one_event_years_later_fades_the_trend_by_a_day():
    trend = trend_of(shop_events())
    before = trend.faded[1:, ALL].clone()
    add(trend, pd.DataFrame({"item": ["i0"], "time": [START + 5000 * DAY]}))
    torch.testing.assert_close(
        trend.now.of()[1:, ALL], before * 0.5 ** (1 / torch.tensor(HALF_LIVES))
    )


@pytest.mark.gpu
def test_on_cuda_it_scores_as_on_the_cpu():
    run = trained(shop(), device="cuda", **QUICK)
    run.info.name = "visits-cuda"
    on_cpu, histories = load_run(run.save(), torch.device("cpu")), later(shop())
    torch.testing.assert_close(
        run.model(histories).cpu(), on_cpu.model(histories), atol=1e-3, rtol=1e-3
    )
    assert all(
        result.items for result in Ranker(run).recommend(["u"] * 150, histories, 3, among="all")
    )


@pytest.mark.parametrize("ordered", [True, False])
def test_without_visits_its_terms_are_added_and_still_add_up(ordered):
    tables = planted_tables(users=600, ordered=ordered)[0]
    run, histories = trained(tables, **QUICK), later(tables).select(torch.arange(6))
    alone = trained(tables, **QUICK | {"visit_steps": 0})
    assert run.model.added.weight > 0
    assert run.info.metrics["test"]["ndcg@10"] > 0.98 * alone.info.metrics["test"]["ndcg@10"]
    run.info.name = f"added-{ordered}"
    ranker = Ranker(load_run(run.save(), torch.device("cpu")))
    assert torch.equal(ranker.model(histories), run.model(histories))
    for result in ranker.recommend(["u"] * 6, histories, 5):
        for item in result.items:
            total = item.base + item.rest + sum(reason.contribution for reason in item.reasons)
            assert total == pytest.approx(item.score, abs=1e-4)
    if not ordered:
        reversed_ = histories.sorted_by(histories.age)
        torch.testing.assert_close(run.model(reversed_), run.model(histories), atol=1e-4, rtol=0)
