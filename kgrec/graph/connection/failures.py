"""The driver's errors, in words that a user can act on."""

import ssl
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from neo4j.exceptions import (
    AuthError,
    ConfigurationError,
    DriverError,
    IncompleteCommit,
    Neo4jError,
)

from kgrec.errors import KgrecError

OLDEST_NEO4J = (5, 26)


class DatabaseError(KgrecError):
    """The server refused something, or the connection failed. `code` is Neo4j's, if it gave one.

    Where it is `transient`, the transaction was rolled back and may succeed if it is tried again.
    """

    def __init__(self, message: str, code: str | None = None, *, transient: bool = False) -> None:
        super().__init__(message)
        self.code = code or ""
        self.transient = transient


@dataclass(frozen=True)
class Server:
    uri: str
    username: str
    password: str | None = field(repr=False)
    database: str | None = None
    managed: bool = False
    # Where the user sets the address and the login, for messages.
    address_setting: str = "NEO4J_URI"
    login_setting: str = "NEO4J_USERNAME and NEO4J_PASSWORD"


@contextmanager
def explained(server: Server, *, connecting: bool = False) -> Iterator[None]:
    try:
        yield
    except Neo4jError as error:
        message = _refusal(server, error)
        raise DatabaseError(message, error.code, transient=error.is_retryable()) from error
    except ConfigurationError as error:  # a setting of ours that an old server does not know
        raise too_old(server) from error
    except DriverError as error:
        raise (unreachable if connecting else _lost)(server, error) from error


def too_old(server: Server) -> DatabaseError:
    oldest = "{}.{}".format(*OLDEST_NEO4J)
    return DatabaseError(
        f"Neo4j at {server.uri} is older than {oldest}, which kgrec needs. Upgrade it, or leave "
        f"out {server.address_setting} to use the managed server."
    )


def unreachable(server: Server, error: BaseException) -> DatabaseError:
    causes = list(_causes(error))
    for cause in causes:
        if isinstance(cause, ssl.SSLCertVerificationError):
            return DatabaseError(
                f"The certificate of Neo4j at {server.uri} is not trusted: "
                f"{cause.verify_message.rstrip('.')}. Use the host name that it was made for, and "
                "set SSL_CERT_FILE to the certificate of your own authority, if you have one."
            )
    if server.managed:
        remedy = "Run the command again; `kgrec db status` shows the server's state."
    else:
        remedy = (
            f"Check that it is running and that {server.address_setting} is right: with "
            "neo4j+s:// where the server uses TLS, and with neo4j:// where it does not."
        )
    return DatabaseError(f"Cannot reach Neo4j at {server.uri}. {remedy}")


def _lost(server: Server, error: BaseException) -> DatabaseError:
    when = ", as a change was being committed" if isinstance(error, IncompleteCommit) else ""
    return DatabaseError(
        f"Lost the connection to Neo4j at {server.uri}{when}. The graph holds the whole old state "
        "or the whole new one. Run the command again."
    )


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    """The driver groups the errors of the addresses that it tried."""
    if error is not None:
        yield error
        for cause in (*getattr(error, "exceptions", ()), error.__cause__):
            yield from _causes(cause)


def _refusal(server: Server, error: Neo4jError) -> str:
    code = error.code or ""
    if isinstance(error, AuthError) or code.endswith("AuthenticationRateLimit"):
        remedy = (
            "Its password was changed outside kgrec: change it back, or connect with NEO4J_URI "
            "and NEO4J_PASSWORD."
            if server.managed
            else f"Check {server.login_setting}."
        )
        return f"Neo4j at {server.uri} refused the password of {server.username!r}. {remedy}"
    if code.endswith("DatabaseNotFound"):
        return f"Neo4j at {server.uri} has no database {server.database!r}. Check its name."
    if "logical size limit" in (error.message or ""):  # Aura's words
        return (
            f"The database is full: {error.message} Derived edges take up to a million "
            "relationships, and no score needs them: ingest with --max-edges 0. Each user's "
            "published list takes about 45, for each of up to three runs."
        )
    if "Memory" in code:
        remedy = (
            "Run `kgrec db stop` and the command again, which starts a larger one "
            "(JDK_JAVA_OPTIONS=-Xmx4g sets its heap by hand)"
            if server.managed
            else "Give it a larger heap (server.memory.heap.max_size)"
        )
        return (
            f"Neo4j ran out of memory, and the change was not made. {remedy}, or append fewer "
            "rows at a time."
        )
    return f"Neo4j reports: {error.message}"
