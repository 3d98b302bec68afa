import dataclasses

import numpy as np
import pytest
import scipy.stats
import torch
from synthetic import small_tables
from torch_geometric.metrics import (
    LinkPredCoverage,
    LinkPredHitRatio,
    LinkPredMRR,
    LinkPredNDCG,
    LinkPredRecall,
)

from kgrec import Protocol
from kgrec.data.export import to_heterodata
from kgrec.evaluation.comparison import standings
from kgrec.evaluation.metrics import coverage, interval, mean_metrics, novelty
from kgrec.evaluation.ranking import rank_holdout, target_ranks
from kgrec.evaluation.splits import make_split
from kgrec.evaluation.summary import groups_by

SCORES = torch.rand(80, 40, generator=torch.Generator().manual_seed(0))


@pytest.fixture(scope="module")
def test():
    return make_split(to_heterodata(small_tables(users=80))).test


def scorer(histories):
    return SCORES[histories.user]


@pytest.mark.parametrize("k", [5, 10, 20])
@pytest.mark.parametrize("share", [0, 0.6], ids=["one target", "several"])
def test_metrics_equal_pygs(k, share):
    tables = small_tables(users=80)
    tables.interactions["test"] = np.random.default_rng(0).random(len(tables.interactions)) < share
    test = make_split(to_heterodata(tables)).test
    scores = scorer(test.histories)
    scores[test.histories.row, test.histories.item] = -1
    found = rank_holdout(scorer, test)
    ours = mean_metrics(found.rank, test.row) | {"coverage@10": coverage(found.top, test.eligible)}
    theirs = {"hr": LinkPredHitRatio(k), "mrr": LinkPredMRR(k), "ndcg": LinkPredNDCG(k)}
    theirs |= {"coverage": LinkPredCoverage(k, 40)} if k == 10 else {}
    theirs |= {"recall": LinkPredRecall(k)} if share else {}
    for name, metric in theirs.items():
        metric.update(scores.topk(k).indices, torch.stack([test.row, test.target]))
        assert ours[f"{name}@{k}"] == pytest.approx(metric.compute().item())


def test_ties_count_against_the_target(test):
    rank = target_ranks(lambda histories: torch.zeros(len(histories), 40), test)
    assert torch.equal(rank, 40 - test.histories.lengths)


def test_sampled_negatives_are_unseen_seeded_and_labelled(test):
    sampled = dataclasses.replace(test, protocol=Protocol("last", negatives=9))
    worst = target_ranks(lambda histories: torch.zeros(len(histories), 40), sampled)
    assert worst.unique().tolist() == [10]
    assert torch.equal(target_ranks(scorer, sampled), target_ranks(scorer, sampled))
    assert "sampled: 9 negatives" in sampled.protocol.describe()
    everything = dataclasses.replace(test, protocol=Protocol("last", negatives=999))
    assert torch.equal(target_ranks(scorer, everything), target_ranks(scorer, test))


def test_novelty_is_in_bits():
    assert novelty(torch.tensor([[0, 1, -1]]), torch.tensor([7, 1]), 7) == pytest.approx(1)


def test_the_interval_agrees_with_scipys_bootstrap():
    values = np.random.default_rng(0).choice([0, 0.5, 1], 500)
    theirs = scipy.stats.bootstrap([values], np.mean, method="percentile", n_resamples=2000)
    assert interval(torch.tensor(values)) == pytest.approx(theirs.confidence_interval, abs=0.008)


def test_pairing_finds_a_small_steady_gain_that_the_separate_intervals_hide():
    rank = torch.randint(1, 11, (100,), generator=torch.Generator().manual_seed(0))
    first, better = standings({"first": [rank], "better": [rank - (rank > 5).long()]})
    assert better.interval[0] < first.interval[1]
    assert better.difference_interval[0] > 0
    assert first.difference_interval == (0, 0)


def test_groups_cover_every_user_once():
    size = torch.tensor([2, 2, 5, 6, 9, 9])
    assert [size[among].tolist() for among in groups_by(size)] == [[2, 2], [5, 6], [9, 9]]
