"""Ingest, train, recommend and why, through the command line and a real Neo4j."""

import shutil
import subprocess
import sys

import pandas as pd
import pytest
from synthetic import small_tables

import kgrec
from kgrec.data.layout import RELATED
from kgrec.graph.connection.database import connect

QUICK = ("--set", "epochs=2", "--set", "dim=8")
SETTINGS = {"epochs": 2, "dim": 8}
HOSTILE = "<script>alert(1)</script> \"'` \x1b[31m"


@pytest.fixture
def small(database):
    kgrec.ingest(small_tables())
    return database


@pytest.fixture(scope="class")
def published(empty_database):
    empty_database()
    tables = small_tables()
    tables.items["name"] = tables.items["id"] + HOSTILE
    kgrec.ingest(tables)
    return kgrec.train(settings=SETTINGS)


@pytest.mark.usefixtures("published")
class TestAPublishedRun:
    def test_stored_numbers_equal_what_why_computes(self, run_json):
        stored = run_json("recommend", "u0")
        assert [item["rank"] for item in stored["items"]] == list(range(1, 11))
        for item in stored["items"][:3]:
            live = run_json("why", "u0", item["id"])
            total = live["base"] + sum(reason["contribution"] for reason in live["reasons"])
            assert total == pytest.approx(item["score"], abs=1e-4)
            assert (live["rank"], live["sentences"]) == (item["rank"], item["sentences"])
            for ours, theirs in zip(item["reasons"], live["reasons"][:5], strict=True):
                assert ours == pytest.approx(theirs, abs=1e-4)

    def test_every_stored_path_exists_and_nothing_seen_is_recommended(self):
        (found,) = kgrec.query("""
            MATCH (u:KgUser)-[r:RECOMMENDED]->(i) UNWIND range(0, size(r.reason_items) - 1) AS n
            OPTIONAL MATCH (u)-[:INTERACTED]->(j {id: r.reason_items[n]})
            RETURN count(*) AS paths,
              count(CASE WHEN EXISTS { (u)-[:INTERACTED]->(i) } THEN 1 END) AS seen,
              count(CASE WHEN j IS NOT NULL AND CASE
                WHEN r.reason_given[n] THEN EXISTS { (j)-[:RELATED {type: r.reason_types[n]}]-(i) }
                WHEN r.reason_types[n] = 'latent' THEN NOT EXISTS { (j)-->(:KgValue)<--(i) }
                ELSE EXISTS {
                  (j)-->(:KgValue {type: r.reason_types[n], id: r.reason_values[n]})<--(i) }
              END THEN 1 END) AS real""")
        assert found["paths"] == found["real"] > 500
        assert found["seen"] == 0

    def test_the_why_query_and_the_attention_are_in_the_graph(self, run_json):
        rows = run_json("query", "why", "--param", "user=u0")
        assert rows[0]["item"] == run_json("recommend", "u0")["items"][0]["name"]
        sums = kgrec.query("MATCH (u:KgUser)-[a:ATTENDS]->() RETURN u.id, sum(a.weight) AS total")
        assert [row["total"] for row in sums] == pytest.approx([1] * 24, abs=1e-5)

    def test_all_a_long_list_and_the_stored_list_agree(self, cli, run_json, tmp_path):
        assert cli("recommend", "--all", "-k", 12, "--out", tmp_path / "all.csv").exit_code == 0
        rows = pd.read_csv(tmp_path / "all.csv")
        assert (list(rows), len(rows)) == (["user", "item", "rank", "score"], 24 * 12)
        listed = rows[rows["user"] == "u3"]["item"].tolist()
        for k in (12, 4):
            assert [i["id"] for i in run_json("recommend", "u3", "-k", k)["items"]] == listed[:k]

    def test_a_history_is_served_by_id_or_title(self, run_json):
        by_id = run_json("recommend", "--history", "i1, i2", "-k", 38)
        assert {item["id"] for item in by_id["items"]}.isdisjoint({"i1", "i2"})
        by_title = kgrec.recommend(history=["i1", "i2" + HOSTILE], k=38)
        assert [item.score for item in by_title.items] == [i["score"] for i in by_id["items"]]

    def test_without_and_instead_of(self, run_json):
        first, second = run_json("recommend", "u0")["items"][:2]
        removed = first["reasons"][0]["item"]
        rescored = run_json("why", "u0", first["id"], "--without", removed)
        assert removed not in {reason["item"] for reason in rescored["reasons"]}
        assert rescored["score"] != pytest.approx(first["score"])
        gap = run_json("why", "u0", first["id"], "--instead-of", second["id"])
        total = gap["base_gap"] + sum(row["difference"] for row in gap["differences"])
        assert total == pytest.approx(first["score"] - second["score"], abs=1e-4)

    @pytest.mark.parametrize(
        "command",
        [("recommend", "u0"), ("why", "u0", "i39"), ("why", "u0", "i39", "--instead-of", "i38")],
    )
    def test_titles_stay_text_in_a_terminal(self, cli, command):
        printed = cli(*command).stdout
        assert HOSTILE.replace("\x1b", "\\x1b") in printed
        assert "\x1b" not in printed

    @pytest.mark.parametrize(
        ("command", "message"),
        [
            (("recommend", "nobody"), "no user 'nobody'"),
            (("recommend",), "Give one of"),
            (("recommend", "u0", "-k", "0"), "k must be from 1"),
            (("recommend", "--history", "i1,zzz"), "no item 'zzz'"),
            (("recommend", "u0", "--run", "other"), "Choose from: rcf-1"),
            (("recommend", "--all", "--out", "no/such/folder.csv"), "no folder"),
            (("why", "nobody", "i1"), "no user 'nobody'"),
            (("why", "u0", "i1", "--without", "i39"), "not in the history"),
            (("train", "--run", "rcf-1"), "already has a run rcf-1"),
            (("train", "--run", "../up"), "cannot name a run"),
            (("train", "--snapshot", "absent"), "no snapshot at absent"),
            (("publish", "no/such/run"), "no run in"),
            (("report", "--user", "nobody"), "no user 'nobody'"),
        ],
    )
    def test_a_mistake_gets_one_message_and_changes_nothing(self, cli, command, message):
        outcome = cli(*command)
        assert (outcome.exit_code, outcome.stdout) == (1, "")
        assert message in outcome.stderr
        assert [(run.name, run.published) for run in kgrec.runs()] == [("rcf-1", True)]

    def test_stored_recommendations_and_help_need_no_torch(self):
        script = (
            "import sys, atexit; atexit.register(lambda: print('torch' in sys.modules));"
            "from kgrec.cli.main import main; main()"
        )
        for arguments in (["--help"], ["recommend", "u0"]):
            done = subprocess.run(
                [sys.executable, "-c", script, *arguments],
                capture_output=True,
                text=True,
                check=True,
            )
            assert done.stdout.endswith("False\n")

    def test_faithfulness_compare_and_tune(self, cli, run_json):
        falls = run_json("faithfulness", "-k", 2)["falls"]
        assert len({(fall["removed"], fall["items"]) for fall in falls}) == 8
        table = run_json("compare", "ease", "popular", "rcf:epochs=1,dim=8", "--negatives", 9)
        assert [row["model"] for row in table["models"]] == [
            "ease",
            "popular",
            "rcf:epochs=1,dim=8",
        ]
        assert table["protocol"] == {"split": "last", "negatives": 9, "seed": 0}
        assert "\n| popular | 0." in cli("compare", "ease", "popular", "--markdown").stdout
        tuned = run_json("tune", "--budget", 1, *QUICK)
        assert tuned["settings"]["dim"] == "8"
        assert tuned["validation"]["ndcg@10"] == max(
            t["validation"]["ndcg@10"] for t in tuned["trials"]
        )

    @pytest.mark.parametrize("width", [1200, 380])
    def test_the_report_in_a_browser(self, cli, tmp_path, width):
        from playwright.sync_api import sync_playwright

        if not (chromium := shutil.which("chromium")):
            pytest.skip("chromium is not on the PATH")
        assert cli("report", "--out", tmp_path / "r.html", "--user", "u0").exit_code == 0
        with sync_playwright() as playwright:
            flags = ["--disable-background-networking", "--disable-component-update"]
            browser = playwright.chromium.launch(executable_path=chromium, args=flags)
            page, requests = browser.new_page(viewport={"width": width, "height": 800}), []
            page.on("request", lambda request: requests.append(request.url))
            page.goto((tmp_path / "r.html").as_uri())
            assert requests == [page.url]
            assert page.locator("script").count() == 0
            assert page.locator(".explanation svg").count() == 5
            assert page.locator("h2").all_inner_texts()[:2] == ["Is it good?", "What users get"]
            assert page.evaluate("document.documentElement.scrollWidth") <= width
            text = page.inner_text("body")
        for words in ("<script>alert(1)</script>", "ease-recent", "Faithfulness", "Training loss"):
            assert words in text


def test_train_reports_the_contract_and_keeps_the_better_run(small, cli, run_json):
    results = [run_json("train", "--model", name) for name in ("ease", "popular", "ease")]
    assert {"run", "model", "validation", "test", "epochs"} <= results[0].keys()
    assert results[0]["seconds"].keys() == {"export", "fit", "evaluate", "final_fit", "publish"}
    best = -1
    for result in results:
        assert result["published"] == (result["validation"]["ndcg@10"] >= best)
        best = max(best, result["validation"]["ndcg@10"])
    worse = next(result["run"] for result in results if not result["published"])
    assert cli("publish", worse).exit_code == 0
    assert [run.name for run in kgrec.runs() if run.published] == [worse]


@pytest.mark.parametrize("model", ["rcf", "rcf-paper"])
def test_scores_do_not_depend_on_the_edge_budget(database, model):
    results = []
    for name, budget in (("all", 1_000_000), ("none", 0)):
        kgrec.ingest(small_tables(), dataset=name, max_edges=budget)
        kgrec.train(model, dataset=name, settings=SETTINGS)
        results.append(kgrec.recommend("u0", dataset=name))
    assert kgrec.export("all")[RELATED].derived.any()
    assert not kgrec.export("none")[RELATED].derived.any()
    assert results[0] == results[1]
    assert results[0].items[0].personal_base == (model == "rcf-paper")


def test_an_edge_added_by_hand_reaches_the_model(small):
    seen = small_tables().interactions.query("user == 'u0'")["item"].iloc[-1]
    with connect() as db:
        db.run_text(
            "MATCH (a:KgItem {id: $seen}), (b:KgItem {id: 'i39'}) "
            "CREATE (a)-[:RELATED {type: 'remake'}]->(b)",
            {"seen": seen},
        )
    kgrec.train(settings=SETTINGS)
    (reason,) = [r for r in kgrec.why("u0", "i39").reasons if r.type == "remake"]
    assert (reason.item, reason.given) == (seen, True)
    assert reason.lift > reason.affinity


def test_the_job_splits_across_machines(small, cli, run_json, tmp_path, monkeypatch):
    assert cli("export", "--out", tmp_path / "snapshot").exit_code == 0
    assert kgrec.load_snapshot(tmp_path / "snapshot").validate()
    with monkeypatch.context() as elsewhere:
        elsewhere.setenv("KGREC_HOME", str(tmp_path / "other"))
        trained = run_json("train", "--snapshot", tmp_path / "snapshot", *QUICK)
    assert [path.name for path in (tmp_path / "other").iterdir()] == ["runs"]
    assert cli("publish", trained["folder"]).exit_code == 0
    top = kgrec.recommend("u0").items[0]
    assert kgrec.why("u0", top.id).score == pytest.approx(top.score, abs=1e-4)
    assert kgrec.train(settings=SETTINGS, publish=False).info.metrics["test"] == trained["test"]

    kgrec.ingest(small_tables(seed=1), replace=True)
    assert "trained on other data" in cli("publish", trained["folder"]).stderr


def test_appending_and_forgetting_change_what_is_served(small):
    kgrec.train(settings=SETTINGS)
    first, second = (item.id for item in kgrec.recommend("u0").items[:2])
    rows = pd.DataFrame({"user": ["u0", "new", "new"], "item": [first, "i1", "novel"], "time": 2e9})
    kgrec.ingest(kgrec.Tables("small", rows, ordered=True), append=True)
    kgrec.forget(items=[second])
    for user in ("u0", "new"):
        stored, live = kgrec.recommend(user), kgrec.recommend(user, run="rcf-1")
        assert [item.id for item in stored.items] == [item.id for item in live.items]
    assert {first, second}.isdisjoint(item.id for item in kgrec.recommend("u0", k=40).items)


def test_the_demo(database, cli):
    outcome = cli("demo")
    assert outcome.exit_code == 0
    for words in ("simulated", "which you liked", "Directed by", "kgrec db browser"):
        assert words in outcome.stdout
