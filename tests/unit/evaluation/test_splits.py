import dataclasses

import pandas as pd
import pytest
import torch
from synthetic import small_tables

from kgrec import KgrecError, Protocol, Tables
from kgrec.data.export import to_heterodata
from kgrec.data.layout import INTERACTED
from kgrec.evaluation import splits
from kgrec.evaluation.splits import make_split


def pairs(histories):
    return set(zip(histories.user[histories.row].tolist(), histories.item.tolist(), strict=True))


def targets(holdout):
    return set(
        zip(holdout.histories.user[holdout.row].tolist(), holdout.target.tolist(), strict=True)
    )


def by_hand(rows, **options):
    frame = pd.DataFrame(rows, columns=["user", "item", "time", "test"])
    data = to_heterodata(Tables("by-hand", frame, **options).tidy())
    return data, lambda items: [data["item"].ids[item] for item in items]


@pytest.mark.parametrize("kind", ["last", "random", "time", "cold"])
@pytest.mark.parametrize("seed", range(3))
def test_nothing_held_out_is_in_training_or_in_an_earlier_history(kind, seed):
    data = to_heterodata(small_tables(users=80, seed=seed))
    split = make_split(data, Protocol(kind, seed=seed))
    validation, test = targets(split.validation), targets(split.test)
    assert not validation & test
    assert not (validation | test) & (pairs(split.train) | pairs(split.validation.histories))
    assert not test & pairs(split.test.histories)
    assert validation | test <= set(map(tuple, data[INTERACTED].edge_index.T.tolist()))


def test_the_last_is_by_time_and_then_by_row():
    rows = [(user, item, time, False) for user in "ab" for item, time in zip("zyxw", [5, 5, 1, 5])]  # noqa: B905
    data, names = by_hand([*rows, ("c", "x", 1, False), ("c", "y", 2, False)], ordered=True)
    split = make_split(data)
    assert names(split.test.target) == ["w", "w"]
    assert names(split.validation.target) == ["y", "y"]
    assert names(split.test.histories.item) == ["x", "z", "y"] * 2
    assert names(split.train.item) == ["x", "z", "x", "z", "x", "y"]


def test_a_sources_own_test_rows_are_the_test():
    data, names = by_hand([(user, item, None, item == "x") for user in "abc" for item in "wxyz"])
    assert names(make_split(data).test.target) == ["x"] * 3


@pytest.mark.parametrize("kind", [None, "ratings"])
def test_every_row_of_a_given_split_is_asked_for_and_none_is_trained_on(kind):
    frame = pd.DataFrame(
        [(user, item, 3) for user in "abc" for item in "uvwxyz"], columns=["user", "item", "rating"]
    )
    held = frame.assign(
        test=frame["item"].isin([*"uv"]) & (frame["user"] != "c"), valid=frame["item"].isin([*"wx"])
    )
    split = make_split(to_heterodata(Tables("given", held).tidy()), Protocol(kind))
    test, validation = (
        pairs(part.asked) if kind else targets(part) for part in (split.test, split.validation)
    )
    assert test == {(user, item) for user in (0, 1) for item in (0, 1)}
    assert validation == {(user, item) for user in (0, 1, 2) for item in (2, 3)}
    assert len(pairs(split.train) - test - validation) == len(split.train.item) == 8


def test_unordered_data_is_split_at_random_by_its_seed():
    data = to_heterodata(small_tables(ordered=False))
    split = make_split(data)
    assert split.test.protocol.split == "random"
    assert targets(split.test) == targets(make_split(data).test)
    assert targets(split.test) != targets(make_split(data, Protocol(seed=1)).test)


def test_a_time_cut_trains_on_the_past_alone():
    data = to_heterodata(small_tables(users=80))
    split, edges = make_split(data, Protocol("time")), data[INTERACTED]
    time = dict(zip(map(tuple, edges.edge_index.T.tolist()), edges.time.tolist(), strict=True))
    assert split.train.time.max() < min(time[pair] for pair in targets(split.validation))
    assert split.test.histories.time.max() < min(time[pair] for pair in targets(split.test))


def test_cold_items_are_in_no_history():
    split = make_split(to_heterodata(small_tables(users=80)), Protocol("cold"))
    cold = split.test.eligible | split.validation.eligible
    assert split.test.eligible[split.test.target].all()
    assert not cold[torch.cat([split.train.item, split.test.histories.item])].any()


@pytest.mark.parametrize(("kind", "message"), [("last", "no times"), ("time", "needs a time")])
def test_splits_by_time_need_times(kind, message):
    with pytest.raises(KgrecError, match=message):
        make_split(to_heterodata(small_tables(ordered=False)), Protocol(kind))


@pytest.mark.parametrize(("items", "cause"), [(2, "three or more items"), (3, "two items left")])
def test_too_little_data_says_why(items, cause):
    tables = small_tables()
    users = tables.interactions.groupby("user").filter(lambda rows: len(rows) >= items)
    few = dataclasses.replace(tables, interactions=users.groupby("user").head(items))
    with pytest.raises(KgrecError, match=f"too small to train.*{cause}"):
        make_split(to_heterodata(few.tidy()))


def test_a_large_test_is_one_sample_of_users_and_the_rest_still_never_train(monkeypatch):
    data = to_heterodata(small_tables())
    whole = make_split(data)
    monkeypatch.setattr(splits, "_MOST_SCORES", 0)
    monkeypatch.setattr(splits, "_FEWEST_SAMPLED", 5)
    one, again = make_split(data), make_split(data)
    assert len(one.test) == len(one.validation) == 5 < len(whole.test)
    assert torch.equal(one.test.histories.user, again.test.histories.user)
    assert torch.equal(one.train.item, whole.train.item)
    targets = dict(zip(whole.test.histories.user.tolist(), whole.test.target.tolist(), strict=True))
    assert [targets[user] for user in one.test.histories.user.tolist()] == one.test.target.tolist()
