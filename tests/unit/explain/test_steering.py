"""`more` and `less` scale paths and nothing else, and `why` finds steps that work."""

from dataclasses import replace

import pytest
from synthetic import quick_settings, trained
from visits import shop

from kgrec import KgrecError
from kgrec.explain import steering
from kgrec.request import Filters, History
from kgrec.serving.ranker import Ranker

HISTORY = History.of(["i13", "i23", "i14", "i10", "i101", "i3", "i55"])


@pytest.fixture(scope="module", params=["rcf", "ease"])
def ranker(request):
    return Ranker(trained(shop(), request.param, **quick_settings(request.param)))


def why(ranker, item, more=(), less=(), later=True):
    history = ranker.histories([None], [HISTORY], later)
    return ranker.why(None, history, item, ranker.steering(more, less))


def top(ranker, more=(), less=(), k=10, **filters):
    asked = None, HISTORY, k, Filters(**filters), True, ranker.steering(more, less)
    return ranker.recommend_one(*asked).items


@pytest.mark.parametrize("later", [True, False])
def test_only_the_named_paths_change(ranker, later):
    plain, steered = (
        why(ranker, "i33", later=later),
        why(ranker, "i33", ["BRAND=brand-3"], ["i23", "latent"], later),
    )
    before = {(r.item, r.type): r.contribution for r in plain.reasons}
    for r in steered.reasons:
        factor = 4.0 ** ((r.value == "brand-3") - (r.item == "i23") - (r.type == "latent"))
        assert r.contribution == pytest.approx(factor * before[r.item, r.type], abs=1e-5)
    assert steered.base == plain.base
    assert steered.base + sum(r.contribution for r in steered.reasons) == pytest.approx(
        steered.score, abs=1e-4
    )


@pytest.mark.parametrize("among", ["new", "all"])
@pytest.mark.parametrize(
    ("more", "less"), [(["brand=brand-5"], []), (["i14"], []), ([], ["brand", "latent"])]
)
def test_a_shortlist_gives_the_exact_list(ranker, monkeypatch, more, less, among):
    exact = top(ranker, more, less, 3, among=among)
    monkeypatch.setattr(steering, "_SHORTLIST", 12)
    monkeypatch.setattr(steering, "_SHORTLIST_PATHS", 0)
    assert [item.id for item in top(ranker, more, less, 3, among=among)] == [i.id for i in exact]
    for item in exact:
        total = item.base + item.rest + sum(reason.contribution for reason in item.reasons)
        assert total == pytest.approx(item.score, abs=1e-4)


def test_more_of_a_value_brings_more_of_its_items(ranker):
    def own(items):
        return sum(item.id.endswith("5") for item in items)

    assert own(top(ranker, ["brand=brand-5"] * 2)) > own(top(ranker, less=["brand=brand-5"]))


def test_the_change_that_why_names_brings_the_item_in(ranker):
    items = top(ranker, k=40)
    assert why(ranker, items[9].id).held_back is None
    assert why(ranker, items[9].id).sentences == items[9].sentences
    helped = 0
    for item in items[10::2]:
        held = why(ranker, item.id).held_back
        assert (held.last, held.gap) == (
            items[9].name,
            pytest.approx(items[9].score - item.score, abs=1e-4),
        )
        if held.rank:
            assert top(ranker, held.more, held.less)[held.rank - 1].id == item.id
            helped += 1
    assert helped >= 5


def test_a_score_without_paths_cannot_be_steered():
    tables = replace(shop(), items=shop().items.assign(text="a thing"))
    ranker = Ranker(
        trained(tables, "hybrid-paper", **quick_settings("hybrid-paper") | {"epochs": 1})
    )
    with pytest.raises(KgrecError, match="no paths"):
        ranker.steering(["brand"], [])
