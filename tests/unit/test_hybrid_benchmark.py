"""The hybrid paper's study, on made-up files in the Amazon layout."""

import dataclasses
import json

import pytest
from rated import rated_tables

from benchmarks import bench
from benchmarks.hybrid_paper import ABLATIONS, as_in_the_paper, hybrid_paper
from benchmarks.peers.exchange import rating_problem
from kgrec import Protocol
from kgrec.data.export import to_heterodata
from kgrec.data.layout import INTERACTED
from kgrec.errors import KgrecError


def test_the_filter_drops_undescribed_items_and_then_users_with_few_ratings():
    tables = rated_tables(users=5)
    rows = tables.interactions
    few = rows[rows["item"] != "i0"].head(3).assign(user="few")
    few.iloc[0, few.columns.get_loc("item")] = "i0"
    rows.loc[few.index] = few
    kept = as_in_the_paper(tables)
    assert "few" not in set(kept.interactions["user"])
    assert set(kept.items["id"]) == set(kept.interactions["item"]) - {"i0"}
    with pytest.raises(KgrecError, match="--credits"):
        as_in_the_paper(dataclasses.replace(tables, items=tables.items.assign(text=None)))


def test_a_peer_is_not_shown_a_held_out_rating():
    data = to_heterodata(rated_tables(users=20))
    data[INTERACTED].rating = data[INTERACTED].rating.cumsum(0)  # no two alike
    split = bench.Bench(data, Protocol("ratings")).split
    held_out = {*split.validation.asked.rating.tolist(), *split.test.asked.rating.tolist()}
    problem = rating_problem(data, split)
    assert len(problem["asked_item"]) == len(held_out)
    assert not held_out & set(problem["rating"].tolist())


def test_a_users_own_files_go_through_the_whole_study(tmp_path, monkeypatch, capsys):
    tables = rated_tables(users=12)
    reviews = tables.interactions.assign(
        rating=lambda rows: 1 + rows["rating"] // 5, time=range(480)
    )
    names = {"user": "reviewerID", "item": "asin", "rating": "overall", "time": "unixReviewTime"}
    reviews.rename(columns=names).to_json(tmp_path / "Toys_5.json", orient="records", lines=True)
    (tmp_path / "meta_Toys.json").write_text(
        "".join(
            json.dumps({"asin": item.id, "title": item.id, "description": [item.text]}) + "\n"
            for item in tables.items.dropna(subset="text").itertuples()
        )
    )
    (tmp_path / "glove.txt").write_text("rocket 1 0\nhorse 0 1\n")
    monkeypatch.setattr(bench, "RESULTS", tmp_path / "results")
    monkeypatch.setattr("kgrec.models.hybrid.settings.SWEEPS", 8)
    reviews, glove = str(tmp_path / "Toys_5.json"), str(tmp_path / "glove.txt")
    hybrid_paper(reviews, amazon=True, glove=glove, word_dim=[4], settings="epochs=1,dim=8")
    printed = capsys.readouterr().out
    assert all(f"| {label} |" in printed for label in [*ABLATIONS, "pmf", "GloVe", "popular"])
    assert "sampled: 99 negatives" in printed
    assert "| hybrid-paper, rating in both histories |" in printed
