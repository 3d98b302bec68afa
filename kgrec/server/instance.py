"""One home's server: its files, and the process that is its own."""

import json
import time
from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path

import psutil

from kgrec.errors import KgrecError
from kgrec.files import replacing
from kgrec.home import home_dir

ENTRY_POINT = "org.neo4j.server.Neo4jCommunity"
HOST = "127.0.0.1"
_RECORD_VERSION = 1
_STOP_SECONDS = 120


@dataclass(frozen=True)
class Record:
    """What a start leaves behind, once the server answers."""

    pid: int
    bolt_port: int
    http_port: int
    neo4j: str
    heap: int = 0  # bytes
    page_cache: int = 0


class Instance:
    def __init__(self) -> None:
        self.folder = home_dir() / "neo4j"
        self.conf = self.folder / "conf"
        self.data = self.folder / "data"
        self.version_file = self.data / "written-by"
        self.log = self.folder / "logs" / "console.log"
        self.password_file = self.folder / "password"
        self.record_file = self.folder / "server.json"
        self.expected_file = self.folder / "expected.json"
        self.lock_file = self.folder / "server.lock"
        # Process ids are reused, so the server is known by these arguments instead.
        self.signature = [
            ENTRY_POINT,
            f"--home-dir={self.folder}",
            f"--config-dir={self.conf}",
            "--console-mode",
        ]

    def password(self) -> str:
        try:
            return self.password_file.read_text(encoding="utf-8").strip()
        except FileNotFoundError:
            raise KgrecError(
                f"The managed Neo4j's password file {self.password_file} is gone. For a new "
                "one, run `kgrec db stop` and delete the two folders called system under "
                f"{self.data}. They hold the logins, and the graph stays."
            ) from None

    def running(self) -> Record | None:
        """The record of the last start, if that server is still there."""
        try:
            fields = json.loads(self.record_file.read_bytes())
            record = Record(**fields["server"])
            return record if self._owns(psutil.Process(record.pid)) else None
        except (FileNotFoundError, ValueError, KeyError, TypeError, psutil.Error):
            return None

    def save(self, record: Record) -> None:
        fields = {"version": _RECORD_VERSION, "server": asdict(record)}
        write_private(self.record_file, json.dumps(fields))

    def has_database(self, name: str) -> bool:
        return (self.data / "databases" / name).is_dir()

    def store_bytes(self) -> int:
        files = filter(Path.is_file, self.data.glob("databases/**/*"))
        return sum(file.stat().st_size for file in files)

    def terminate(self) -> bool:
        """End this home's server, recorded or left by an interrupted start. Says if one ran."""
        self.record_file.unlink(missing_ok=True)
        processes = [process for process in psutil.process_iter() if self._owns(process)]
        for process in processes:
            with suppress(psutil.NoSuchProcess):
                process.terminate()
                if not _ends(process):
                    process.kill()  # the transaction log makes the store whole at the next start
                    _ends(process)
        return bool(processes)

    def _owns(self, process: psutil.Process) -> bool:
        try:
            main_class, *arguments = process.cmdline()[-len(self.signature) :]
        except (psutil.Error, ValueError):  # a zombie has no arguments
            return False
        # The class's name differs between versions of Neo4j.
        return main_class.startswith("org.neo4j.server.") and arguments == self.signature[1:]


def write_private(path: Path, text: str) -> None:
    """Write a file whole or not at all, readable by its owner only."""
    with replacing(path) as draft:
        draft.touch(mode=0o600)
        draft.write_text(text, encoding="utf-8")


def _ends(process: psutil.Process) -> bool:
    # Not psutil's wait(), which never returns for a zombie whose parent, say a notebook, lives on.
    deadline = time.monotonic() + _STOP_SECONDS
    while process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
        if time.monotonic() > deadline:
            return False
        time.sleep(0.05)
    return True
