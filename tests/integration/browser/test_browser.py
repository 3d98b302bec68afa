"""`kgrec db browser`, and its link in the real Neo4j Browser."""

import json
import webbrowser
from urllib.parse import parse_qs, urlsplit

import pytest
from screenshot import CHROMIUM, chromium, draw

from kgrec.api.browser import browser_link
from kgrec.graph.connection.statements import statement

BROWSER = ("db", "browser", "--dataset", "films")


def test_the_command_opens_the_link_and_says_how_to_log_in(films, server, cli, monkeypatch):
    opened = []
    monkeypatch.setattr(webbrowser, "open", lambda url: opened.append(url) or True)
    exit_code, stdout, _ = cli(*BROWSER, "196", "gladiator")
    assert exit_code == 0
    assert "Username  neo4j" in stdout
    assert opened[0].startswith(f"{server.http_url}/browser/?")
    assert server.password not in opened[0] + stdout
    (cypher,) = parse_qs(urlsplit(opened[0]).query)["arg"]
    assert {row["item"] for row in films.run_text(cypher, {})} == {"Gladiator (2000)"}


def test_without_a_user_it_is_the_overview(films, cli):
    cypher = json.loads(cli(*BROWSER, "--json").stdout)["cypher"]
    assert cypher.splitlines()[0] == statement("browser/overview").splitlines()[0]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["nobody"], "no user 'nobody'"),
        (["bob", "6"], "kgrec why USER ITEM"),
        (["--query", "related", "--param", "item=1"], "needs a value for other"),
        (["--query", "RETURN 1"], "one of: attention"),
    ],
)
def test_mistakes_are_named_before_anything_opens(films, cli, arguments, message):
    exit_code, stdout, stderr = cli(*BROWSER, "--no-open", *arguments)
    assert (exit_code, stdout) == (1, "")
    assert message in stderr


def test_an_outside_server_gets_the_usual_page_or_the_given_one(films, server, monkeypatch):
    monkeypatch.setenv("NEO4J_URI", server.bolt_uri)
    monkeypatch.setenv("NEO4J_PASSWORD", server.password)
    assert browser_link("overview", dataset="films").page == "http://127.0.0.1:7474/browser/"
    link = browser_link("overview", dataset="films", page=server.http_url)
    assert link.url.startswith(f"{server.http_url}?dbms=")
    assert not link.managed


@pytest.mark.skipif(CHROMIUM is None, reason="no chromium on PATH")
def test_browser_draws_names_and_weights_and_keeps_odd_text_as_text(films, odd):
    def captions(frame, kind):
        drawn = frame.locator(f"svg g.{kind}").all_text_contents()
        return sorted("".join(text.split()) for text in drawn)

    user, title = odd
    with chromium() as browser:
        frame = draw(browser, browser_link("why", dataset="films", user="196", item="3").url)
        names = ["196", "Alien(1979)", "Drama", "Gladiator(2000)", "Psycho(1960)", "RidleyScott"]
        assert captions(frame, "node") == [*names, "TheDuellists(1977)"]
        edges = captions(frame, "relationship")
        # Browser shortens a caption where the layout leaves its edge short.
        assert {"#1genre+0.25", "#1latent-0.5"} <= set(edges)
        assert any(caption.startswith(("base", "rest")) for caption in edges)
        assert len(edges) == 13  # those of the result, with none added by Browser

    with chromium() as browser:
        frame = draw(browser, browser_link("why", dataset="films", user=user).url)
        frame.get_by_test_id("cypherFrameSidebarTable").click()
        frame.get_by_text(title).first.wait_for()
        assert frame.page.locator("img[src=x]").count() == 0
