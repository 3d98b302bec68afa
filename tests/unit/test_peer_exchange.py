"""The peer benchmark's harness, driven with a small stand-in for a peer in a real process."""

import json
import sys
from dataclasses import replace
from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
import torch
from rated import rated_tables

from benchmarks.datasets import shuffle_ties
from benchmarks.peers.exchange import start_worker
from benchmarks.peers.tuning import tune
from benchmarks.peers.workers.softmax_loss import softmax_loss
from benchmarks.peers.workers.windows import PADDING, covering_windows, last_windows
from benchmarks.race import to_best
from kgrec import Protocol
from kgrec.data.export import to_heterodata
from kgrec.data.layout import INTERACTED
from kgrec.errors import KgrecError
from kgrec.evaluation.splits import make_split
from kgrec.tables import Tables

USERS, ITEMS, LENGTH = 300, 40, 8  # more users than are ranked in one block

# In epoch e it recommends the item `steps[e]` after the last one. A step of 1 is always right.
PEER = """
import json, sys
import numpy as np
from benchmarks.peers.workers.protocol import serve

def note(kind, histories):
    with open(LOG, "a") as log:
        rows = np.split(histories.item, histories.ptr[1:-1])
        print(json.dumps([kind, [row.tolist() for row in rows]]), file=log)

class Stepper:
    def __init__(self, problem, settings):
        print("chatter that must not be read as a reply")
        note("train", problem.train)
        self.items, self.steps = problem.items, iter(settings["steps"])
    def train_epoch(self):
        self.step = next(self.steps)
    def scores(self, histories):
        note("score", histories)
        return np.eye(self.items)[(histories.item[histories.ptr[1:] - 1] + self.step) % self.items]
    def snapshot(self):
        return self.step
    def restore(self, snapshot):
        self.step = snapshot

serve("numpy", Stepper)
"""
GOOD, BAD = {"steps": [2, 1, 2, 2]}, {"steps": [3, 3, 3]}


def walks(length=LENGTH):
    """Each user takes consecutive items, two at each moment. Every seventh has too few to test."""
    rows = [
        (user, (user + step) % ITEMS, step // 2)
        for user in range(USERS)
        for step in range(length if user % 7 else 2)
    ]
    return Tables(
        "walks",
        pd.DataFrame(rows, columns=["user", "item", "time"]),
        items=pd.DataFrame({"id": range(ITEMS)}),
        ordered=True,
    ).tidy()


@pytest.fixture
def run(tmp_path):
    def run(candidates, tables=None, budget=100):
        data = to_heterodata(tables or walks())
        split = make_split(data)
        command = [sys.executable, "-c", f"LOG = {str(tmp_path / 'log')!r}\n{PEER}"]
        with start_worker(command, data, split) as worker:
            path = tmp_path / "result.json"
            return tune(worker, split, candidates, patience=2, budget=budget, path=path)

    return run


@pytest.mark.parametrize(("steps", "epochs"), [([2, 2, 1, 2], 3), ([2, 2, 2, 2, 1], 4)])
def test_a_peer_is_timed_until_its_figure_or_the_epoch_that_had_it(tmp_path, steps, epochs):
    data = to_heterodata(walks())
    split = make_split(data)
    trial = {"settings": {"steps": steps}, "curve": [0, 0, 0, 1]}
    command = [sys.executable, "-c", f"LOG = {str(tmp_path / 'log')!r}\n{PEER}"]
    with start_worker(command, data, split) as worker:
        assert len(list(to_best(worker, split.validation, trial))) == epochs


def shown(tmp_path):
    return [json.loads(line) for line in (tmp_path / "log").read_text().splitlines()]


def test_the_best_epoch_of_the_best_trial_is_tested(run, tmp_path):
    result = run([BAD, GOOD, {"steps": [4, 4, 4]}])
    assert result["chosen"] == 1
    assert result["trials"][1]["curve"] == [0, 1, 0, 0]
    assert result["trials"][1]["converged"]
    assert result["test"] == [1] * sum(user % 7 > 0 for user in range(USERS))
    kept = json.loads((tmp_path / "result.json").read_text())
    assert kept == result | {"package": f"numpy {np.__version__}"}


def test_a_peer_meets_the_validation_item_only_after_training_and_never_the_test_item(
    run, tmp_path
):
    run([GOOD])
    (_, train), *validations, (_, test) = shown(tmp_path)
    assert train[1] == [1, 2, 3, 4, 5, 6]
    assert [histories[0] for _, histories in validations] == [train[1]] * 4
    assert test[0] == [1, 2, 3, 4, 5, 6, 7]


def test_row_order_is_hidden_where_it_means_nothing(run, tmp_path):
    run([{"steps": [1] * 3}], replace(walks(), ordered=False))
    for _, histories in shown(tmp_path):
        assert np.mean([row == sorted(row) for row in histories if len(row) > 2]) < 0.05


def test_a_larger_budget_redoes_only_the_trial_that_was_cut(run):
    cut = run([GOOD, BAD], budget=1e-9)
    assert [(len(t["curve"]), t["converged"]) for t in cut["trials"]] == [(1, False)]
    whole = run([GOOD, BAD])["trials"]
    assert [trial["settings"] for trial in whole] == [GOOD, GOOD, BAD]
    assert run([GOOD, BAD])["trials"] == whole


def test_a_rating_peer_is_tested_at_its_best_epoch(tmp_path):
    data = to_heterodata(rated_tables(users=20))
    split = make_split(data, Protocol("ratings"))
    program = """
import numpy as np
from benchmarks.peers.workers.protocol import serve_ratings
def fit(problem):
    for guess in (-99, problem.rating.mean(), 99):
        yield np.full(len(problem.asked_item), guess)
serve_ratings("numpy", fit)
"""
    with start_worker([sys.executable, "-c", program], data, split) as worker:
        result = tune(worker, split, [{}], 2, 100, tmp_path / "result.json")
    expected = split.train.rating.nanmean() - split.test.asked.rating
    assert result["test"] == pytest.approx(expected.tolist(), abs=1e-4)


def test_a_peer_that_fails_loses_no_finished_trial(run, tmp_path):
    with pytest.raises(KgrecError, match="ended during `train`"):
        run([GOOD, {"steps": []}])
    assert set(json.loads((tmp_path / "result.json").read_text())["test"]) == {1}


@pytest.mark.parametrize("length", [1, 4, 10])
def test_windows_cover_every_step_and_stay_inside_one_history(length):
    ptr = np.concatenate([[0], np.arange(25).cumsum()])
    windows = covering_windows(ptr, length, np.random.default_rng(0))
    steps = {(a, b) for window in windows for a, b in pairwise(window) if a != PADDING}
    assert steps == {(e, e + 1) for start, stop in pairwise(ptr) for e in range(start, stop - 1)}


def test_the_last_window_is_padded_on_the_left():
    assert last_windows(np.array([0, 2, 7]), 3).tolist() == [[PADDING, 0, 1], [4, 5, 6]]


def test_the_blocked_loss_is_cross_entropy():
    generator = torch.Generator().manual_seed(0)
    inputs = [torch.randn(n, 8, generator=generator, requires_grad=True) for n in (200, 9000)]
    target = torch.randint(9000, (200,), generator=generator)
    plain = torch.nn.functional.cross_entropy(inputs[0] @ inputs[1].T, target)
    blocked = softmax_loss(*inputs, target)
    torch.testing.assert_close(blocked, plain)
    torch.testing.assert_close(*(torch.autograd.grad(loss, inputs) for loss in (blocked, plain)))


def test_shuffling_ties_moves_rows_only_within_a_moment():
    plain, shuffled = (to_heterodata(t)[INTERACTED] for t in (walks(), shuffle_ties(walks())))
    moved = plain.edge_index[1] != shuffled.edge_index[1]
    assert 0.4 < moved.float().mean() < 0.6
    assert torch.equal(
        *(edges.edge_index.view(2, -1, 2).sort().values for edges in (plain, shuffled))
    )
