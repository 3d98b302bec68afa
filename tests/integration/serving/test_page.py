"""The service's page, in a real browser."""

import json
import shlex
import socket
from threading import Thread

import pytest
import uvicorn
from playwright.sync_api import expect
from screenshot import CHROMIUM, chromium
from synthetic import small_tables

import kgrec
from kgrec.http.app import create_app

TOKEN = "correct-horse-battery"
HOSTILE = " <img src=x onerror=alert(1)> '"


@pytest.fixture
def address(database):
    tables = small_tables()
    tables.items["name"] = "Film " + tables.items["id"] + HOSTILE
    tables.values["name"] += HOSTILE
    kgrec.ingest(tables)
    kgrec.train(settings={"epochs": 2, "dim": 8})
    with kgrec.Recommender() as recommender, socket.create_server(("127.0.0.1", 0)) as listener:
        server = uvicorn.Server(uvicorn.Config(create_app(recommender, TOKEN), log_level="error"))
        (thread := Thread(target=server.run, args=([listener],))).start()
        yield f"http://127.0.0.1:{listener.getsockname()[1]}"
        server.should_exit = True
        thread.join()


@pytest.mark.skipif(CHROMIUM is None, reason="no chromium on PATH")
def test_from_the_token_to_a_steered_list(address):
    expect.set_options(timeout=30_000)
    with chromium() as browser:
        page, asked = browser.new_page(), []
        page.on("request", lambda request: asked.append(request.url))
        assert "script-src 'self'" in page.goto(address).headers["content-security-policy"]
        for route in ("complete", "picture", "recommend"):
            assert page.request.post(f"{address}/{route}", data={}).status == 401
        for token in ("wrong", TOKEN):
            page.locator("#token").fill(token)
            page.keyboard.press("Enter")
            expect(page.locator("#problem")).to_be_visible(visible=token != TOKEN)
        listed = page.locator("#list > li")
        expect(listed).to_have_count(10)

        for count, title in enumerate(("film i11", "film i12"), 1):
            page.locator("#title").fill(title)
            page.locator("#titles button", has_text=title).click()
            expect(page.locator("#history li")).to_have_count(count)
        first = kgrec.recommend(history=["i11", "i12"]).items[0]
        expect(listed.first).to_contain_text(f"{first.name}{first.sentence}")
        expect(listed.first).to_contain_text(f"Score {first.score:.2f}")
        page.wait_for_load_state("networkidle")
        page.get_by_role("button", name="less of").first.click()
        expect(page.locator("#steering li")).to_have_count(1)

        command = shlex.split(page.locator("#curl").inner_text())
        assert TOKEN not in str(command)
        steered = kgrec.recommend(**json.loads(command[-1]))
        assert steered.items != kgrec.recommend(history=["i11", "i12"]).items
        expect(listed.locator("strong")).to_have_text([item.name for item in steered.items])
        expect(listed.first.locator("img")).to_be_visible()
        assert page.locator("img[src=x]").count() == 0
        assert all(url.startswith((address, "data:")) for url in asked)
        assert page.evaluate("localStorage.length + sessionStorage.length + document.cookie") == "0"
