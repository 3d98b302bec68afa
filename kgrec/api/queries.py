"""The shipped Browser queries, and any Cypher that only reads."""

import re
from collections.abc import Sequence
from typing import Any

from kgrec.errors import KgrecError
from kgrec.graph.connection.database import Database, connect
from kgrec.graph.connection.statements import statement, statement_names
from kgrec.graph.datasets import Dataset, find_dataset, list_datasets, reading
from kgrec.graph.publish.recommendations import require_published
from kgrec.graph.read.lookup import require_user, user_id
from kgrec.graph.read.plain import plain
from kgrec.graph.read.titles import find_item

MOST_ROWS = 1_000_000
_FOLDER = "browser"
_ITEM_PARAMETERS = ("item", "other")


def shipped_queries() -> dict[str, str]:
    """The name of each shipped query, with the first line of its comment."""
    return {
        name: statement(f"{_FOLDER}/{name}").partition("\n")[0].removeprefix("//").strip()
        for name in statement_names(_FOLDER)
    }


def query(name_or_cypher: str, /, **parameters: Any) -> list[dict[str, Any]]:
    """Run a shipped query or read-only Cypher, and return rows that hold only what JSON can.

    `$dataset` defaults to the only dataset. In a shipped query, a parameter that is not given is
    null, and an item may be given by its title.
    """
    name = shipped_name(name_or_cypher)
    text = statement(f"{_FOLDER}/{name}") if name else name_or_cypher
    if name:
        parameters = completed_parameters(name, text, parameters)
    with connect() as db:
        dataset = None
        if name or parameters.get("dataset") or "dataset" in _parameter_names(text):
            dataset = find_dataset(db, parameters.get("dataset"))
            parameters["dataset"] = dataset.name
        with reading(db, *[dataset] if dataset else list_datasets(db)):
            if name and dataset:
                parameters |= resolved_parameters(db, dataset, parameters)
            with db.read_only(text, parameters) as result:
                records = result.fetch(MOST_ROWS + 1)
                if len(records) > MOST_ROWS:
                    raise KgrecError(f"The query returns over {MOST_ROWS:,} rows. Add a LIMIT.")
    if name and dataset and found_nothing(records):
        if ".published" in text:
            require_published(dataset)
        return []
    return [plain(dict(record)) for record in records]


def found_nothing(records: Sequence[Any]) -> bool:
    """A shipped query then gives Browser one row with only a note."""
    return all(record.get("note") for record in records)


def shipped_name(name_or_cypher: str) -> str | None:
    """The shipped query that is meant, or None for Cypher, which is never a single word."""
    if not re.fullmatch(r"[\w.-]*", word := name_or_cypher.strip()):
        return None
    names = statement_names(_FOLDER)
    wanted = word.lower().removesuffix(".cypher").replace("-", "_")
    for name in names:
        if name.replace("-", "_") == wanted:
            return name
    raise KgrecError(f"There is no query {word!r}. Give Cypher, or one of: {', '.join(names)}.")


def completed_parameters(name: str, text: str, given: dict[str, Any]) -> dict[str, Any]:
    known = _parameter_names(text) | {"dataset"}
    if unknown := sorted(given.keys() - known):
        raise KgrecError(
            f"The query {name} has no parameter {unknown[0]!r}. "
            f"It takes: {', '.join(sorted(known))}."
        )
    needs = re.search(r"^// Needs: (.*)$", text, re.MULTILINE)
    for needed in re.findall(r"\w+", needs[1]) if needs else ():
        if given.get(needed) is None:
            raise KgrecError(f"The query {name} needs a value for {needed}: --param {needed}=…")
    return dict.fromkeys(known) | given


def resolved_parameters(
    db: Database, dataset: Dataset, parameters: dict[str, Any]
) -> dict[str, str]:
    ids = {
        key: find_item(db, dataset, str(parameters[key]))
        for key in _ITEM_PARAMETERS
        if parameters.get(key) is not None
    }
    if parameters.get("user") is not None:
        ids["user"] = user_id(db, dataset, parameters["user"])
        require_user(db, dataset, ids["user"])
    return ids


def _parameter_names(text: str) -> set[str]:
    return set(re.findall(r"\$(\w+)", text))
