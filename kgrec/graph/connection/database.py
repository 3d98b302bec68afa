"""The connection to Neo4j."""

import os
import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any, Self
from urllib.parse import urlsplit

import neo4j
from neo4j.exceptions import ConfigurationError

from kgrec.errors import KgrecError
from kgrec.graph.connection.failures import (
    OLDEST_NEO4J,
    DatabaseError,
    Server,
    explained,
    too_old,
    unreachable,
)
from kgrec.graph.connection.statements import statement
from kgrec.server import managed
from kgrec.server.instance import HOST, Instance

_CONNECT_SECONDS = 10
# A pooled connection that was idle for longer is tested first: a firewall may have dropped it.
_IDLE_SECONDS = 5
_READ_RETRIES = 3
_WRITES = re.compile(r"^(?:(?!//).)*\b(CREATE|MERGE|SET|REMOVE|DELETE|DROP)\b", re.MULTILINE)


@dataclass
class _Open:
    transaction: neo4j.Transaction
    wrote: bool = False


@dataclass(frozen=True)
class Database:
    """Runs the statements under cypher/: each in a transaction of its own, or all in one."""

    server: Server
    _driver: neo4j.Driver
    _open: _Open | None = None
    _guard: "Callable[[Database], None] | None" = None

    @property
    def in_transaction(self) -> bool:
        return self._open is not None

    def guarded(self, guard: "Callable[[Database], None]") -> Self:
        """The same database, where a transaction that wrote calls `guard` before it commits."""
        return replace(self, _guard=guard)

    def run(self, name: str, /, **parameters: Any) -> list[neo4j.Record]:
        return self.run_text(statement(name), parameters)

    def one(self, name: str, /, **parameters: Any) -> neo4j.Record:
        (record,) = self.run(name, **parameters)
        return record

    def run_text(self, text: str, parameters: Mapping[str, Any]) -> list[neo4j.Record]:
        # A cluster sends reads to any member. The lock's holder must see the leader's state.
        reads = not self._guard and _only_reads(text)
        for _ in range(_READ_RETRIES if reads and not self.in_transaction else 0):
            try:
                return self._attempt(text, parameters, reads)
            except DatabaseError as error:
                # A read that a commit overtakes is transient, and worth another try.
                if not error.transient:
                    raise
        return self._attempt(text, parameters, reads)

    def _attempt(self, text: str, parameters: Mapping[str, Any], reads: bool) -> list[neo4j.Record]:
        if reads and not self.in_transaction:  # one round trip, where a transaction takes three
            with self._session(neo4j.READ_ACCESS) as session:
                return list(session.run(text, dict(parameters)))
        # No auto-commit: a killed command's statement would run on, and commit unguarded.
        with self.transaction() as bound, explained(self.server):
            assert bound._open is not None
            result = bound._open.transaction.run(text, dict(parameters))
            records = list(result)
            if self._guard:
                bound._open.wrote |= result.consume().counters.contains_updates
            return records

    @contextmanager
    def transaction(self, *, timeout: float | None = None, commit: bool = True) -> Iterator[Self]:
        """A database whose statements stand or fall together. Inside another one, it joins that."""
        if self.in_transaction:
            yield self
            return
        with (
            self._session(neo4j.WRITE_ACCESS) as session,
            session.begin_transaction(timeout=timeout) as transaction,
        ):
            opened = _Open(transaction)
            bound = replace(self, _open=opened)
            yield bound
            if not commit:
                transaction.rollback()
            elif self._guard and opened.wrote:
                self._guard(bound)

    @contextmanager
    def read_only(self, text: str, parameters: Mapping[str, Any]) -> Iterator[neo4j.Result]:
        """Run a user's Cypher, which must not change anything.

        The plan shows whether it would, even for administration commands. Behind that, the server
        enforces the read mode, and the transaction is never committed.
        """
        with self._session(neo4j.READ_ACCESS) as session, session.begin_transaction() as reading:
            plan = reading.run(f"EXPLAIN {text}", dict(parameters)).consume()
            if plan.query_type != "r" or _terminates(plan.plan or {}):
                raise KgrecError(
                    "This query would change the database, and kgrec runs only queries that read. "
                    "Use Neo4j Browser or cypher-shell to write."
                )
            yield reading.run(text, dict(parameters))
            reading.rollback()

    @contextmanager
    def _session(self, mode: str) -> Iterator[neo4j.Session]:
        # One server needs no bookmarks, and after a restore it would wait for them in vain.
        bookmarks = None if self.server.managed else self._driver.execute_query_bookmark_manager
        with (
            explained(self.server),
            self._driver.session(
                database=self.server.database,
                default_access_mode=mode,
                bookmark_manager=bookmarks,
            ) as session,
        ):
            yield session


@contextmanager
def connect(server: Server | None = None) -> Iterator[Database]:
    """Open the server that NEO4J_URI names, or else the managed one, starting it if need be."""
    server = server or _default_server()
    with _driver(server) as driver:
        try:
            with explained(server, connecting=True):
                agent = driver.get_server_info().agent
        except ValueError as error:  # the driver's way to say that a host name cannot be resolved
            raise unreachable(server, error) from error
        version = re.match(r"Neo4j/(\d+)\.(\d+)", agent)
        if version and tuple(map(int, version.groups())) < OLDEST_NEO4J:
            raise too_old(server)
        yield Database(server, driver)


def _default_server() -> Server:
    if not managed.is_in_use():
        username = os.environ.get("NEO4J_USERNAME") or "neo4j"
        database = os.environ.get("NEO4J_DATABASE") or None
        return Server(os.environ["NEO4J_URI"], username, os.environ.get("NEO4J_PASSWORD"), database)
    endpoint = managed.ensure_running()
    return Server(endpoint.bolt_uri, endpoint.username, endpoint.password, "neo4j", managed=True)


def _driver(server: Server) -> neo4j.Driver:
    if "@" in server.uri:  # before any message can repeat it
        raise KgrecError(
            f"{server.address_setting} must not hold a login. Put it in {server.login_setting}."
        )
    try:
        address = urlsplit(server.uri)
        if not address.hostname or not address.scheme.startswith(("bolt", "neo4j")):
            raise ValueError("not Bolt")
        return neo4j.GraphDatabase.driver(
            server.uri,
            auth=(server.username, server.password) if server.password else None,
            connection_timeout=_CONNECT_SECONDS,
            connection_acquisition_timeout=2 * _CONNECT_SECONDS,
            liveness_check_timeout=_IDLE_SECONDS,
            notifications_min_severity="OFF",
            telemetry_disabled=True,
            resolver=_managed_address() if server.managed else lambda address: [address],
        )
    except (ConfigurationError, ValueError) as error:
        raise KgrecError(
            f"{server.address_setting} is {server.uri!r}, which is no Neo4j address. "
            "It should look like bolt://localhost:7687 or neo4j+s://host."
        ) from error


def _managed_address() -> Callable[[object], list[neo4j.Address]]:
    """Asked for each new connection, since a restarted server may have taken another port."""
    instance = Instance()

    def resolve(_: object) -> list[neo4j.Address]:
        if record := instance.running():
            return [neo4j.Address((HOST, record.bolt_port))]
        raise DatabaseError("The managed Neo4j is not running. `kgrec db start` starts it.")

    return resolve


@lru_cache
def _only_reads(text: str) -> bool:
    return not _WRITES.search(text)


def _terminates(plan: Mapping[str, Any]) -> bool:
    """Neo4j counts ending other people's transactions as reading."""
    own = plan.get("operatorType", "").startswith("TerminateTransactions")
    return own or any(map(_terminates, plan.get("children", ())))
