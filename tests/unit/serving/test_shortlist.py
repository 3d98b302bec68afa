"""A large catalogue's shortlist, at a small size."""

import sys
from dataclasses import replace

import pytest
import torch
from synthetic import planted_tables, trained
from visits import shop

from kgrec.data.export import to_heterodata
from kgrec.data.histories import Histories
from kgrec.models.shared.trend import Events
from kgrec.serving import scoring
from kgrec.serving.ranker import Ranker

pytestmark = pytest.mark.skipif(sys.platform == "darwin", reason="it scores all items")
SIZES = {"POPULAR": 10, "BY_INDEX": 15, "BY_VALUES": 30, "NEIGHBOURS": 10}


@pytest.fixture(scope="module", params=["visits", "none"])
def case(request):
    tables = shop() if request.param == "visits" else planted_tables(users=520)[0]
    run = trained(tables, epochs=3, dim=10, audience_rank=16, visit_steps=60)
    assert run.model.next_visit or run.model.added
    return run, Histories.of(to_heterodata(tables)).select(torch.arange(30))


@pytest.fixture
def rankers(case, monkeypatch):
    """One that scores all items, and one with a shortlist."""
    exact = Ranker(case[0])
    monkeypatch.setattr(exact.scorer, "shortlist", lambda later: None)
    monkeypatch.setattr(scoring, "SHORTLISTED_FROM", 1)
    monkeypatch.setattr(scoring, "_GATHER_COST", 1)
    for name, size in SIZES.items():
        monkeypatch.setattr(f"kgrec.serving.shortlist.{name}", size)
    return exact, Ranker(case[0])


def lists(ranker, histories, *allowed, **options):
    return [*ranker.recommend([None] * len(histories), histories, 10, *allowed, **options)]


@pytest.mark.parametrize("among", ["new", "all", "repeats"])
@pytest.mark.parametrize("later", [True, False])
def test_it_finds_the_top_items_with_their_exact_scores_and_reasons(case, rankers, later, among):
    histories = replace(case[1], later=later)
    _, _, _, may = next(rankers[1].scorer.scored(histories, None, "all", shortlisted=True))
    assert may.float().mean() < 0.6
    wanted = found = 0
    for exact, short in zip(*(lists(r, histories, among=among) for r in rankers), strict=True):
        told = {item.id: item for item in exact.items}
        wanted, found = wanted + len(told), found + sum(item.id in told for item in short.items)
        for item in (item for item in short.items if item.id in told):
            parts = [[i.score, i.base, i.base_lift, i.rest] for i in (item, told[item.id])]
            assert parts[0] == pytest.approx(parts[1], abs=1e-4)
    assert found >= 0.9 * wanted


def test_a_list_does_not_depend_on_the_others_in_its_block(case, rankers):
    histories = replace(case[1], later=True).select(torch.arange(8))
    for row, together in enumerate(lists(rankers[1], histories)):
        (alone,) = lists(rankers[1], histories.select(torch.tensor([row])))
        assert [i.score for i in alone.items] == pytest.approx(
            [i.score for i in together.items], abs=1e-4
        )


def test_a_narrow_filter_or_an_empty_history_gets_the_exact_list(case, rankers):
    histories = replace(case[1], later=True)
    few = torch.arange(len(rankers[0].eligible)) % 7 == 0
    for asked in ((histories, few), (histories.where(histories.row > 99),)):
        exact, short = ([i.score for each in lists(r, *asked) for i in each.items] for r in rankers)
        assert short == pytest.approx(exact, abs=1e-4)


def test_a_filter_against_the_whole_shortlist_still_leaves_a_full_list(case, rankers):
    history = replace(case[1], later=True).select(torch.arange(1))
    everything = torch.ones(1, len(rankers[0].eligible), dtype=torch.bool)
    others = ~rankers[1].scorer.shortlist(True).narrowed(history, everything)[0]
    assert 2 * others.sum() > len(others)
    twice = history.select(torch.zeros(2).long())
    assert [len(each.items) for each in lists(rankers[1], twice, others)] == [10, 10]


@pytest.mark.parametrize("case", ["visits"], indirect=True)
def test_an_item_that_takes_off_joins_every_shortlist(case, rankers):
    model, histories = case[0].model.next_visit, replace(case[1], later=True)
    shortlist, may = rankers[1].scorer.shortlist(True), torch.ones(30, 120, dtype=torch.bool)
    with torch.inference_mode():
        item, yes = shortlist.narrowed(histories, may).sum(0).argmin(), torch.ones(200).bool()
        times = model.trend.times[-1].repeat(200)
        model.follow(Events(item.repeat(200), times, torch.full((200,), 5.0), yes, ~yes, yes))
        assert shortlist.narrowed(histories, may)[:, item].all()
    model.rewind()
