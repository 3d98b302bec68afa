"""The arithmetic of the speed benchmark, its meter, and the simulated data."""

import numpy as np
import pytest

from benchmarks.simulated import simulate
from benchmarks.speed import epoch_seconds, model_alone
from benchmarks.timing import scratch_home, timed_process
from kgrec.errors import KgrecError
from kgrec.home import home_dir


def test_simulated_users_get_their_share_of_distinct_items_and_follow_their_tastes():
    items, lengths = np.arange(400), np.array([30] * 50 + [399, 1])
    has = np.stack([items, items % 20], 1)

    def draw():
        return simulate(lengths, 1 / (items + 20), has, np.random.default_rng(0))

    rows = draw()
    assert rows.equals(draw())
    assert rows.groupby("user")["item"].nunique().tolist() == lengths.tolist()
    assert len(rows) == lengths.sum()
    liked = rows[rows["by_taste"]]
    assert (liked["item"] % 20).groupby(liked["user"]).nunique().max() <= 3
    assert (rows["item"] < 100).sum() > 2 * (rows["item"] >= 300).sum()


def test_a_timed_process_gives_its_output_or_its_error():
    assert timed_process("-S", "-c", "print(7)")[0] == "7\n"
    with pytest.raises(KgrecError, match="the cause"):
        timed_process("-S", "-c", "raise SystemExit('the cause')")


def test_part_of_an_epoch_is_scaled_up_without_its_setup():
    def of(*rows):
        return epoch_seconds([{"epoch": epoch, "seconds": seconds} for epoch, seconds in rows], 10)

    assert (of((0.25, 15)), of((1, 19), (2, 23), (3, 25)), of()) == (20, 3, 0)


def test_a_model_is_timed_alone(capsys):
    model_alone("demo", "rcf:epochs=1,dim=8,visit_steps=5")
    assert "| 400 lists with reasons |" in capsys.readouterr().out


def test_a_timed_command_meets_neither_the_users_home_nor_their_server(monkeypatch):
    monkeypatch.setenv("NEO4J_URI", "bolt://theirs.invalid")
    asking = "import os; print(os.environ['KGREC_HOME'], os.environ.get('NEO4J_URI'), sep='\\n')"
    with scratch_home():
        home, server = timed_process("-c", asking)[0].splitlines()
    assert (home == str(home_dir()), server) == (False, "None")
