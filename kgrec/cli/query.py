"""`kgrec query`."""

import json
from typing import Annotated, Any

import typer

from kgrec.cli import options
from kgrec.cli.output import print_json, print_table
from kgrec.errors import KgrecError
from kgrec.terminal import notify

_ID_PARAMETERS = ("dataset", "user", "item")
_FOR_BROWSER = ("paths", "note")  # a shipped query's picture, and why it has no rows


def register(app: typer.Typer) -> None:
    app.command()(query)


def query(
    name_or_cypher: Annotated[
        str | None, typer.Argument(help="Without it, the shipped queries are listed.")
    ] = None,
    param: Annotated[
        list[str] | None,
        typer.Option(
            "--param",
            metavar="KEY=VALUE",
            help="In your own Cypher, a value that is valid JSON (5, true, [1, 2], '\"5\"') has "
            "that type, but user, item and dataset are always text.",
        ),
    ] = None,
    dataset: options.Dataset = None,
    as_json: options.Json = False,
) -> None:
    """Run a shipped Browser query, or any Cypher that only reads."""
    from kgrec.api import queries

    rows: list[dict[str, Any]]
    if name_or_cypher is None:
        rows = [{"name": name, "shows": text} for name, text in queries.shipped_queries().items()]
    else:
        shipped = queries.shipped_name(name_or_cypher) is not None
        parameters = dict(parse_parameter(pair, as_text=shipped) for pair in param or ())
        if dataset is not None:
            parameters["dataset"] = dataset
        rows = queries.query(name_or_cypher, **parameters)
        if shipped and not as_json:
            rows = [{k: cell for k, cell in row.items() if k not in _FOR_BROWSER} for row in rows]
    if as_json:
        print_json(rows)
    elif rows:
        print_table(list(rows[0]), ([_cell(value) for value in row.values()] for row in rows))
    else:
        notify("No rows.")


def parse_parameter(pair: str, *, as_text: bool) -> tuple[str, Any]:
    key, equals, text = pair.partition("=")
    if not equals:
        raise KgrecError(f"--param takes KEY=VALUE, as in user=196, but got {pair!r}.")
    key = key.strip().removeprefix("$")
    if as_text or key in _ID_PARAMETERS:
        return key, text
    try:
        return key, json.loads(text, parse_int=_integer, parse_constant=str)
    except ValueError:
        return key, text


def _integer(digits: str) -> int | str:
    """One that Neo4j cannot hold is an id."""
    return int(digits) if int(digits).bit_length() < 64 else digits


def _cell(value: Any) -> Any:
    if isinstance(value, list):
        return f"[{', '.join(map(_text, value))}]"
    if type(value) is dict:
        return "{" + ", ".join(f"{key}: {_text(entry)}" for key, entry in value.items()) + "}"
    return value


def _text(value: Any) -> str:
    if value is None:
        return "null"
    return f"{value:.4f}" if isinstance(value, float) else str(_cell(value))
