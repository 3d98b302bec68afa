"""`kgrec ingest neo4j`: a graph that the user already has, described by Cypher."""

import os
import tomllib
from importlib.metadata import entry_points
from pathlib import Path
from typing import Annotated

import pandas as pd
import typer
from pydantic import BaseModel, ValidationError

from kgrec.errors import KgrecError
from kgrec.graph.connection.database import Database, connect
from kgrec.graph.connection.failures import Server
from kgrec.graph.read.plain import plain
from kgrec.tables import Tables

PASSWORD_VARIABLE = "KGREC_SOURCE_PASSWORD"
# For each query: the table loader's name for it, and the columns that it must return.
_PARTS = {
    "interactions": ("interactions", ("user", "item")),
    "items": ("items", ("item",)),
    "values": ("attributes", ("item", "type", "value")),
    "relations": ("relations", ("source", "target")),
}


class _Source(BaseModel, extra="forbid"):
    uri: str
    username: str = "neo4j"
    database: str | None = None


class _Description(BaseModel, extra="forbid"):
    name: str | None = None
    domain: str = "item"
    interactions: str | list[str]
    items: str | list[str] = []
    values: str | list[str] = []
    relations: str | list[str] = []
    source: _Source | None = None


def load(
    file: Annotated[Path, typer.Argument(help="A TOML file of read-only Cypher queries.")],
    skip_bad_rows: Annotated[
        bool, typer.Option("--skip-bad-rows", help="Leave out rows that cannot be read.")
    ] = False,
) -> Tables:
    """A graph that you already have, on this server or another. It stays unchanged."""
    path = Path(file)
    description = _read_description(path)
    frames = {}
    with connect(_server(description.source, path)) as db:
        for part, (argument, required) in _PARTS.items():
            queries = getattr(description, part)
            results = [
                _frame(db, query, required, f"{path.name}, query for {part}")
                for query in ([queries] if isinstance(queries, str) else queries)
            ]
            if results:
                frames[argument] = pd.concat(results, ignore_index=True).infer_objects()
    if "interactions" not in frames or frames["interactions"].empty:
        raise KgrecError(
            f"{path.name}: the query for interactions returns no rows. Check its labels, and that "
            "NEO4J_URI or the file's [source] names the server that holds your graph."
        )
    read_frames = entry_points(group="kgrec.loaders")["table"].load()
    tables: Tables = read_frames(**frames, domain=description.domain, skip_bad_rows=skip_bad_rows)
    tables.name = description.name or path.stem
    return tables


def _read_description(path: Path) -> _Description:
    try:
        return _Description.model_validate(tomllib.loads(path.read_text(encoding="utf-8-sig")))
    except FileNotFoundError:
        raise KgrecError(f"{path} does not exist. Check the path.") from None
    except ValidationError as error:
        # Pydantic's own text would repeat the values, and one may be a password.
        first = error.errors()[0]
        key = ".".join(map(str, first["loc"]))
        remedy = (
            f"Put the password in {PASSWORD_VARIABLE}"
            if "password" in key
            else f"The keys are {', '.join(_Description.model_fields)}; and under [source], which "
            f"comes last: {', '.join(_Source.model_fields)}"
        )
        raise KgrecError(f"{path.name}, key {key}: {first['msg']}. {remedy}.") from None
    except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
        raise KgrecError(f"{path.name} is not TOML in UTF-8: {error}. Mend the file.") from None


def _server(source: _Source | None, path: Path) -> Server | None:
    """Another server never gets NEO4J_PASSWORD."""
    if source is None:
        return None
    return Server(
        source.uri,
        source.username,
        os.environ.get(PASSWORD_VARIABLE),
        source.database,
        address_setting=f"the uri in {path.name}",
        login_setting=f"the username in {path.name} and {PASSWORD_VARIABLE}",
    )


def _frame(db: Database, query: str, required: tuple[str, ...], where: str) -> pd.DataFrame:
    try:
        with db.read_only(query, {}) as result:
            columns = [column.lower() for column in result.keys()]  # noqa: SIM118
            rows = [[plain(cell) for cell in record] for record in result]
    except KgrecError as error:
        raise KgrecError(f"{where}: {error}") from error
    if missing := [column for column in required if column not in columns]:
        raise KgrecError(
            f"{where}: it returns {', '.join(columns)}, but no {missing[0]}. "
            f"Name the column, as in RETURN n.id AS {missing[0]}."
        )
    if len(set(columns)) < len(columns):
        raise KgrecError(f"{where}: two columns differ only in case. Rename one.")
    for column, cell in zip(columns, rows[0] if rows else (), strict=False):
        if isinstance(cell, dict):
            raise KgrecError(
                f"{where}: {column} is a whole node, edge or map. Return one of its properties, "
                f"as in RETURN n.id AS {column}."
            )
    return pd.DataFrame(rows, columns=columns, dtype=object)
