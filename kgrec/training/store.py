"""Saved runs: a folder for each, under the home. This module does not import torch."""

import hashlib
import itertools
import json
import shutil
from collections.abc import Collection
from pathlib import Path
from typing import Any

from filelock import FileLock
from pydantic import BaseModel

from kgrec.errors import KgrecError
from kgrec.evaluation.protocol import Protocol
from kgrec.files import DRAFT_PREFIX, check_format
from kgrec.home import runs_dir
from kgrec.names import check_name
from kgrec.ratings import Scale

FORMAT = 2
INFO_FILE = "run.json"
_CHECKPOINTS = ".checkpoints"


class RunInfo(BaseModel):
    """All that is known of a run but its tensors."""

    format: int = FORMAT
    name: str
    dataset: str
    created: str  # ISO 8601, which also tells apart runs of one name from two machines
    model: str
    settings: dict[str, Any]
    given: dict[str, Any] | None = None  # those that were not left to their defaults
    seed: int = 0
    protocol: Protocol = Protocol()
    rates: bool  # whether it predicts ratings
    device: str
    digest: str  # of the export that it was trained on
    fingerprints: list[str]  # the graph's, for that content and for the ingest that it grew from
    next_seq: int | None = None  # of the first event that it has not had
    lineage: str | None = None  # the same for two exports if the later one has only gained rows
    item_changes: int | None = None  # the dataset's, at that export
    start: str | None = None  # the run that it went on from. Its test is then of that one's lists.
    whole_rows: int = 0  # the interactions in its last whole training
    rating_scale: Scale | None = None
    disliked_up_to: float | None = None
    # Of the fit beside held-out rows: "validation", "test" and the protocol's baseline. After a
    # test by ratings, "lists" has the validation by rank. After one by rank, see rivals.py.
    metrics: dict[str, dict[str, float]] = {}
    details: dict[str, Any] = {}  # of the test: intervals, and results by group
    curve: list[dict[str, float]] = []
    epochs: int = 0
    seconds: dict[str, float] = {}
    setup_seconds: float = 0.0  # the part of the fit before its first step

    @property
    def test_name(self) -> str:
        return f"the rows newer than {self.start}" if self.start else self.protocol.describe()


def run_folder(dataset: str, name: str) -> Path:
    return _dataset_folder(dataset) / check_name(name, "run")


def read_info(folder: Path) -> RunInfo:
    try:
        stored = json.loads((folder / INFO_FILE).read_bytes())
        check_format(f"Run {folder.name}", stored["format"], FORMAT)
        return RunInfo.model_validate(stored)
    except (ValueError, KeyError, TypeError, FileNotFoundError) as error:
        raise KgrecError(
            f"{folder} is damaged or is not a kgrec run. Copy it again, or delete it."
        ) from error


def list_runs(dataset: str) -> list[RunInfo]:
    """Oldest first."""
    folders = _dataset_folder(dataset).glob(f"*/{INFO_FILE}")
    return sorted((read_info(file.parent) for file in folders), key=lambda info: info.created)


def runs_with_users(dataset: str) -> list[Path]:
    """The runs that hold users' ids and vectors."""
    names = (info.name for info in list_runs(dataset) if info.settings.get("user_vector"))
    return [run_folder(dataset, name) for name in names]


def find_run(dataset: str, name: str) -> Path:
    folder = run_folder(dataset, name)
    if not folder.is_dir():
        saved = ", ".join(info.name for info in list_runs(dataset))
        raise KgrecError(
            f"No run {name} of {dataset} is saved on this machine. "
            + (f"Choose from: {saved}." if saved else "Make one with `kgrec train`.")
        )
    return folder


def rating_run(dataset: str, published: str | None) -> str:
    """The published run if it predicts ratings, and else the newest run that does."""
    names = [info.name for info in list_runs(dataset) if info.rates]
    if not names:
        raise KgrecError(
            f"No run of {dataset} on this machine predicts ratings. If the data has ratings, make "
            "one with `kgrec train --model hybrid`; add --no-publish to keep the present lists."
        )
    return published if published in names else names[-1]


def checkpoint_file(dataset: str, digest: str, *job: object) -> Path:
    """Where an unfinished training is kept. It goes when the dataset's runs are deleted."""
    key = hashlib.sha256(repr(job).encode()).hexdigest()[:16]
    return _dataset_folder(dataset) / _CHECKPOINTS / f"{digest[:16]}-{key}.safetensors"


def delete_unfinished(dataset: str, *, but_digest: str = "") -> None:
    """Delete the checkpoints, unless they are of this data, and what killed saves left."""
    folder = _dataset_folder(dataset)
    with writing():
        for draft in [*folder.rglob(f"{DRAFT_PREFIX}*")]:
            shutil.rmtree(draft, ignore_errors=True)
        for checkpoint in folder.glob(f"{_CHECKPOINTS}/*"):
            if checkpoint.name.partition("-")[0] != but_digest[:16]:
                checkpoint.unlink(missing_ok=True)


def writing() -> FileLock:
    """Held while a run or a checkpoint is written, so any draft seen under it is abandoned."""
    runs_dir().mkdir(parents=True, exist_ok=True)
    return FileLock(runs_dir() / ".lock")


def delete_runs(dataset: str, name: str | None = None) -> None:
    folder = _dataset_folder(dataset) if name is None else run_folder(dataset, name)
    if folder.exists():
        shutil.rmtree(folder)


def new_name(dataset: str, model: str, wanted: str | None, elsewhere: Collection[str]) -> str:
    """`wanted`, or the model's name and a number. A run never takes the place of another."""

    def is_free(name: str) -> bool:
        return name not in elsewhere and not run_folder(dataset, name).exists()

    if wanted is None:
        return next(filter(is_free, (f"{model}-{number}" for number in itertools.count(1))))
    if not is_free(wanted):
        raise KgrecError(
            f"{dataset} already has a run {wanted}. Choose another name, or remove that one with "
            f"`kgrec drop --dataset {dataset} --run {wanted}`."
        )
    return wanted


def _dataset_folder(dataset: str) -> Path:
    return runs_dir() / check_name(dataset, "dataset")
