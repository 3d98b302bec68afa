"""Exporting, training and publishing."""

import re
import time
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import pandas as pd
import torch
from torch_geometric.data import HeteroData

from kgrec import processes
from kgrec.data.snapshot import save_snapshot
from kgrec.errors import KgrecError
from kgrec.evaluation.protocol import Protocol
from kgrec.exporting import Snapshot, export_dataset, training_data
from kgrec.graph.connection.database import Database, connect
from kgrec.graph.connection.failures import DatabaseError
from kgrec.graph.datasets import Dataset, find_dataset, reading
from kgrec.graph.publish import runs as graph_runs
from kgrec.graph.read.export import list_users
from kgrec.ingestion.frames import read_tables
from kgrec.models.given import GIVEN
from kgrec.models.registry import protocol_for, settings_for
from kgrec.models.settings import Settings
from kgrec.publishing.given import given_run
from kgrec.publishing.guard import decide
from kgrec.publishing.publish import publish_run
from kgrec.serving.loading import check_fits, run_for
from kgrec.terminal import notify
from kgrec.training import store
from kgrec.training.continuing import continue_run, obstacle, without_latest
from kgrec.training.devices import pick_device
from kgrec.training.run import Run, digest_of, forget_in, load_run, train_run
from kgrec.training.store import RunInfo


@dataclass(frozen=True)
class Trained:
    info: RunInfo
    folder: Path
    published: bool
    outcome: str  # whether it was published and why, in words
    seconds: dict[str, float]


def export(dataset: str | None = None, *, out: Path | str | None = None) -> HeteroData:
    """A dataset as a PyG graph, saved as a snapshot too if `out` is given."""
    with connect() as db:
        data = export_dataset(db, find_dataset(db, dataset), derived=True)
    if out is not None:
        save_snapshot(data, out)
    return data


@processes.joined()
def train(
    model: str = "rcf",
    *,
    settings: Mapping[str, object] | None = None,
    dataset: str | None = None,
    snapshot: Snapshot | None = None,
    run: str | None = None,
    seed: int = 0,
    protocol: Protocol | None = None,
    device: str | None = None,
    publish: bool = True,
    from_published: bool = False,
) -> Trained:
    """Export, fit, evaluate, save and publish. From a snapshot, no database is touched.

    A training that was interrupted goes on from its checkpoint. With `from_published`, it goes on
    from the published run and its settings if it can, which is far sooner.
    """
    if from_published and (snapshot is not None or processes.count() > 1):
        raise KgrecError("--from-published goes with neither --snapshot nor torchrun.")
    chosen, on = settings_for(model, settings or {}), pick_device(device)
    started = time.perf_counter()
    data = training_data(dataset, snapshot)
    seconds = {"export": time.perf_counter() - started}

    in_graph = []
    if snapshot is None:
        with connect() as db:
            stored = graph_runs.stored_runs(db, find_dataset(db, data.dataset))
        in_graph = [record.name for record in stored.values()]
    name = store.new_name(data.dataset, model, run, in_graph)
    start = _published(data, model, on) if from_published else None
    if start and not settings:
        chosen = settings_for(model, start.info.given or {})
    notify(f"Training {model} on {data.dataset} ({on})")
    protocol = protocol_for([model], data, protocol)
    digest = digest_of(data)
    job = model, _all_that_is_set(chosen), seed, protocol, on.type, processes.count()
    checkpoint = store.checkpoint_file(data.dataset, digest, *job)
    trained = (start and _continued(start, data, chosen, name, seed)) or train_run(
        data, name, model, chosen, protocol, seed, on, checkpoint=checkpoint
    )
    info, first = trained.info, processes.is_first()
    if first:
        if run is None:  # another command may have taken the name meanwhile
            info.name = store.new_name(data.dataset, model, None, in_graph)
        trained.save()
        checkpoint.unlink(missing_ok=True)
    folder, started = store.run_folder(data.dataset, info.name), time.perf_counter()

    published, outcome = False, f"Not published. `kgrec publish {info.name}` does that."
    if snapshot is not None:
        outcome = f"Not published. Where the database is, run `kgrec publish {folder}`."
    else:
        with connect() as db:
            current = find_dataset(db, data.dataset)
            if first:
                store.delete_unfinished(data.dataset, but_digest=digest)
                _erase_forgotten(db, current, trained)
            if publish:  # every process takes part, since comparing may take a training
                incumbent = processes.gathered(graph_runs.published_run(db, current))[0]
                published, outcome = decide(incumbent, info, data, on)
            if published and first:
                publish_run(db, find_dataset(db, data.dataset), trained)
    seconds |= info.seconds | {"publish": time.perf_counter() - started}
    return Trained(info, folder, published, outcome, seconds)


def publish(
    source: pd.DataFrame | Path | str | None = None,
    *,
    run: Path | str | None = None,
    dataset: str | None = None,
) -> RunInfo:
    """Write a saved run into the graph: by its name, or its folder from another machine.

    Or any model's lists, as a frame or a file of user, item and score, under the name `run`.
    """
    is_lists = isinstance(source, pd.DataFrame) or (source is not None and Path(source).is_file())
    if not is_lists and (source is None) == (run is None):
        raise KgrecError(
            "Give a run's name or folder. Or give a table of lists, and a name for it."
        )
    with connect() as db:
        if is_lists:
            current = find_dataset(db, dataset)
            name = _new_name(db, current, GIVEN, None if run is None else str(run))
            loaded = given_run(db, current, name, _read_lists(source))
            loaded.save()
        else:
            current, name = _saved(db, Path(str(run if source is None else source)), dataset)
            loaded = run_for(db, current, name)
        _erase_forgotten(db, current, loaded)
        publish_run(db, current, loaded)
    return loaded.info


def _published(data: HeteroData, model: str, device: torch.device) -> Run | None:
    with connect() as db:
        try:
            run = run_for(db, find_dataset(db, data.dataset), None, str(device))
        except DatabaseError:
            raise
        except KgrecError:
            notify("Starting afresh: no published run opens on this machine.")
            return None
    if run.info.model != model:
        notify(f"Starting afresh: {run.info.name} is no run of {model}.")
    return run if run.info.model == model else None


def _continued(
    start: Run, data: HeteroData, settings: Settings, name: str, seed: int
) -> Run | None:
    is_same = settings.model_dump(exclude_unset=True) == (start.info.given or {})
    if why := obstacle(start, data) if is_same else f"{start.info.name} has other settings":
        notify(f"Starting afresh: {why}.")
        return None
    with connect() as db, reading(db, dataset := find_dataset(db, data.dataset)):
        newer = db.one("export/newer_pairs", load=dataset.load, since=start.info.next_seq)
    return continue_run(start, data, without_latest(data, *newer), name, seed)


def _saved(db: Database, run: Path, dataset: str | None) -> tuple[Dataset, str]:
    if (run / store.INFO_FILE).is_file():
        return _adopt(db, run, dataset)
    if len(run.parts) > 1:
        raise KgrecError(f"There is no run in {run}. Give a run's name or its folder.")
    return find_dataset(db, dataset), str(run)


def _new_name(db: Database, dataset: Dataset, model: str, wanted: str | None) -> str:
    in_graph = [stored.name for stored in graph_runs.stored_runs(db, dataset).values()]
    return store.new_name(dataset.name, model, wanted, in_graph)


def _read_lists(source: object) -> pd.DataFrame:
    try:
        rows = read_tables(interactions=source, rating_col="score").interactions
    except KgrecError as error:
        cause = re.split(r" Name one with|, or pass --", str(error))[0].removesuffix(".")
        raise KgrecError(f"Lists need the columns user, item and score: {cause}.") from None
    return rows.rename(columns={"rating": "score"})


def _all_that_is_set(settings: Settings) -> tuple[object, ...]:
    """A setting that is left out may take another value than its usual default."""
    glove = Path(getattr(settings, "glove", "")).expanduser()
    vectors = (glove.stat().st_size, glove.stat().st_mtime_ns) if glove.is_file() else None
    return settings, sorted(settings.model_fields_set), vectors


def _erase_forgotten(db: Database, dataset: Dataset, run: Run) -> None:
    """From a saved run that `forget` could not reach: it was in training, or elsewhere."""
    if run.model.knows_users:
        check_fits(run.info, dataset)
        with reading(db, dataset):
            gone = set(run.catalogue["user"].ids) - {"", *list_users(db, dataset)}
        if run.forget(gone):
            forget_in(store.run_folder(dataset.name, run.info.name), gone)


def _adopt(db: Database, folder: Path, dataset: str | None) -> tuple[Dataset, str]:
    """Copy a run into the home, where `why` will look for it."""
    run = load_run(folder, pick_device("cpu"))
    info = run.info
    current = find_dataset(db, dataset or info.dataset)
    check_fits(info, current)
    for saved in store.list_runs(current.name):
        if saved.created == info.created:
            return current, saved.name
    if store.run_folder(current.name, info.name).exists():
        info.name = store.new_name(current.name, info.model, None, ())
        notify(f"Another run has that name here, so this one is saved as {info.name}.")
    info.dataset = current.name
    run.save()
    return current, info.name
