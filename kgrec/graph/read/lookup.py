"""Users, their histories and their ratings."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Self

from neo4j import Record

from kgrec.errors import KgrecError
from kgrec.graph.connection.database import Database
from kgrec.graph.connection.pipeline import Batch, batches, pipelined
from kgrec.graph.datasets import Dataset, reading
from kgrec.ids import clean_id
from kgrec.ratings import Scale, read_scale
from kgrec.request import History

SHOWN_CHARACTERS = 200
_USERS_PER_BATCH = 200


class NotFoundError(KgrecError):
    """The dataset has no such user or item."""

    @classmethod
    def for_user(cls, user: str, dataset: str, others: Iterable[str]) -> Self:
        return cls(
            f"There is no user {user[:SHOWN_CHARACTERS]!r} in {dataset}. "
            f"Use one of your ids, such as {', '.join(map(repr, others))}."
        )


def user_id(db: Database, dataset: Dataset, given: object) -> str:
    """The clean id, unless the graph holds a user by just what was given."""
    unclean = isinstance(given, str) and (given != given.strip() or "\0" in given)
    if unclean and db.run("lookup/user", load=dataset.load, id=given):
        return str(given)
    return clean_id(given, "a user")


def stored_ratings(db: Database, dataset: Dataset) -> list[float]:
    """A sample."""
    return list(db.one("lookup/ratings", load=dataset.load)["ratings"])


def rating_scale(db: Database, dataset: Dataset) -> Scale | None:
    return read_scale(stored_ratings(db, dataset), dataset.rating_scale)


def require_user(db: Database, dataset: Dataset, user: str) -> str:
    """The element id of a user's node."""
    if found := db.run("lookup/user", load=dataset.load, id=user):
        return str(found[0]["node"])
    raise unknown_user(db, dataset, user)


def unknown_user(db: Database, dataset: Dataset, user: str) -> NotFoundError:
    others = (row["id"] for row in db.run("lookup/some_users", load=dataset.load))
    return NotFoundError.for_user(user, dataset.name, others)


def find_histories(db: Database, dataset: Dataset, users: Sequence[str]) -> dict[str, History]:
    """Those of the users who are in the graph."""
    return _histories(db.run("lookup/histories", **_asking(dataset, users)))


def stream_histories(
    db: Database, dataset: Dataset, users: Sequence[str]
) -> Iterator[dict[str, History]]:
    """The same in batches, of which the server reads the next while the caller works on one."""
    asked = (_asking(dataset, batch) for batch in batches(users, _USERS_PER_BATCH))
    return map(_histories, pipelined(db, "lookup/histories", asked))


def find_history(db: Database, dataset: Dataset, user: str) -> History:
    with reading(db, dataset):
        if found := find_histories(db, dataset, [user]):
            return found[user]
        raise unknown_user(db, dataset, user)


def _asking(dataset: Dataset, users: Sequence[str]) -> Batch:
    return {"load": dataset.load, "users": list(users), "kinds": bool(dataset.kinds)}


def _histories(records: list[Record]) -> dict[str, History]:
    return {
        user: History(*columns, kinds=kinds, repeats=dict(repeats), attributes=attributes)
        for user, *columns, kinds, repeats, attributes in records
    }
