"""`kgrec db`: the managed local Neo4j."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from kgrec.cli.confirmation import Yes, confirmation
from kgrec.cli.options import Dataset, Json
from kgrec.cli.output import print_json, print_text
from kgrec.cli.query import parse_parameter
from kgrec.terminal import notify

if TYPE_CHECKING:
    from kgrec.server.backups import Backup
    from kgrec.server.managed import Status


def register(app: typer.Typer) -> None:
    db = typer.Typer(help="The managed local Neo4j.", no_args_is_help=True)
    for command in (start, stop, status, browser, backup, restore):
        db.command()(command)
    app.add_typer(db, name="db")


def start(json: Json = False) -> None:
    """Start the server, downloading it on first use. Other commands do so when they need it."""
    from kgrec.server import managed

    managed.ensure_running()
    status(json)


def stop(json: Json = False) -> None:
    """Stop the server. Its data stays."""
    from kgrec.server import managed

    stopped = managed.stop()
    if json:
        print_json({"running": False, "stopped": stopped})
    else:
        print_text("Neo4j is stopped." if stopped else "Neo4j was not running.")


def status(json: Json = False) -> None:
    """Say whether the server runs, and how to connect to it."""
    from kgrec.server import managed

    state = managed.status()
    if json:
        print_json(_as_json(state))
    elif state.endpoint is None:
        print_text("Neo4j is not running. `kgrec db start` starts it.")
        print_text(f"  Data      {state.folder}")
    else:
        print_text(f"Neo4j {state.version} is running as process {state.pid}.")
        print_text(f"  Browser   {state.endpoint.http_url}/browser/")
        print_text(f"  Bolt      {state.endpoint.bolt_uri}")
        _print_login(state)
        print_text(f"  Data      {state.folder}")
    if not managed.is_in_use():
        notify("NEO4J_URI is set, so the other commands use that server and not this one.")


def browser(
    user: Annotated[str | None, typer.Argument(help="Show why they get their top items.")] = None,
    item: Annotated[str | None, typer.Argument(help="Only this one, by id or title.")] = None,
    query: Annotated[
        str | None, typer.Option(help="Another of the queries that `kgrec query` lists.")
    ] = None,
    param: Annotated[
        list[str] | None, typer.Option(metavar="KEY=VALUE", help="A parameter of that query.")
    ] = None,
    url: Annotated[str | None, typer.Option(help="An outside server's Browser address.")] = None,
    open_it: Annotated[
        bool, typer.Option("--open/--no-open", help="Open the link, or only print it.")
    ] = True,
    dataset: Dataset = None,
    json: Json = False,
) -> None:
    """Open Neo4j Browser with a query filled in: a user's reasons, or else an overview."""
    import webbrowser

    from kgrec.api.browser import browser_link
    from kgrec.server import managed

    named = {"user": user, "item": item, "dataset": dataset}
    parameters = {key: value for key, value in named.items() if value is not None}
    parameters |= dict(parse_parameter(pair, as_text=True) for pair in param or ())
    link = browser_link(
        query or ("why" if "user" in parameters else "overview"), page=url, **parameters
    )
    if json:
        print_json({"url": link.url, "page": link.page, "cypher": link.cypher})
        return
    opened = open_it and webbrowser.open(link.url)
    print_text(f"Opened {link.page}" if opened else f"Open this link:\n\n{link.url}\n")
    print_text("Log in, then press the blue arrow beside the query to run it.")
    if link.managed:
        _print_login(managed.status())
    else:
        print_text("  The login is that of NEO4J_USERNAME and NEO4J_PASSWORD.")


def backup(
    folder: Annotated[Path, typer.Argument(help="A folder that does not exist yet.")],
    json: Json = False,
) -> None:
    """Copy the graph and the saved runs into a new folder. The server pauses meanwhile."""
    from kgrec.server import backups

    _print_backup("Backed up the graph and {} to {}", backups.backup(folder), folder, json)


def restore(
    folder: Annotated[Path, typer.Argument(help="What `kgrec db backup` wrote.")],
    yes: Yes = False,
    json: Json = False,
) -> None:
    """Replace the graph and the saved runs with those of a backup."""
    from kgrec.server import backups

    restored = backups.restore(folder, confirm=confirmation(yes))
    _print_backup("Restored the graph and {} from {}", restored, folder, json)


def _print_backup(sentence: str, made: "Backup", folder: Path, json: bool) -> None:
    if json:
        print_json({"folder": folder, **made.model_dump(exclude={"files"})})
    else:
        print_text(sentence.format(f"{made.runs} saved run{'s' * (made.runs != 1)}", folder))


def _print_login(state: "Status") -> None:
    assert state.endpoint is not None
    print_text(f"  Username  {state.endpoint.username}")
    # Output that goes anywhere but to a terminal tends to end up in a log.
    password = state.endpoint.password if sys.stdout.isatty() else f"in {state.password_file}"
    print_text(f"  Password  {password}")


def _as_json(state: "Status") -> dict[str, object]:
    connection = ("bolt_uri", "http_url", "username")
    return {
        "running": state.running,
        "pid": state.pid,
        "version": state.version,
        **{name: getattr(state.endpoint, name, None) for name in connection},
        "password_file": state.password_file,
        "folder": state.folder,
    }
