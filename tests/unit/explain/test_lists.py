"""Lists do not depend on how their work is cut up or who else is asking."""

from concurrent.futures import ThreadPoolExecutor

import pandas as pd
import pytest
from synthetic import small_tables, trained

from kgrec.data.export import to_heterodata
from kgrec.data.histories import Histories
from kgrec.explain import explainer
from kgrec.request import Filters, History, split_lists
from kgrec.serving import ranker as ranking


@pytest.mark.parametrize("among", ["new", "all"])
def test_reasons_do_not_depend_on_the_block_size(monkeypatch, among):
    tables = small_tables(users=10)
    ranker = ranking.Ranker(trained(tables, epochs=1, dim=8))
    histories = Histories.of(to_heterodata(tables))

    def everything():
        results = ranker.recommend(list("abcdefghij"), histories, 6, among=among)
        return pd.concat(
            item.to_frame().assign(user=item.user, id=item.id, rest=item.rest, seen=item.seen)
            for result in results
            for item in result.items
        )

    at_once = everything()
    monkeypatch.setattr(explainer, "_BLOCK_PATHS", 25)
    monkeypatch.setattr("kgrec.serving.scoring._BLOCK_ENTRIES", 25)
    pd.testing.assert_frame_equal(everything(), at_once, atol=1e-4)


def test_the_listed_reasons_and_the_rest_add_up_to_the_score():
    tables = small_tables(users=10)
    ranker = ranking.Ranker(trained(tables, epochs=1, dim=8))
    items = ranker.recommend_one(None, History.of(ranker.index.ids[:12]), 5, Filters()).items
    assert all(item.rest for item in items)
    for item in items:
        listed = sum(reason.contribution for reason in item.reasons)
        assert item.base + listed + item.rest == pytest.approx(item.score, abs=1e-4)


def test_calls_from_many_threads_each_get_their_own_list():
    tables = small_tables(users=10)
    ranker = ranking.Ranker(trained(tables, epochs=1, dim=8))
    ids = ranker.index.ids
    questions = [(History.of(ids[n : n + 3]), 2 + n % 2) for n in range(12)]

    def ask(question):
        return [item.id for item in ranker.recommend_one(None, *question, Filters()).items]

    with ThreadPoolExecutor(6) as pool:
        assert list(pool.map(ask, questions * 5)) == list(map(ask, questions)) * 5


def test_a_repeat_moves_to_the_end_and_keeps_its_rating():
    history = History.of(["a", "b", "a", "c", "b"], [5, 1, None, "2.5", 3])
    assert (history.items, history.ratings) == (["a", "c", "b"], [5, 2.5, 3])
    assert history.repeats.keys() == {"a", "b"}
    assert not history.without({"a", "b", "c"}).items


def test_lists_are_split_as_people_type_them():
    typed = ['50, "Good, Bad and Ugly",', "7\r\n8 , 9"]
    assert split_lists(typed) == ["50", "Good, Bad and Ugly", "7", "8", "9"]
