"""`kgrec serve`: its routes and guards in this process, and the whole of it as a process."""

import os
import re
import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from threading import Event

import psutil
import pytest
from fastapi.testclient import TestClient

import kgrec
from kgrec.http.app import MAX_BODY_BYTES, create_app
from kgrec.serving import state

TOKEN = "correct-horse-battery"
BEARER = {"Authorization": f"Bearer {TOKEN}"}
HOME = "http://127.0.0.1:8765"
OBSERVATION = {"user": "intruder", "item": "i1"}


@pytest.fixture(scope="class")
def recommender(publish_small):
    publish_small()
    with kgrec.Recommender() as opened:
        yield opened
    assert kgrec.query("MATCH (u:KgUser {id: 'intruder'}) RETURN u") == []


@pytest.fixture(scope="class")
def client(recommender):
    with TestClient(create_app(recommender), base_url=HOME) as opened:
        yield opened


class TestTheRoutes:
    def test_answers_equal_the_commands(self, client, run_json):
        listed = run_json(
            "recommend", "--history", "i1,i2", "--ratings", "5,2", "--where", "genre=genre-1"
        )
        body = {"history": ["i1", "i2"], "ratings": [5, 2], "where": {"genre": "genre-1"}}
        assert client.post("/recommend", json=body).json() == listed
        for history in ("history=i1,i2", "history=i1&history=i2"):
            address = f"/recommend?{history}&ratings=5,2&where=genre=genre-1"
            assert client.get(address).json() == listed
        assert client.get("/recommend?user=u0&k=3").json() == run_json("recommend", "u0", "-k", 3)
        assert client.get("/recommend?history=").json()["popular"]
        assert client.get("/why?user=u0&item=i39").json() == run_json("why", "u0", "i39")
        assert client.get("/similar?item=i5").json() == run_json("similar", "i5")
        observed = client.post("/observe", json={"user": 7, "item": "i1", "rating": 4}).json()
        assert observed["recommendations"] == run_json("recommend", "7")
        assert client.get("/health").json() == {"status": "ok", "dataset": "small", "run": "rcf-1"}

    def test_openapi_describes_what_is_answered(self, client):
        described = client.get("/openapi.json").json()
        routes = {"/recommend", "/why", "/similar", "/predict", "/observe", "/health"}
        assert described["paths"].keys() == routes | {"/complete", "/picture"} | {
            "/audience",
            "/events",
            "/items",
            "/metrics",
        }
        observed = client.post("/observe", json={"user": "u1", "item": "i1"}).json()
        listed = observed["recommendations"]
        for name, answer in [
            ("ObserveAnswer", observed),
            ("RecommendAnswer", listed),
            ("ExplanationAnswer", listed["items"][0]),
            ("Reason", listed["items"][0]["reasons"][0]),
        ]:
            assert described["components"]["schemas"][name]["properties"].keys() == answer.keys()

    @pytest.mark.parametrize(
        ("path", "body", "status", "words"),
        [
            ("/recommend", '{"user": "nobody"}', 404, "no user 'nobody'"),
            ("/recommend", "{}", 400, "a user or a history"),
            ("/recommend", '{"user": "u0", "k": 1001}', 422, "body.k"),
            ("/recommend", '{"user": "u0", "top": 3}', 422, "body.top"),
            ("/recommend", '{"user": "\\ud800"}', 422, "body.user"),
            ("/recommend", '{"history": ["i1"], "ratings": [1e300]}', 400, "is no rating"),
            ("/recommend", '{"user": ', 422, "JSON"),
            ("/predict", '{"user": "u0", "item": "i1"}', 400, "--model hybrid"),
            ("/observe", '{"user": "intruder", "item": "i1", "rating": NaN}', 422, "finite"),
            ("/observe", '{"user": "intruder", "item": "zzz"}', 404, "no item 'zzz'"),
        ],
    )
    def test_a_mistake_gets_a_status_and_a_sentence(self, client, path, body, status, words):
        response = client.post(path, content=body, headers={"Content-Type": "application/json"})
        assert response.status_code == status
        assert words in response.json()["detail"]

    def test_a_large_body_is_refused_whether_announced_or_not(self, client):
        body, headers = b" " * (MAX_BODY_BYTES + 1), {"Content-Type": "application/json"}
        for content in (body, iter([body])):
            assert client.post("/recommend", content=content, headers=headers).status_code == 413

    @pytest.mark.parametrize(
        ("headers", "status"),
        [
            ({"Origin": "https://shop.example"}, 403),
            ({"Origin": "http://127.0.0.1:7474"}, 403),
            ({"Origin": "null"}, 403),
            ({"Sec-Fetch-Site": "cross-site"}, 403),
            ({"Content-Type": "text/plain"}, 415),
            ({"Host": "rebound.example:8765", "Origin": "http://rebound.example:8765"}, 400),
        ],
    )
    def test_a_web_page_cannot_write(self, client, headers, status):
        assert client.post("/observe", json=OBSERVATION, headers=headers).status_code == status

    def test_a_web_page_cannot_read_or_write_by_address(self, client):
        assert client.get("/observe", params=OBSERVATION).status_code == 405
        assert client.get("/why?user=u0&item=i1", headers={"Host": "x.example"}).status_code == 400
        assert client.get("/why?user=u0&item=i1", headers={"Origin": HOME}).status_code == 200

    def test_with_a_token_only_its_bearer_is_served(self, recommender):
        with TestClient(create_app(recommender, TOKEN), base_url="http://shop.example") as client:
            for wrong in ({}, {"Authorization": "Bearer "}, {"Authorization": f"Bearer {TOKEN}x"}):
                assert client.get("/recommend?user=u0", headers=wrong).status_code == 401
                assert client.post("/observe", json=OBSERVATION, headers=wrong).status_code == 401
            assert client.get("/recommend?user=u0", headers=BEARER).status_code == 200
            assert client.get("/health").json() == {"status": "ok"}

    def test_it_does_not_start_where_it_may_not_or_cannot_listen(self, cli, monkeypatch, tmp_path):
        monkeypatch.delenv("KGREC_TOKEN", raising=False)
        (tmp_path / "token").write_text("\n")
        for host in ("0.0.0.0", "::", ""):
            assert "Put a token in KGREC_TOKEN" in cli("serve", "--host", host).stderr
        assert "holds no token" in cli("serve", "--token-file", tmp_path / "token").stderr
        with socket.create_server(("127.0.0.1", 0)) as taken:
            assert "Cannot listen" in cli("serve", "--port", taken.getsockname()[1]).stderr


def test_a_kept_list_is_never_stale_whoever_changes_it(publish_small, monkeypatch):
    publish_small()
    reads, read = [], state.read_recommendations
    monkeypatch.setattr(state, "read_recommendations", lambda *a: reads.append(a) or read(*a))
    with kgrec.Recommender() as served, TestClient(create_app(served), base_url=HOME) as client:

        def top():
            by_address = client.get("/recommend?user=u0").json()
            assert client.post("/recommend", json={"user": "u0"}).json() == by_address
            return by_address

        before = top()
        assert (top(), len(reads)) == (before, 1)
        assert len(client.get("/recommend?user=u0&k=2").json()["items"]) == 2
        taken = before["items"][0]["id"]
        assert client.get(f"/recommend?user=u0&deny={taken}").json()["items"][0]["id"] != taken

        for change in (
            lambda: kgrec.observe("u0", taken),
            lambda: kgrec.observe_many([{"user": "u0", "item": before["items"][1]["id"]}]),
            lambda: kgrec.forget(interactions=[("u0", taken)]),
            lambda: kgrec.train("popular", publish=False, run="p") and kgrec.publish("p"),
        ):
            former = top()
            change()
            assert top() != former
            assert [i["id"] for i in top()["items"]] == [i.id for i in kgrec.recommend("u0").items]
        kgrec.forget(users=["u0"])
        assert client.get("/recommend?user=u0").status_code == 404


def test_the_process_takes_up_a_new_run_and_replaces_a_dead_worker(publish_small):
    import requests

    publish_small()
    kgrec.train("ease", publish=False)
    command = [sys.executable, "-m", "kgrec", "serve", "--port=0", "--workers=2"]
    environment = os.environ | {"KGREC_TOKEN": TOKEN}
    done, session = Event(), requests.Session()
    session.trust_env = False
    with subprocess.Popen(command, env=environment, stderr=subprocess.PIPE, text=True) as process:
        try:
            home = re.search(r"http://\S+", process.stderr.readline())[0]

            def ask(path):
                response = session.get(home + path, headers=BEARER, timeout=60)
                assert response.status_code == 200
                return response.json()

            def health_status():
                session.close()
                return session.get(f"{home}/health", timeout=60).status_code

            def keep_asking(path):
                while not done.wait(0.02):
                    ask(path)

            paths = ["/recommend?history=i1,i2", "/recommend?user=u0"]
            with ThreadPoolExecutor(2) as pool:
                asking = [pool.submit(keep_asking, path) for path in paths]
                try:
                    kgrec.publish("ease-1")
                    deadline = time.monotonic() + 60
                    while ask("/health")["run"] != "ease-1" and time.monotonic() < deadline:
                        time.sleep(0.1)
                finally:
                    done.set()
                for thread in asking:
                    thread.result()
            expected = kgrec.recommend(history=["i1", "i2"], run="ease-1").items
            for _ in range(4):
                session.close()  # a new connection may reach the other worker
                assert [item["id"] for item in ask(paths[0])["items"]] == [i.id for i in expected]
            family = [psutil.Process(process.pid), *psutil.Process(process.pid).children()]
            assert not any(TOKEN in str(member.cmdline()) for member in family)

            (worker,) = [member for member in family if "spawn_main" in str(member.cmdline())]
            worker.kill()
            psutil.wait_procs([worker], 10)
            for status in (503, 200):
                deadline = time.monotonic() + 60
                while health_status() != status:
                    assert time.monotonic() < deadline
                    time.sleep(0.05)
            assert "Starting another" in process.stderr.readline()
            assert len(family[0].children()) == len(family) - 1
        finally:
            process.terminate()
        assert process.stderr.read() == ""  # which ends only once every worker has
