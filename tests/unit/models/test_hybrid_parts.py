"""The batched parts of `hybrid` against plain loops and textbook formulas."""

import pytest
import torch
from synthetic import quick_settings, small_tables, trained
from torch.nn import functional as F

from kgrec.data.catalogue import Catalogue
from kgrec.data.export import to_heterodata
from kgrec.data.histories import Histories
from kgrec.models.hybrid.content import era_of, is_hub
from kgrec.models.hybrid.rating_head import attend_by_links, attend_by_vectors
from kgrec.models.hybrid.sampler import _draw_precision, _Group
from kgrec.models.shared.rating_blocks import RatingBlocks, transposed

DATA = to_heterodata(small_tables())
ITEMS = DATA["item"].num_nodes
RATED = Histories.of(DATA).where(Histories.of(DATA).rating.isfinite())


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def test_moments_are_the_sums_over_each_history():
    by_item = transposed(RATED, ITEMS)
    vectors, weight = torch.randn(len(RATED), 4), torch.rand(len(RATED))
    ((_, moments),) = RatingBlocks(by_item, len(RATED)).moments(vectors, weight)
    expected = torch.zeros_like(moments)
    for user, item, rating in zip(RATED.row, RATED.item, RATED.rating, strict=True):
        y = torch.tensor([*vectors[user, :3], 1, rating - vectors[user, 3]])
        expected[item] += weight[user] * y.outer(y)
    torch.testing.assert_close(moments, expected)


def test_a_precision_is_drawn_around_its_posterior_mean():
    rows = torch.randn(30, 3) @ torch.randn(3, 3)
    mean = torch.stack([_draw_precision(rows, 0.5, 4) for _ in range(2000)]).mean(0)
    expected = (30 + 4 + 3 + 1) * torch.linalg.inv(rows.T @ rows + 2 * torch.eye(3))
    torch.testing.assert_close(mean.float(), expected, atol=0.02 * expected.max(), rtol=0)


def test_a_group_of_features_recovers_its_weights():
    features, truth = torch.randn(4000, 3) @ torch.randn(3, 5), 0.05 * torch.randn(5, 2)
    residual, group = features @ truth + 0.05 * torch.randn(4000, 2), _Group(features, 2)
    for _ in range(3):
        group.draw(residual, 20 * torch.eye(2).double())
    fitted = features @ group.axes @ group.weights
    assert (fitted - features @ truth).std() < 0.005
    assert residual.std() == pytest.approx(0.05, rel=0.05)


def test_attention_reads_the_surprises_of_like_items():
    catalogue, vectors = Catalogue(DATA), torch.randn(ITEMS, 3)
    surprise = torch.randn(len(RATED.item))
    row, item = torch.randint(len(RATED), (200,)), torch.randint(ITEMS, (200,))

    def by_rarity(links):
        rarity = (ITEMS / catalogue.targets.sizes).log() * ~is_hub(catalogue)
        marks = torch.zeros(ITEMS, catalogue.links).index_put(
            (links.row, links.column), torch.ones(1)
        )
        return F.normalize(marks * rarity)

    def reading(weights):
        weight = weights[item][:, RATED.item] * (RATED.row == row[:, None])
        return torch.stack([weight @ surprise, weight.sum(1)], 1) / (weight.sum(1)[:, None] + 0.3)

    cosine = F.normalize(vectors) @ F.normalize(vectors).T
    found = attend_by_vectors([(vectors, 4)], RATED, surprise, row, item)
    torch.testing.assert_close(found, reading(cosine.relu() ** 4))
    cosine = by_rarity(catalogue.links_to) @ by_rarity(catalogue.links_from).T
    found = attend_by_links(catalogue, RATED, surprise, row, item)
    torch.testing.assert_close(found, reading(cosine**2))
    assert found.count_nonzero() > 50


def test_a_year_is_shared_between_its_two_eras():
    eras = era_of(torch.tensor([1965, 1500, 3000, torch.nan]))
    assert eras.sum(1).tolist() == [1, 1, 1, 0]
    assert eras[0][eras[0] > 0].tolist() == [0.5, 0.5]


def test_a_disliked_item_lifts_nothing():
    model = trained(small_tables(), "hybrid", **quick_settings("hybrid")).model
    history = RATED.select(RATED.lengths.argmax()[None])
    history.rating[:] = 4
    history.rating[0] = 1
    torch.testing.assert_close(model(history), model(history.where(history.rating > 1)))
