"""Where the true reason is known, the model must find it."""

import pandas as pd
import pytest
import torch
from synthetic import planted_tables, trained

from kgrec.data.export import to_heterodata
from kgrec.data.histories import Histories
from kgrec.explain.faithfulness import measure
from kgrec.serving.ranker import Ranker


@pytest.fixture(scope="module", params=[("director", True), ("actor", False)], ids=str)
def planted(request):
    type_, ordered = request.param
    tables, tastes = planted_tables(type_, ordered=ordered)
    ranker, data = Ranker(trained(tables)), to_heterodata(tables)
    histories = Histories.of(data)
    results = list(ranker.recommend(data["user"].ids, histories, 10))
    return type_, tables, tastes, ranker, histories, results


def test_the_attention_finds_the_planted_type(planted):
    type_, *_, results = planted
    attention = pd.DataFrame([result.attention for result in results])
    assert attention.sum(axis=1).to_numpy() == pytest.approx(1, abs=1e-5)
    assert attention.mean().idxmax() == type_


def test_the_top_reason_names_the_planted_value(planted):
    _, tables, tastes, _, _, results = planted
    values = tables.values.groupby("item")["id"].agg(set)
    explained = [
        item.reasons[0].value in tastes[result.user]
        for result in results
        for item in result.items
        if values[item.id] & tastes[result.user]
    ]
    assert len(explained) > 1000
    assert sum(explained) / len(explained) >= 0.9


def test_removing_the_reasons_does_most_harm(planted):
    *_, ranker, histories, _ = planted
    some = histories.select(histories.user[:40])
    top = torch.cat([items for _, items, _ in ranker.top(some, 3)])
    result = measure(ranker.model, some, top, ranker.eligible)
    falls = {fall.removed: fall for fall in result.falls if fall.items == 3}
    assert falls["reasons"].rank > 3 * falls["random"].rank
    assert falls["reasons"].score > max(falls["recent"].score, falls["random"].score)
    assert result.named > 0.9
