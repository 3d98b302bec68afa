"""Filters, caps, baskets, reranking and audiences, from a recommender in memory."""

from collections import Counter
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from synthetic import quick_settings
from visits import stocked_shop

import kgrec
from kgrec import KgrecError
from kgrec.serving import audience

CATALOGUE = stocked_shop().properties.set_index("item")


@pytest.fixture(scope="module")
def shop():
    return kgrec.fit(stocked_shop(), settings=quick_settings("rcf"))


def ids(result):
    return [item.id for item in result.items]


def brand(item):
    return int(item[1:]) % 10 if 10 <= int(item[1:]) < 100 else None


@pytest.mark.parametrize(
    ("where", "holds"),
    [
        ("price<5", lambda row: row.price < 5),
        (["price >= 5", "Price<=9.5"], lambda row: 5 <= row.price <= 9.5),
        ({"price>": 20, "in_stock": True}, lambda row: row.price > 20 and row.in_stock),
        ("In Stock=no", lambda row: not row.in_stock),
        ("colour=RED|blue", lambda row: row.colour in ("Red", "Blue")),
        ("colour!=red", lambda row: row.colour != "Red"),
        ("brand!=brand-1|brand-2", lambda row: brand(row.name) not in (1, 2)),
    ],
)
def test_a_filtered_list_is_the_best_of_those_that_pass(shop, where, holds):
    passing = [item for item in ids(shop.recommend("u0", k=120)) if holds(CATALOGUE.loc[item])]
    assert ids(shop.recommend("u0", where=where)) == passing[:10]
    assert len(passing) > 10


@pytest.mark.parametrize(
    ("asked", "message"),
    [
        ({"where": "price<cheap"}, "price must be compared with a number, not 'cheap'"),
        ({"where": "price=nan"}, "with a number"),
        ({"where": "in_stock=maybe"}, "with true or false"),
        ({"where": "colour<red"}, "colour is no number"),
        ({"where": "brand>=3"}, "brand is no number"),
        ({"where": "price<3|4"}, "takes one number"),
        (
            {"where": "prise<3"},
            "no value type or property 'prise'. Choose from: brand, year, price",
        ),
        ({"where": "price"}, "is no filter"),
        ({"max_per": "brand=0"}, "is no cap"),
        ({"max_per": {"brand": 1.5}}, "is no cap"),
        ({"max_per": "maker=2"}, "no value type or property"),
        ({"max_per": "in_stock=4"}, "can fill only 8 of 10 places"),
    ],
)
def test_a_mistake_gets_one_message(shop, asked, message):
    with pytest.raises(KgrecError, match=message):
        shop.recommend("u0", **asked)


@pytest.mark.parametrize("more", [(), ["brand"]])
@pytest.mark.parametrize("k", [2, 10])
def test_caps_pass_over_items_whose_value_is_full(shop, k, more):
    expected, counts = [], Counter()
    for item in shop.recommend("u1", k=120, more=more).items:
        colour = CATALOGUE.loc[item.id, "colour"]
        own = {(brand(item.id), 1), (colour if isinstance(colour, str) else None, 3)}
        if all(value is None or counts[value] < most for value, most in own):
            expected.append(item)
            counts.update(value for value, _ in own)
    capped = shop.recommend("u1", k=k, max_per={"brand": 1, "colour": 3}, more=more)
    assert ids(capped) == [item.id for item in expected[:k]]
    assert [i.score for i in capped.items] == pytest.approx(
        [i.score for i in expected[:k]], abs=1e-4
    )


def test_candidates_are_all_put_in_order_or_left_in_theirs(shop):
    given = [f"i{n}" for n in (119, 3, 57, 0, 21, 100, 64, 9, 88, 2, 41, 110)]
    whole = ids(shop.recommend("u0", k=120, seen=True))
    assert ids(shop.recommend("u0", candidates=given)) == [item for item in whole if item in given]
    assert ids(shop.recommend(history=[], candidates=given)) == given
    stranger = shop.recommend("nobody", candidates=["new", *given], skip_unknown=True, k=3)
    assert (ids(stranger), stranger.unknown) == (given[:3], ("new", "nobody"))


def test_unknown_ids_are_an_error_unless_they_are_skipped(shop):
    asked = {"history": ["i11", "new", "i21"], "ratings": [5, 1, 4], "deny": ["newer"]}
    with pytest.raises(KgrecError, match="no item 'new"):
        shop.recommend(**asked)
    found = shop.recommend(**asked, skip_unknown=True)
    assert found.items == shop.recommend(history=["i11", "i21"], ratings=[5, 4]).items
    assert found.to_dict()["unknown"] == ["newer", "new"]
    assert shop.similar("new", skip_unknown=True).to_dict()["unknown"] == ("new",)


def test_an_audience_is_those_whose_chance_is_best(shop, monkeypatch):
    chances = {}
    for user, rows in shop.recommend_all(k=120).groupby("user"):
        weights = np.exp(rows.set_index("item")["score"].astype(float))
        chances[user] = weights.get("i33", 0) / weights.sum()
    best = sorted(chances, key=chances.get, reverse=True)[:5]
    found = shop.audience("i33", k=5)
    assert [user["id"] for user in found.to_dict()["users"]] == best
    assert found.chances == pytest.approx([chances[user] for user in best], rel=1e-3)
    assert found.users[0].score == pytest.approx(shop.why(best[0], "i33").score, abs=1e-4)
    monkeypatch.setattr(audience, "SHORTLIST", 40)
    assert shop.audience("i33", k=5).to_frame()["id"].tolist()[:3] == best[:3]


def test_everyones_lists_have_sentences_and_add_up(shop):
    asked = {"k": 4, "where": "price<9", "max_per": "colour=2", "deny": ["i3"]}
    rows = shop.recommend_all(reasons=True, **asked)
    own, one = rows[rows["user"] == "u7"], shop.recommend("u7", **asked)
    assert own["sentence"].tolist() == [item.sentence for item in one.items]
    parts = rows.filter(regex="contribution|base|rest").sum(axis="columns")
    assert parts.tolist() == pytest.approx(rows["score"].tolist(), abs=1e-4)
    pd.testing.assert_frame_equal(rows.iloc[:, :4], shop.recommend_all(**asked))


def meals():
    """Each basket has one kind of pasta and one sauce, or a tea and a biscuit, and so on."""
    rng, rows = np.random.default_rng(0), []
    for user in range(400):
        for visit, meal in enumerate(rng.choice(8, 3, replace=False)):
            for place, side in enumerate(rng.permutation(2)):
                item = f"{2 * meal + side}-{rng.integers(4)}"
                rows.append((f"u{user}", item, 1e9 + visit * 1e6 + place))
    events = pd.DataFrame(rows, columns=["user", "item", "time"])
    items = events["item"].drop_duplicates()
    values = pd.DataFrame({"item": items, "type": "category", "id": items.str.split("-").str[0]})
    return kgrec.Tables("meals", events, values=values, ordered=True, domain="product")


@pytest.mark.parametrize("has_values", [True, False])
def test_substitutes_complements_and_a_basket(has_values):
    tables = meals() if has_values else replace(meals(), values=pd.DataFrame())
    shop = kgrec.fit(tables, settings={"epochs": 8, "dim": 16, "visit_steps": 0})
    assert sorted(ids(shop.similar("4-0", kind="substitutes", k=3))) == ["4-1", "4-2", "4-3"]
    assert {item[0] for item in ids(shop.similar("4-0", kind="complements", k=4))} == {"5"}
    history = tables.interactions.query("user == 'u0'")["item"]
    meal = next(n for n in range(0, 16, 2) if not history.str.startswith(f"{n}-").any())
    (first,) = shop.recommend("u0", basket=[f"{meal}-0"], k=1).items
    assert first.id.startswith(f"{meal + 1}-")
    assert first.sentence == f"Goes with {meal}-0, which is in your cart."
    assert shop.why("u0", first.id, basket=f"{meal}-0").score == pytest.approx(
        first.score, abs=1e-4
    )
