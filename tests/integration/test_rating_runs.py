"""Rating models through the command line and a real Neo4j."""

import json
import shlex

import pytest
from doc_blocks import blocks
from rated import rated_tables

import kgrec


@pytest.fixture
def run(cli, database):
    kgrec.ingest(rated_tables(users=30))

    def run(*arguments):
        outcome = cli(*arguments)
        assert outcome.exit_code == 0, outcome.stderr
        return json.loads(outcome.stdout) if "--json" in arguments else outcome.stdout

    return run


def test_rating_runs_replace_each_other_by_rmse(run):
    printed = run("train", "--model", "pmf", "--details")
    assert "ratings split 80/10/10 at random, 120 ratings" in printed
    assert "Ratings are taken to be on a scale of 0 to 20." in printed
    assert "validates worse than pmf-1 (RMSE" in run("train", "--model", "biases")
    assert run("train", "--model", "pmf", "--json")["published"]


def test_the_commands_of_the_hybrid_page(run, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("kgrec.models.hybrid.settings.SWEEPS", 16)
    for line in blocks("models.md", "sh")[0].splitlines():
        names = {"196": "u1", "50": "i1"}
        run(*(names.get(word, word) for word in shlex.split(line, comments=True)[1:]))
    assert (
        run("predict", "u1", "i5", "--json")["rating"]
        > run("predict", "u1", "i6", "--json")["rating"]
    )
    why = run("why", "u1", run("recommend", "u1", "--json")["items"][0]["id"], "--json")
    total = why["base"] + sum(reason["contribution"] for reason in why["reasons"])
    assert total == pytest.approx(why["score"], abs=1e-4)
    run("report", "--out", "report.html")
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert all(text in page for text in ("<th>RMSE</th>", "pmf (baseline)", "biases (baseline)"))
