"""A watching `Recommender` answers from what it has while it loads what comes next."""

import time
from concurrent.futures import ThreadPoolExecutor
from threading import Event

import pytest
from graphs import rows

import kgrec
from kgrec.serving import following
from kgrec.serving.state import State


@pytest.fixture(autouse=True)
def quick_looks(monkeypatch):
    monkeypatch.setattr(following, "_FRESH_SECONDS", 0.05)


def until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def test_workers_switch_together_and_none_waits_for_a_load(publish_small, monkeypatch):
    publish_small()
    kgrec.train("ease", publish=False)
    ready, loading, go_on, load = [following.ABSENT] * 2, Event(), Event(), State._load
    with kgrec.Recommender() as quick, kgrec.Recommender() as slow, ThreadPoolExecutor() as pool:

        def held_up(served, run):
            if served.db is slow._db and served.published.name == "ease-1":
                loading.set()
                go_on.wait(60)
            return load(served, run)

        monkeypatch.setattr(State, "_load", held_up)
        for place, worker in enumerate((quick, slow)):
            worker.watch(following.Team(ready, place))
        old = quick.recommend(history=["i1"])
        try:
            kgrec.publish("ease-1")
            until(lambda: loading.is_set() and ready[0] != ready[1])
            for worker in (quick, slow):
                assert pool.submit(worker.recommend, history=["i1"]).result(20) == old
        finally:
            go_on.set()
        until(lambda: quick.health().run == "ease-1")
        assert slow.recommend(history=["i1"]) == quick.recommend(history=["i1"]) != old


@pytest.mark.parametrize("watching", [True, False])
def test_predict_takes_up_a_newer_rating_run(publish_small, watching):
    publish_small()
    kgrec.train("biases", publish=False)
    with kgrec.Recommender() as recommender:
        if watching:
            recommender.watch()
        first = recommender.predict("u0", "i3")
        kgrec.train("pmf", publish=False)
        newer = kgrec.predict("u0", "i3", run="pmf-1")
        assert newer != first
        until(lambda: recommender.predict("u0", "i3") == newer)


def test_what_was_read_while_a_change_was_committing_is_read_again(database, publish_small):
    publish_small()
    hide = "MATCH (i:KgItem {id: $old}), (d:KgDataset) SET i.id = $new, d.committing = $committing"
    rows(database, hide, old="i3", new="not there yet", committing=True)
    with kgrec.Recommender() as recommender:
        recommender.similar("i4")
        rows(database, hide, old="not there yet", new="i3", committing=False)
        recommender.refresh()
        assert recommender.similar("i3").items
