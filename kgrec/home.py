"""Where kgrec keeps its state and its downloads."""

import os
from contextlib import suppress
from pathlib import Path

import platformdirs


def home_dir() -> Path:
    """The managed database and the saved runs."""
    return _from_environment("KGREC_HOME", platformdirs.user_data_dir("kgrec"))


def runs_dir() -> Path:
    return home_dir() / "runs"


def saved_runs(dataset: str) -> dict[str, int]:
    """For each run of a dataset, when its folder last changed."""
    found = {}
    for folder in sorted((runs_dir() / dataset).glob("[!.]*")):
        with suppress(FileNotFoundError):
            found[folder.name] = folder.stat().st_mtime_ns
    return found


def cache_dir() -> Path:
    """Downloads, which several homes may share."""
    return _from_environment("KGREC_CACHE", platformdirs.user_cache_dir("kgrec"))


def _from_environment(variable: str, default: str) -> Path:
    return Path(os.environ.get(variable) or default).expanduser().resolve()
