"""Start, stop and find the managed server of the current KGREC_HOME.

Nearly every command comes through here with the server already running, so what only a start or a
stop needs is imported there.
"""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from kgrec.server.instance import HOST, Instance, Record

_TOLERATED = 1.5  # times the memory that a running server has


@dataclass(frozen=True)
class Endpoint:
    bolt_uri: str
    http_url: str
    username: str
    password: str = field(repr=False)


@dataclass(frozen=True)
class Status:
    """The fields with a default are None while the server is stopped."""

    folder: Path
    password_file: Path
    endpoint: Endpoint | None = None
    pid: int | None = None
    version: str | None = None

    @property
    def running(self) -> bool:
        return self.endpoint is not None


def is_in_use() -> bool:
    """Whether commands use the managed server, and not one that NEO4J_URI names."""
    return not os.environ.get("NEO4J_URI")


def ensure_running() -> Endpoint:
    """Where the server answers, after downloading and starting it if need be."""
    instance = Instance()
    record = instance.running()
    if record is None:
        from kgrec.server.launch import launch

        with _exclusive(instance):
            record = instance.running() or launch(instance)
    return _endpoint(instance, record)


def stop() -> bool:
    """Stop the server and wait until it has ended. Says whether it was running."""
    instance = Instance()
    with _exclusive(instance):
        return instance.terminate()


def make_room(nodes: int, edges: int, *, at_once: bool = False) -> None:
    """Size the server for this much more data, written in one transaction if `at_once`.

    A running server is never restarted, since others may be using it.
    """
    from kgrec.server.sizing import expect
    from kgrec.terminal import notify

    instance = Instance()
    with _exclusive(instance):
        wanted, record = expect(instance, nodes, edges, at_once), instance.running()
    if record and (
        wanted.heap > _TOLERATED * record.heap or wanted.page_cache > _TOLERATED * record.page_cache
    ):
        notify(
            "The running Neo4j was sized for less data. If this is slow or runs out of memory, run "
            "`kgrec db stop` and this command again, which starts a larger one."
        )


@contextmanager
def stopped() -> Iterator[Instance]:
    """Keep the server stopped while the block runs. One that was running is started again."""
    from kgrec.server.launch import launch

    instance = Instance()
    with _exclusive(instance):
        was_running = instance.terminate()
        yield instance
        if was_running:
            launch(instance)


def status() -> Status:
    instance = Instance()
    record = instance.running()
    if record is None:
        return Status(instance.folder, instance.password_file)
    endpoint = _endpoint(instance, record)
    return Status(instance.folder, instance.password_file, endpoint, record.pid, record.neo4j)


def _endpoint(instance: Instance, record: Record) -> Endpoint:
    return Endpoint(
        bolt_uri=f"bolt://{HOST}:{record.bolt_port}",
        http_url=f"http://{HOST}:{record.http_port}",
        username="neo4j",
        password=instance.password(),
    )


@contextmanager
def _exclusive(instance: Instance) -> Iterator[None]:
    """One start or stop at a time. The system frees the lock of a process that dies."""
    from filelock import FileLock

    instance.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    with FileLock(instance.lock_file):
        yield
