import dataclasses

import numpy as np
import pandas as pd
import pytest
import torch
from kgrec.loaders import movielens
from synthetic import small_tables, trained

from kgrec.data.histories import Histories
from kgrec.ingestion.filters import without_sparse
from kgrec.models.rcf.encoder import ContextEncoder
from kgrec.request import History
from kgrec.serving.ranker import Ranker
from kgrec.tables import Tables


@pytest.mark.parametrize("ordered", [True, False])
def test_which_item_got_one_star_changes_no_score(ordered):
    model = trained(small_tables(ordered), epochs=2, dim=8).model
    model.ease_weight.fill_(8)
    both = Histories(
        user=torch.tensor([-1, -1]),
        ptr=torch.tensor([0, 2, 4]),
        item=torch.tensor([1, 2, 1, 3]),
        rating=torch.tensor([4.0, 1, 4, 1]),
        time=torch.zeros(4, dtype=torch.float64),
    )
    torch.testing.assert_close(*model(both))
    assert not torch.allclose(*model(dataclasses.replace(both, rating=both.rating + 1)))


def top_ten(ranker, items, ratings):
    ((_, top, _),) = ranker.top(ranker.histories([None], [History.of(items, ratings)]), 10)
    return {ranker.index.ids[item] for item in top[0]}


def test_swapping_likes_and_dislikes_swaps_the_list(real_data):
    tables = without_sparse(movielens.load(real_data / "ml-latest-small"), 0, min_item=10)
    ranker = Ranker(trained(tables, epochs=1, dim=8, visit_steps=200, audience_rank=64))
    family, horror = ["1", "364", "588"], ["1407", "1982", "1347"]
    one, other = (
        top_ten(ranker, family + horror, [first] * 3 + [second] * 3)
        for first, second in ((5, 1.5), (1.5, 5))
    )
    assert len(one & other) <= 2


@pytest.mark.parametrize(("levels", "own"), [([0, 0, 0, 6, 8, 10], 0), ([4, 4, 5], 4)])
def test_the_lowest_number_in_the_data_need_not_be_a_dislike(levels, own):
    rng = np.random.default_rng(0)
    pairs = [(u, u % 2 * 20 + i) for u in range(80) for i in rng.choice(20, 7, replace=False)]
    rows = pd.DataFrame(pairs, columns=["user", "item"]).assign(rating=rng.choice(levels, 560))
    ranker = Ranker(trained(Tables("two groups", rows).tidy(), epochs=20, dim=16))
    for first in (0, 20):
        top = top_ten(ranker, [str(first + n) for n in range(4)], [own] * 4)
        assert all(first <= int(item) < first + 20 for item in top)


def test_rating_levels_are_found_in_more_rows_than_float32_counts():
    encoder = ContextEncoder(4, 1, 4, ordered=False, attends=True)
    encoder.prepare(torch.ones(2**24 + 4))
    assert (encoder.rating_edges == 1).all()
