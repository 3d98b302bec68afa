"""Kinds of event, and the attributes of users without a history."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from synthetic import quick_settings

import kgrec
from benchmarks.funnel import funnel_tables, three_ways
from kgrec.data.export import to_heterodata
from kgrec.evaluation.validation import metrics_of

TABLES = funnel_tables(users=200, items=240)


def test_telling_kinds_apart_beats_ignoring_them_and_dropping_the_views():
    bench, found = three_ways(TABLES, "rcf:visit_steps=120,audience_rank=16")
    apart, *others = (metrics_of(each[0], bench.split.test)["ndcg@10"] for each in found.values())
    assert apart > 1.1 * max(others)


@pytest.mark.parametrize("split", ["visit", "last", "time"])
def test_only_the_goal_is_asked_for_and_nothing_later_is_known(split):
    data = to_heterodata(TABLES)
    test = kgrec.make_split(data, kgrec.Protocol(split)).test
    events = TABLES.repeats.pipe(lambda rows: pd.concat([rows, TABLES.interactions]))
    bought = events[events["kind"] == "purchase"].groupby(["user", "item"])["time"].max()
    for row, item in zip(test.row.tolist(), test.target.tolist(), strict=True):
        known = test.histories.time[test.histories.row == row][
            ~test.histories.taken[test.histories.row == row]
        ]
        user = data["user"].ids[test.histories.user[row]]
        assert (known < bought[user, data["item"].ids[item]]).all()


@pytest.mark.parametrize(("model", "when"), [("rcf", "later"), ("rcf", "now"), ("ease", "later")])
def test_a_viewed_item_is_still_new_and_sentences_have_the_right_verb(model, when):
    shop = kgrec.fit(TABLES, model, settings=quick_settings(model))
    events, verbs = pd.concat([TABLES.repeats, TABLES.interactions]), set()
    for user in (f"u{n}" for n in range(8)):
        kinds = events[events["user"] == user].groupby("item")["kind"].agg(set)
        bought = {item for item, own in kinds.items() if "purchase" in own}
        listed = shop.recommend(user, k=240, when=when).items
        assert {item.id for item in listed} == {*TABLES.items["id"]} - bought
        for item in listed[:10]:
            whole, told = shop.why(user, item.id, when=when), item.evidence[0]
            assert whole.base + whole.to_frame()["contribution"].sum() == pytest.approx(
                item.score, abs=1e-4
            )
            assert (whole.rank, item.seen) == (item.rank, False)
            if cited := item.id if told.kind == "repeat" else told.item:
                assert (told.event or "purchase") in kinds[cited]
                verb = {None: "bought", "view": "viewed", "cart": "your cart"}[told.event]
                assert verb in item.sentence
                verbs.add(verb)
    assert "viewed" in verbs


def test_a_goal_must_be_plain_or_named():
    rows = TABLES.interactions.replace({"kind": {"purchase": "apply"}})
    with pytest.raises(kgrec.KgrecError, match="Pass --goal with one: apply, cart, view"):
        kgrec.fit(rows, "popular")
    with pytest.raises(kgrec.KgrecError, match="No event is of the kind 'aply'"):
        kgrec.fit(rows, "popular", goal="aply")
    top = kgrec.fit(rows, "popular", goal="Apply").recommend(history=[], k=1).items[0]
    assert top.score == rows.query("kind == 'apply'")["item"].value_counts().max()


def test_attributes_help_those_without_a_history(tmp_path):
    rng = np.random.default_rng(0)
    users = pd.DataFrame(
        {
            "user": [f"u{n}" for n in range(600)],
            "country": rng.choice(["France", "Japan", "Peru"], 600),
            "age": rng.integers(18, 70, 600),
            "email": [f"u{n}@example.org" for n in range(600)],
        }
    )
    rows = [
        (user, item)
        for user, country, age, _ in users[:500].to_numpy()
        for item in (f"{country}-{rng.integers(3)}", f"age-{age // 45}", *rng.choice(12, 3))
    ]
    shop = kgrec.fit(pd.DataFrame(rows, columns=["user", "item"]), "ease", users=users)
    shop = kgrec.load(shop.save(tmp_path / "shop"))
    assert not any(b"example.org" in file.read_bytes() for file in (tmp_path / "shop").iterdir())
    assert all(item.id[0] not in "FJP" for item in shop.recommend(history=[], k=8).items)
    for user, country, age, _ in users[500:520].to_numpy():
        listed = {item.id: item for item in shop.recommend(user, k=4).items}
        assert f"age-{1 - age // 45}" not in listed or 36 < age < 54
        told = next(item for id_, item in listed.items() if id_.startswith(country))
        assert told.sentence.startswith(f"Of those whose country is {country}, ")


def test_attributes_that_tell_nothing_change_nothing():
    users = pd.DataFrame({"user": [*TABLES.interactions["user"].unique(), "new"], "plan": "free"})
    shop = kgrec.fit(replace(TABLES, users=users), "ease")
    assert shop.recommend("new").to_frame().equals(shop.recommend(history=[]).to_frame())
