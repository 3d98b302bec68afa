"""A recommender in memory, which needs no database until it is published."""

import json
from collections.abc import Mapping
from dataclasses import fields, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import pandas as pd

from kgrec.api.datasets import datasets, ingest
from kgrec.api.training import publish
from kgrec.data.export import to_heterodata
from kgrec.errors import KgrecError
from kgrec.evaluation.protocol import Protocol
from kgrec.files import check_format, replacing
from kgrec.graph.write.fingerprint import fingerprint
from kgrec.ingestion.checks import prepared
from kgrec.ingestion.frames import read_tables
from kgrec.models.registry import settings_for
from kgrec.names import safe_name
from kgrec.serving.in_memory import InMemory
from kgrec.serving.verbs import Verbs
from kgrec.tables import Tables
from kgrec.training.devices import pick_device
from kgrec.training.run import Run, load_run, train_run
from kgrec.training.store import RunInfo

FORMAT = 1
_ABOUT_FILE = "tables.json"
_FRAMES = [each.name for each in fields(Tables) if each.type is pd.DataFrame]
_PLAIN = ("name", "ordered", "domain", "goal")


class LocalRecommender(Verbs):
    """What `fit` and `load` return. It answers as a `Recommender` does, and stores nothing."""

    def __init__(self, tables: Tables, run: Run) -> None:
        self._tables, self._trained, self._source = tables, run, InMemory(tables, run)

    @property
    def info(self) -> RunInfo:
        """The settings and the test's metrics."""
        return self._trained.info

    def save(self, folder: Path | str) -> Path:
        """Into a new folder. It holds the tables too, with every user's history."""
        if (folder := Path(folder)).exists() and (folder.is_file() or any(folder.iterdir())):
            raise KgrecError(f"{folder} exists. Remove it, or give another name.")
        with replacing(folder) as draft:
            self._trained.write(draft)
            for name in _FRAMES:
                getattr(self._tables, name).to_parquet(draft / f"{name}.parquet", index=False)
            about = {"format": FORMAT} | {name: getattr(self._tables, name) for name in _PLAIN}
            (draft / _ABOUT_FILE).write_text(json.dumps(about), encoding="utf-8")
        return folder

    def publish(self, dataset: str | None = None) -> RunInfo:
        """Write the run into the graph, and first the tables, unless the dataset exists."""
        name = dataset or self.info.dataset
        if name not in (each.name for each in datasets()):
            ingest(self._tables, dataset=name)
        with TemporaryDirectory() as scratch:
            self._trained.write(folder := Path(scratch, "run"))
            return publish(folder, dataset=name)

    def state(self) -> InMemory:
        return self._source


def fit(
    data: Tables | pd.DataFrame | Path | str,
    model: str = "rcf",
    *,
    settings: Mapping[str, object] | None = None,
    seed: int = 0,
    protocol: Protocol | None = None,
    device: str | None = None,
    **options: Any,
) -> LocalRecommender:
    """Train on tables, or on interactions with the `options` of `ingest table`, in memory."""
    chosen, on = settings_for(model, settings or {}), pick_device(device)
    if not isinstance(data, Tables):
        data = read_tables(interactions=data, **options)
    elif options:
        raise KgrecError(f"{min(options)} is for reading a data frame. These tables are read.")
    tables = prepared(replace(data, name=safe_name(data.name)), append=False)
    export = to_heterodata(tables)
    # As an ingest of the same tables would have them, so that the run fits that dataset.
    export.fingerprints, export.next_seq = [fingerprint(tables)], len(tables.interactions)
    run = train_run(export, f"{safe_name(model)}-fit", model, chosen, protocol, seed, on)
    return LocalRecommender(tables, run)


def load(folder: Path | str, *, device: str = "cpu") -> LocalRecommender:
    """What `LocalRecommender.save` wrote."""
    folder = Path(folder)
    try:
        about = json.loads((folder / _ABOUT_FILE).read_bytes())
        check_format(f"The recommender in {folder}", about.pop("format"), FORMAT)
        frames: dict[str, Any] = {
            name: pd.read_parquet(folder / f"{name}.parquet") for name in _FRAMES
        }
        tables = Tables(**about, **frames)
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise KgrecError(
            f"{folder} holds no whole recommender. Give one that `save` wrote."
        ) from error
    return LocalRecommender(tables, load_run(folder, pick_device(device)))
