"""The constraints and the indexes, which the first command that writes creates."""

import time

from kgrec.graph.connection.database import Database
from kgrec.graph.connection.failures import DatabaseError
from kgrec.graph.connection.statements import statement

_ATTEMPTS = 5


def ensure_schema(db: Database) -> None:
    for attempts_left in reversed(range(_ATTEMPTS)):
        try:
            labels = [f"(n:{row['label']})" for row in db.run("schema/constrained_labels")]
            _create(db, "schema/constraints", labels)
            _create_indexes(db)
            return
        except DatabaseError as error:
            # Two first commands at once can collide on the same constraint.
            if not attempts_left or not (error.transient or ".Schema." in error.code):
                raise
            time.sleep(1)


def _create_indexes(db: Database) -> None:
    """They only save time, so a login that may not create them does without."""
    try:
        names = [f"INDEX {row['name']} " for row in db.run("schema/index_names")]
        _create(db, "schema/indexes", names)
    except DatabaseError as error:
        if not error.code.endswith(".Forbidden"):
            raise


def _create(db: Database, name: str, made: list[str]) -> None:
    """Run each statement that holds none of the texts `made`."""
    for text in statement(name).split(";"):
        if not any(each in text for each in made):
            db.run_text(text, {})
