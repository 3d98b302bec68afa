"""Links that open Neo4j Browser with a shipped query filled in."""

import json
import re
from dataclasses import dataclass
from typing import Any
from urllib.parse import urlencode, urlsplit

from kgrec.api.queries import (
    completed_parameters,
    found_nothing,
    resolved_parameters,
    shipped_name,
    shipped_queries,
)
from kgrec.errors import KgrecError
from kgrec.graph.connection.database import connect
from kgrec.graph.connection.failures import Server
from kgrec.graph.connection.statements import statement
from kgrec.graph.datasets import find_dataset
from kgrec.graph.publish.recommendations import require_published
from kgrec.server.managed import ensure_running


@dataclass(frozen=True)
class BrowserLink:
    url: str  # opens `page` with `cypher` in its editor, and holds no password
    page: str
    cypher: str
    managed: bool


def browser_link(name: str, /, *, page: str | None = None, **parameters: Any) -> BrowserLink:
    """A link to a shipped query, whose parameters are those of `query`.

    `page` is Browser's address, for an outside server that does not serve it on the usual port.
    """
    shipped = shipped_name(name)
    if shipped is None:
        raise KgrecError(f"Browser opens with one of: {', '.join(shipped_queries())}.")
    text = statement(f"browser/{shipped}")
    parameters = completed_parameters(shipped, text, parameters)
    with connect() as db:
        dataset = find_dataset(db, parameters["dataset"])
        parameters |= {"dataset": dataset.name, **resolved_parameters(db, dataset, parameters)}
        if found_nothing(db.run_text(text, parameters)):
            require_published(dataset)
            raise KgrecError(
                f"The query {shipped} finds nothing to draw in the published run. It holds each "
                "user's top items only: `kgrec why USER ITEM` explains any pair."
            )
        server = db.server
    page = page or _page(server)
    cypher = _filled_in(text, parameters)
    address = server.uri.replace("://", f"://{server.username}@")
    database = None if server.managed else server.database
    arguments = {"dbms": address, "db": database, "cmd": "edit", "arg": cypher}
    encoded = urlencode({key: value for key, value in arguments.items() if value}, safe="(),:")
    return BrowserLink(f"{page}?{encoded}", page, cypher, server.managed)


def _page(server: Server) -> str:
    if server.managed:
        return f"{ensure_running().http_url}/browser/"
    address = urlsplit(server.uri)
    host = re.sub(r":\d+$", "", address.netloc)
    encrypted = "+s" in address.scheme
    return f"https://{host}:7473/browser/" if encrypted else f"http://{host}:7474/browser/"


def _filled_in(text: str, parameters: dict[str, Any]) -> str:
    """The query with literals for its parameters, and of its comments only the first line.

    A link can fill in one statement only: after a `:param`, Browser would draw no picture.
    """
    title, *lines = text.splitlines()
    code = [line for line in lines if line and not line.lstrip().startswith("//")]
    return re.sub(r"\$(\w+)", lambda name: _literal(parameters[name[1]]), "\n".join([title, *code]))


def _literal(value: Any) -> str:
    """JSON's strings are Cypher's too. Browser would cut the query at an `&` or a `#`."""
    quoted = json.dumps(None if value is None else str(value))
    return re.sub("[&#;]", lambda mark: f"\\u{ord(mark[0]):04x}", quoted)
