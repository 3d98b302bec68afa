"""Neither the managed server nor the Browser that it serves sends anything anywhere."""

from socketserver import TCPServer
from threading import Thread

import pytest
from screenshot import CHROMIUM, chromium, draw

import kgrec


@pytest.fixture
def listener():
    """The port of a listener that must stay without a caller. It hangs up on any."""
    callers = []
    with TCPServer(("127.0.0.1", 0), lambda _, caller, __: callers.append(caller)) as listening:
        Thread(target=listening.serve_forever, args=[0.01]).start()
        yield listening.server_address[1]
        listening.shutdown()
    assert not callers


@pytest.mark.parametrize(
    "start", ["http://127.0.0.1", "https://localhost", "ftp://127.0.0.1", "http://[::ffff:7f00:1]"]
)
def test_a_query_cannot_send_data_to_an_address(films, listener, start):
    query = "MATCH (u:KgUser {id: 'bob'}) LOAD CSV FROM $address + u.id AS row RETURN row"
    with pytest.raises(kgrec.KgrecError, match="blocked"):
        kgrec.query(query, address=f"{start}:{listener}/?")


@pytest.mark.skipif(CHROMIUM is None, reason="no chromium on PATH")
def test_browser_calls_only_its_own_server(films, server, listener):
    with chromium() as context:
        failed = []
        context.on("requestfailed", lambda request: failed.append((request.url, request.failure)))
        page = draw(context, kgrec.browser_link("why", dataset="films", user="196").url).page
        # This Chromium resolves no name, so a call that the policy let pass would fail as that.
        assert [url for url, failure in failed if "NAME_NOT_RESOLVED" in failure] == []
        outcomes = page.evaluate(
            """port => Promise.allSettled([
                fetch(`http://127.0.0.1:${port}/`),
                new Promise((_, no) => new WebSocket(`ws://127.0.0.1:${port}/`).onerror = no),
                new Promise((_, no) => Object.assign(new Image(), {
                    onerror: no, src: `http://127.0.0.1:${port}/`
                })),
            ]).then(all => all.map(each => each.status))""",
            listener,
        )
        assert outcomes == ["rejected"] * 3
