import numpy as np
import pandas as pd
import pytest
import torch
from synthetic import small_tables
from visits import DAY, shop, shop_events

from kgrec import KgrecError, Protocol, Tables
from kgrec.data.export import to_heterodata
from kgrec.data.histories import Histories
from kgrec.evaluation.next_visit import next_rows
from kgrec.evaluation.splits import make_split


def events_of(histories):
    events = histories.unmerged()[0]
    columns = events.row, events.item, events.time, events.rating.nan_to_num(-1)
    return sorted(zip(*(column.tolist() for column in columns), strict=True))


@pytest.mark.parametrize("seed", range(3))
def test_every_event_reaches_the_histories_and_survives_merging(seed):
    rng = np.random.default_rng(seed)
    columns = {"user": rng.integers(4, size=60), "item": rng.integers(9, size=60)}
    rows = pd.DataFrame(columns | {"time": rng.permutation(60), "rating": rng.integers(1, 6, 60)})
    data = to_heterodata(Tables("random", rows.astype({"user": str, "item": str})).tidy().tidy())
    histories = Histories.of(data)
    named = [
        (data["user"].ids[u], data["item"].ids[i], *rest) for u, i, *rest in events_of(histories)
    ]
    assert sorted(named) == sorted((str(u), str(i), t, r) for u, i, t, r in rows.to_numpy())
    again = histories.unmerged()[0].merged()
    assert torch.equal(again.item, histories.item)
    assert events_of(again) == events_of(histories)


def test_the_last_visit_is_the_test_and_its_liked_items_count():
    hour = DAY / 24
    visits = [("a", 0, 5), ("b", 30 * hour, 5), ("c", 60 * hour, 4), ("d", 65 * hour, 2)]
    visits += [("a", 66 * hour, None), ("e", 70 * hour, 5)]
    rows = [(user, *visit) for user in "uv" for visit in visits] + [
        ("w", "a", 0, 1),
        ("w", "a", 1, 1),
        ("w", "b", 2, 1),
    ]
    frame = pd.DataFrame(rows, columns=["user", "item", "time", "rating"])
    data = to_heterodata(Tables("by-hand", frame, ordered=True).tidy())
    split = make_split(data, Protocol("visit"))

    def names(items):
        return "".join(data["item"].ids[item] for item in items)

    assert (names(split.train.item), split.train.time.max()) == ("aaab", 2)
    assert (names(split.validation.histories.item), names(split.validation.target)) == ("aa", "bb")
    assert (names(split.test.histories.item), names(split.test.target)) == ("abab", "cece")
    assert names(split.test.with_repeats.target) == "caecae"
    assert names(split.test.with_repeats.only("repeats").target) == "aa"
    assert split.test.histories.asked_at.tolist() == [60 * hour] * 2
    following = next_rows(split.test)
    assert (names(following.histories.item), names(following.target)) == ("ababc" * 2, "cece")


def test_it_is_the_default_where_enough_users_come_back():
    def default(tables, **options):
        return make_split(to_heterodata(tables), Protocol(**options)).test.protocol.split

    assert default(shop()) == "visit"
    assert default(shop(), negatives=9) == default(shop(shop_events(users=20))) == "last"
    with pytest.raises(KgrecError, match="no times"):
        default(small_tables(ordered=False), split="visit")
