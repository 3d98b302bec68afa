"""Filters, similar items, popular items, new items and ratings, through the command line."""

from concurrent.futures import ThreadPoolExecutor

import pandas as pd
import pytest
from synthetic import small_tables

import kgrec

TABLES = small_tables()
EVERY_ITEM = set(TABLES.items["id"])
SEEN = set(TABLES.interactions.query("user == 'u0'")["item"])


def having(*values):
    return set(TABLES.values[TABLES.values["id"].isin(values)]["item"])


def ids(result):
    return [item["id"] for item in result["items"]]


@pytest.fixture(scope="class")
def published(publish_small):
    publish_small()


@pytest.mark.usefixtures("published")
class TestLists:
    @pytest.mark.parametrize(
        ("options", "eligible"),
        [
            (("--allow", "i30,i31", "--allow", "i32"), {"i30", "i31", "i32"}),
            (("--allow", ""), set()),
            (("--deny", "i30, i31"), EVERY_ITEM - {"i30", "i31"}),
            (("--where", "Genre = GENRE-1"), having("genre-1")),
            (("--where", "genre=genre-1|genre-2"), having("genre-1", "genre-2")),
            (
                ("--where", "genre=genre-1", "--where", "genre=genre-3"),
                having("genre-1") & having("genre-3"),
            ),
        ],
    )
    def test_a_filtered_list_is_the_whole_one_filtered(self, run_json, options, eligible):
        whole = ids(run_json("recommend", "u0", "-k", 100))
        assert set(whole) == EVERY_ITEM - SEEN
        wanted = [item for item in whole if item in eligible]
        for k in (4, 100):
            listed = run_json("recommend", "u0", "-k", k, *options)
            assert ids(listed) == wanted[:k]
            assert [i["rank"] for i in listed["items"]] == list(range(1, len(wanted[:k]) + 1))

    def test_seen_items_come_with_the_score_that_why_gives(self):
        with kgrec.Recommender() as recommender:
            listed = recommender.recommend("u0", k=100, seen=True).items
            assert {item.id for item in listed} == EVERY_ITEM
            assert {item.id for item in listed if item.seen} == SEEN
            for item in listed:
                total = item.base + item.rest + sum(r.contribution for r in item.reasons)
                scores = [total, recommender.why("u0", item.id).score]
                assert scores == pytest.approx([item.score] * 2, abs=1e-4)

    def test_everyones_lists_take_the_filters(self):
        options = {"k": 3, "where": {"genre": "genre-1"}, "deny": ["i2"], "seen": True}
        rows = kgrec.recommend_all(**options)
        assert len(rows) == 3 * 24
        mine = kgrec.recommend("u0", **options).to_frame()
        assert rows.query("user == 'u0'")["item"].tolist() == mine["id"].tolist()

    def test_an_empty_history_gets_the_popular_items(self, cli, run_json):
        listed = run_json("recommend", "--history", "", "--where", "genre=genre-1", "-k", 3)
        assert (listed["popular"], len(listed["items"])) == (True, 3)
        assert {item["basis"] for item in listed["items"]} == {"popularity"}
        assert set(ids(listed)) <= having("genre-1")
        kgrec.train("popular", publish=False, run="by-count")
        counted = kgrec.recommend(history=["i39"], k=38, run="by-count").items
        popular = kgrec.recommend(history=[], k=38).items
        assert [item.score for item in popular] == [item.score for item in counted]
        assert "Popular items" in cli("recommend", "--history", "").stdout
        assert not run_json("recommend", "--history", "i1")["popular"]

    def test_a_history_takes_ratings(self, run_json):
        listed = run_json("recommend", "--history", "i1,i2,i1", "--ratings", "5,3.5,4")
        rated = {(r["item"], r["rating"]) for item in listed["items"] for r in item["reasons"]}
        assert rated == {("i1", 4), ("i2", 3.5)}

    def test_similar_items_name_just_the_values_that_they_share(self, cli, run_json):
        values = TABLES.values.groupby("item")["id"].agg(set)
        item = max(values.index, key=lambda item: len(values[item]))
        listed = run_json("similar", item, "-k", 100)
        assert set(ids(listed)) == EVERY_ITEM - {item}
        for other in listed["items"]:
            shared = {value["value"] for value in other["shared"]}
            assert shared == values[item] & values.get(other["id"], set())
        first = listed["items"][0]
        assert first["shared"][0]["value_name"] in cli("similar", item).stdout
        assert ids(run_json("similar", item, "--deny", first["id"])) == ids(listed)[1:11]

    def test_threads_get_their_own_answers(self):
        asked = [
            {"history": [f"i{n}", f"i{n + 5}"][: n % 3], "k": 3 + n % 2, "deny": [f"i{n + 1}"]}
            for n in range(30)
        ]
        with kgrec.Recommender() as recommender, ThreadPoolExecutor(8) as pool:
            alone = [recommender.recommend(**options) for options in asked]
            together = pool.map(lambda options: recommender.recommend(**options), asked)
            for ours, theirs in zip(together, alone, strict=True):
                pd.testing.assert_frame_equal(ours.to_frame(), theirs.to_frame(), atol=1e-4)

    @pytest.mark.parametrize(
        ("command", "message"),
        [
            (("recommend", "u0", "--where", "genre"), "is no filter"),
            (("recommend", "u0", "--where", "mood=sad"), "Choose from: actor, director, genre"),
            (("recommend", "u0", "--where", "genre=genre-11"), "Try: genre-1"),
            (("recommend", "u0", "--deny", "zzz"), "no item 'zzz'"),
            (("recommend", "u0", "--ratings", "5"), "goes with --history"),
            (("recommend", "--history", "i1,i2", "--ratings", "5"), "2 items and 1 ratings"),
            (("recommend", "--history", "i1", "--ratings", "good"), "'good' is no rating"),
            (("recommend", "--history", "i1," * 10_001), "the limit is 10,000"),
            (("similar", "i1", "-k", 10**12), "k must be from 1"),
            (("predict", "u0", "i1"), "--model hybrid"),
            (("predict", "u0", "i1", "--run", "rcf-1"), "predicts no ratings"),
        ],
    )
    def test_a_mistake_gets_one_message(self, cli, command, message):
        outcome = cli(*command)
        assert (outcome.exit_code, outcome.stdout) == (1, "")
        assert message in outcome.stderr


def test_an_item_added_after_training_is_served_from_its_values(publish_small, run_json):
    publish_small()
    liked = TABLES.values[TABLES.values["item"].isin(SEEN)]
    before = kgrec.recommend("u0").items
    kgrec.forget(items=[before[0].id])
    added = kgrec.Tables(
        "small",
        pd.DataFrame({"user": ["fan"], "item": ["novel"], "time": 2e9}),
        pd.DataFrame({"id": ["novel", "bare"], "name": ["The Novel", "Bare"]}),
        liked.assign(item="novel"),
        ordered=True,
    )
    kgrec.ingest(added, append=True)

    with kgrec.Recommender() as recommender:
        novel, bare = recommender.why("u0", "the novel"), recommender.why("u0", "bare")
        assert novel.score > bare.score
        assert {reason.value for reason in novel.reasons} >= set(liked["id"])
        total = novel.base + sum(reason.contribution for reason in novel.reasons)
        assert total == pytest.approx(novel.score, abs=1e-4)
        whole = [item.id for item in recommender.recommend("u0", k=100).items]
        assert set(whole) == (EVERY_ITEM | {"novel", "bare"}) - SEEN - {before[0].id}
        assert [item.id for item in recommender.recommend("u0").items] == whole[:10]
        assert recommender.recommend("fan").items[0].reasons[0].item == "novel"
        assert recommender.similar("novel").items[0].shared
        assert recommender.observe("u1", "novel").recommendations
    kgrec.publish("rcf-1")
    assert ids(run_json("recommend", "u0")) == whole[:10]


def test_a_rating_model_predicts_and_its_attention_is_called_attention(database, cli, run_json):
    kgrec.ingest(small_tables(users=60))
    kgrec.train("hybrid-paper", settings={"epochs": 1, "dim": 8, "glove": "none", "word_dim": 8})
    rating = run_json("predict", "u0", "i39")["rating"]
    assert 1 <= rating <= 5
    kgrec.observe("u0", "i39", 1)
    assert kgrec.predict("u0", "i39") == pytest.approx(rating)

    stored = run_json("recommend", "u0")["items"][0]
    live = run_json("why", "u0", stored["id"])
    assert (live["basis"], stored["basis"], live["base"]) == ("attention",) * 2 + (live["score"],)
    weights = [reason["attention"] for reason in live["reasons"]]
    assert (sum(weights), weights) == (pytest.approx(1, abs=1e-4), sorted(weights, reverse=True))
    printed = cli("why", "u0", stored["id"]).stdout
    assert "Attention" in printed
    assert "Contribution" not in printed
    assert "Because" not in printed

    rows = kgrec.query("why", user="u0", item=stored["id"])
    assert [row["attention"] for row in rows] == pytest.approx(weights[:5], abs=1e-5)
    assert {row["contribution"] for row in rows} == {None}
    assert "#1 attention " in str(rows[-1]["paths"])
    drawn = kgrec.query("attention", user="u0")
    assert [row["attention"] for row in drawn] == pytest.approx(weights[:5], abs=1e-5)


def test_a_new_item_is_served_from_its_text(database):
    tables = small_tables(users=60)
    plots = ["a robot flies a rocket to the moon", "a bride and a groom dance in the rain"]
    tables.items["text"] = [f"{plots[n % 2]} number{n}" for n in range(len(tables.items))]
    kgrec.ingest(tables)
    kgrec.train("hybrid", settings={"epochs": 1, "sweeps": 8})
    added = pd.DataFrame({"id": ["robot", "twin", "bride"], "text": [plots[0], *plots]})
    kgrec.ingest(kgrec.Tables("small", pd.DataFrame(), added, ordered=True), append=True)
    with kgrec.Recommender() as recommender:
        for verb in (recommender.predict, lambda *pair: recommender.why(*pair).score):
            robot, twin, bride = (verb("u0", item) for item in added["id"])
            assert robot == pytest.approx(twin, abs=1e-5)
            assert robot != pytest.approx(bride, abs=1e-5)
