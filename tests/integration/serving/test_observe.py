"""Observations, alone, together, and beside the commands that change the same dataset."""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from threading import Event

import pandas as pd
import pytest
from graphs import everything
from synthetic import small_tables

import kgrec
from kgrec.graph.connection.database import connect
from kgrec.graph.write import observe as graph_observe
from kgrec.publishing import publish as publishing


@pytest.fixture
def recommender(publish_small):
    publish_small()
    with kgrec.Recommender() as opened:
        yield opened


def edges(user):
    rows = kgrec.query(
        "MATCH (:KgUser {id: $user})-[e:INTERACTED]->(i) RETURN i.id AS item, e {.*} AS edge",
        user=user,
    )
    assert len(rows) == len({row["item"] for row in rows})
    return {row["item"]: row["edge"] for row in rows}


def history(user):
    return kgrec.query("MATCH (u:KgUser {id: $user}) RETURN u.history AS h", user=user)[0]["h"]


def assert_list_follows_history(*users):
    """The graph holds ten items for each user: those that the published run gives now."""
    with kgrec.Recommender() as fresh:
        for user in users:
            stored = kgrec.query(
                "MATCH (d:KgDataset), (:KgUser {id: $user})-[r:RECOMMENDED {run: d.published}]->(i)"
                " RETURN i.id AS id, r.score AS score ORDER BY r.rank",
                user=user,
            )
            live = fresh.recommend(user, k=11).items[:10]
            assert [row["id"] for row in stored] == [item.id for item in live]
            assert [row["score"] for row in stored] == pytest.approx([i.score for i in live], 1e-4)


def test_an_observation_changes_the_history_and_the_list(recommender, run_json, cli):
    before, others = history("u0"), kgrec.recommend("u1")
    first = kgrec.recommend("u0").items[0].id
    result = run_json("observe", "u0", first, "--rating", 4.5)
    assert (result["new_user"], result["history_length"]) == (False, len(before) + 1)
    assert history("u0") == [*before, first]
    assert edges("u0")[first].items() >= {"rating": 4.5, "count": 1, "observed": True}.items()
    assert result["recommendations"] == run_json("recommend", "u0")
    assert kgrec.recommend("u1") == others

    recommender.observe("u0", before[0], 2)
    recommender.observe("u0", first)
    assert history("u0") == [*before[1:], before[0], first]
    assert edges("u0")[first].items() >= {"rating": 4.5, "count": 2}.items()

    assert "the new user 007" in cli("observe", "007", "i3").stdout
    assert kgrec.query("MATCH (u:User {name: '007'}) RETURN u.history AS h") == [{"h": ["i3"]}]
    assert_list_follows_history("u0", "007")
    assert "observe" in cli("drop").stderr


def test_without_times_or_a_run_it_is_still_stored_in_order(database, cli):
    kgrec.ingest(small_tables(ordered=False))
    before = history("u0")
    outcome = cli("observe", "u0", "i39")
    assert (outcome.exit_code, "no published run" in outcome.stderr) == (0, True)
    rows = pd.DataFrame({"user": ["u0"], "item": ["i38"]})
    kgrec.ingest(kgrec.Tables("small", rows), append=True)
    assert history("u0") == [*before, "i39", "i38"]
    assert "time" not in edges("u0")["i39"]


def test_a_refused_or_failing_observation_leaves_nothing(recommender, cli, monkeypatch):
    with connect() as db:
        before = everything(db)
        for arguments, message in [
            (("new", "zzz"), "no item 'zzz'"),
            ((" ", "i1"), "cannot be a user's id"),
            (("x" * 1001, "i1"), "cannot be a user's id"),
            (("new", "i1", "--rating", "inf"), "is no rating"),
        ]:
            assert message in cli("observe", *arguments).stderr

        def fail(*_):
            raise KeyboardInterrupt

        monkeypatch.setattr(graph_observe, "write_recommendations", fail)
        for user in ("u0", "new"):
            with pytest.raises(KeyboardInterrupt):
                recommender.observe(user, "i39")
        assert everything(db) == before


def test_concurrent_observations_lose_nothing(recommender):
    """Each Recommender has its own connection, as separate processes would."""
    before = edges("u0")

    def observe_some(number):
        with kgrec.Recommender() as own:
            for user in ("u0", "new", f"new{number}"):
                own.observe(user, f"i{number}")
                own.observe(user, "i39")

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(observe_some, range(4)))
    counts = {item: edge["count"] for item, edge in edges("new").items()}
    assert counts == {"i0": 1, "i1": 1, "i2": 1, "i3": 1, "i39": 4}
    assert sum(edge["count"] for edge in edges("u0").values()) == len(before) + 8
    assert history("new") == sorted(counts, key=lambda item: edges("new")[item]["seq"])
    assert_list_follows_history("u0", "new", "new0", "new3")


def test_a_list_that_is_being_replaced_is_read_whole(recommender):
    def observe_many():
        for number in range(25):
            recommender.observe("u0", f"i{number % 9}")

    with ThreadPoolExecutor(1) as pool:
        observing = pool.submit(observe_many)
        while not observing.done():
            items = recommender.recommend("u0").items
            assert [item.rank for item in items] == list(range(1, 11))
        observing.result()


@pytest.mark.parametrize("batch", [1, 200], ids=["in rounds", "at the switch"])
def test_observations_during_a_publish_are_in_the_new_run(recommender, monkeypatch, batch):
    kgrec.train("ease", publish=False)
    recommend_users, late = publishing.recommend_users, ["u0", "u1", "new"]

    def observing_meanwhile(*arguments):
        results = list(recommend_users(*arguments))
        while late:
            recommender.observe(late.pop(), "i20", 5)
        return results

    monkeypatch.setattr(publishing, "recommend_users", observing_meanwhile)
    monkeypatch.setattr(publishing, "USERS_PER_BATCH", batch)
    kgrec.publish("ease-1")
    recommender.observe("u2", "i20")  # it must notice the new run at once
    assert_list_follows_history("u0", "u1", "u2", "new")


def test_a_stream_of_observations_beside_append_train_and_forget(recommender):
    done, sent = Event(), []

    def stream():
        while not done.wait(0.02):
            sent.append(recommender.observe(f"s{len(sent) % 3}", f"i{len(sent) % 7}"))

    with ThreadPoolExecutor(1) as pool:
        streaming = pool.submit(stream)
        try:
            rows = pd.DataFrame({"user": ["s0", "s1"], "item": ["i30", "i31"], "time": 1e9})
            kgrec.ingest(kgrec.Tables("small", rows, ordered=True), append=True)
            kgrec.publish(kgrec.train("ease", publish=False).info.name)
            kgrec.forget(items=["i12"])
        finally:
            done.set()
        streaming.result()
    stored = [edge for user in ("s0", "s1", "s2") for edge in edges(user).values()]
    assert sum(edge["count"] for edge in stored) == len(sent) + 2
    assert len({edge["seq"] for edge in stored}) == len(stored)
    assert_list_follows_history("s0", "s1", "s2")


def test_observations_that_share_a_transaction_keep_their_own_outcomes(recommender):
    events = [
        {"user": "new", "item": "i1", "id": "a"},
        {"user": "u0", "item": "no such item"},
        {"user": "new", "item": "i1", "id": "a"},
        {"user": "new", "item": "i2"},
        {"user": "u1", "item": "i39"},
    ]
    first, bad, again, second, other = recommender._observe_together(events)
    assert isinstance(bad, kgrec.KgrecError)
    assert [each.new_user for each in (first, again, second, other)] == [True, False, False, False]
    assert [bool(each.note) for each in (first, again, second)] == [False, True, False]
    assert (history("new"), edges("new")["i1"]["count"]) == (["i1", "i2"], 1)
    assert (second.recommendations.user, other.recommendations.user) == ("new", "u1")
    assert_list_follows_history("new", "u1")


def test_the_commands_that_load_a_run_do_not_import_pyg(recommender):
    for command in ("why u0 i39", "observe u0 i39"):
        arguments = [sys.executable, "-X", "importtime", "-m", "kgrec", *command.split()]
        imported = subprocess.run(arguments, capture_output=True, text=True, check=True).stderr
        assert " torch\n" in imported
        assert "torch_geometric" not in imported and "llvmlite" not in imported
