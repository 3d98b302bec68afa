"""A home's graph and saved runs as one folder: Neo4j's own dump beside a copy of the runs."""

import json
import shutil
from collections.abc import Callable
from datetime import UTC, datetime
from pathlib import Path

from pydantic import BaseModel

from kgrec.errors import KgrecError
from kgrec.files import check_format, replacing
from kgrec.home import runs_dir
from kgrec.server import jars, managed, upgrades
from kgrec.server.instance import Instance
from kgrec.server.java import Java
from kgrec.server.launch import launch
from kgrec.terminal import notify

FORMAT = 1
_MANIFEST, _RUNS, _DATABASE = "backup.json", "runs", "neo4j"


class Backup(BaseModel):
    format: int = FORMAT
    created: str
    neo4j: str
    runs: int
    files: dict[str, str]  # each one's SHA-256 sum


def backup(folder: Path | str) -> Backup:
    """Write the managed graph and the saved runs into a new folder, whole or not at all."""
    _require_managed()
    folder = Path(folder).expanduser().absolute()
    if folder.exists():
        raise KgrecError(f"{folder} exists, and a backup replaces nothing. Name a new folder.")
    instance = Instance()
    if not instance.has_database(_DATABASE):
        raise KgrecError(f"There is no database in {instance.folder} yet. Check KGREC_HOME.")
    upgrades.refuse_newer(f"The database in {instance.data}", upgrades.store_version(instance))
    with managed.stopped(), replacing(folder) as draft:
        draft.mkdir(mode=0o700)
        _dump(instance, draft)
        _copy_runs(runs_dir(), draft / _RUNS)
        made = Backup(
            created=datetime.now(UTC).isoformat(timespec="seconds"),
            neo4j=jars.neo4j_version(),
            runs=_count_runs(draft / _RUNS),
            files=_sums(draft),
        )
        (draft / _MANIFEST).write_text(made.model_dump_json(indent=2), encoding="utf-8")
    return made


def restore(
    folder: Path | str, *, confirm: Callable[[str, list[str]], None] | None = None
) -> Backup:
    """Replace the graph and the saved runs. They stay as they are until the backup has loaded.

    `confirm` is asked before anything is replaced.
    """
    _require_managed()
    folder = Path(folder).expanduser().absolute()
    made = _checked(folder)
    upgrades.refuse_newer(f"The backup {folder}", made.neo4j)
    losses = ["the managed server's whole graph"] * Instance().has_database(_DATABASE)
    if runs := _count_runs(runs_dir()):
        losses.append(f"{runs} saved run{'s' * (runs != 1)}")
    if losses and confirm:
        confirm("Restoring", losses)
    with managed.stopped() as instance:
        notify("Loading the graph")
        staging = instance.folder / "restoring"
        shutil.rmtree(staging, ignore_errors=True)  # what a killed restore left
        try:
            arguments = ("database", "load", _DATABASE, f"--from-path={folder}")
            Java(instance).admin(*arguments, purpose="load the backup", home=staging)
            _copy_runs(folder / _RUNS, staging / _RUNS)
        except BaseException:
            shutil.rmtree(staging, ignore_errors=True)
            raise
        for target in (instance.data, runs_dir()):
            if target.exists():
                shutil.move(target, staging / f"old {target.name}")
            shutil.move(staging / target.name, target)
        upgrades.record_version(instance)
        shutil.rmtree(staging)
    return made


def _dump(instance: Instance, folder: Path) -> None:
    notify("Dumping the graph")
    java = Java(instance)
    arguments = ("database", "dump", _DATABASE, f"--to-path={folder}")
    try:
        java.admin(*arguments, purpose="dump the graph")
    except KgrecError:
        if "recover" not in java.log():
            raise
        launch(instance)  # it was killed, and a start replays its transaction log
        instance.terminate()
        java.admin(*arguments, purpose="dump the graph")


def _require_managed() -> None:
    if not managed.is_in_use():
        raise KgrecError(
            "Backups are of the managed server, and NEO4J_URI names another. Use that server's own "
            f"tools and copy {runs_dir()}, or unset NEO4J_URI."
        )


def _checked(folder: Path) -> Backup:
    try:
        stored = json.loads((folder / _MANIFEST).read_bytes())
        check_format(f"Backup {folder}", stored["format"], FORMAT)
        made = Backup.model_validate(stored)
    except (FileNotFoundError, NotADirectoryError, ValueError, KeyError, TypeError):
        raise KgrecError(
            f"{folder} has no readable {_MANIFEST}. Name a folder that `kgrec db backup` wrote."
        ) from None
    found = _sums(folder)
    if damaged := [name for name, digest in made.files.items() if found.get(name) != digest]:
        raise KgrecError(
            f"{damaged[0]} in {folder} is missing or damaged, so nothing was restored. "
            "Copy the backup again."
        )
    return made


def _sums(folder: Path) -> dict[str, str]:
    files = filter(Path.is_file, sorted(folder.rglob("*")))
    return {file.relative_to(folder).as_posix(): jars.sha256(file) for file in files}


def _copy_runs(source: Path, target: Path) -> None:
    target.mkdir()
    if source.is_dir():
        unfinished = shutil.ignore_patterns(".*")  # drafts and checkpoints
        shutil.copytree(source, target, ignore=unfinished, dirs_exist_ok=True)


def _count_runs(folder: Path) -> int:
    return sum(run.is_dir() for run in folder.glob("*/[!.]*"))
