"""Each stage through the Python API, in a process of its own so that its peak memory is its own.

    python -m benchmarks.speed.api_stages JOB_AS_JSON

The clock starts after the imports, and the figures go to standard output.
"""

import json
import os
import sys
import time
from collections.abc import Callable
from contextlib import redirect_stdout
from importlib import import_module
from typing import TYPE_CHECKING, Any

os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")  # as the `kgrec` command does

import kgrec
from benchmarks.speed.meter import Figures
from benchmarks.speed.plan import EXPLAINED_USERS, Job, epoch_figures, epochs_for, source_of
from benchmarks.speed.workspace import Workspace

if TYPE_CHECKING:
    from kgrec.data.histories import Histories
    from kgrec.serving.ranker import Ranker

_SERVING_SECONDS = 6  # for each of the main figures
_SHORT_HISTORY = 20


def parse(job: Job) -> Figures:
    source = source_of(job.size)
    import_module(f"kgrec.loaders.{source.loader}")
    tables, seconds = _timed(lambda: source.tables().tidy())
    return {"seconds": seconds, "interactions": len(tables.interactions)}


def rates(job: Job) -> Figures:
    from benchmarks import database_rates

    tables = source_of(job.size).tables()
    return {"rates": database_rates.measure(tables, rounds=3, max_edges=200_000)}


def ingest(job: Job) -> Figures:
    result, seconds = _timed(kgrec.ingest, source_of(job.size).tables(), dataset=job.size)
    return {"seconds": seconds, "parts": result.seconds}


def export(job: Job) -> Figures:
    return {"seconds": _timed(kgrec.export, job.size)[1]}


def snapshot(job: Job) -> Figures:
    """The export, made from the files so that the models' stages need no database."""
    from kgrec.data.export import to_heterodata
    from kgrec.data.histories import Histories
    from kgrec.graph.write.fingerprint import fingerprint
    from kgrec.ingestion.storable import storable

    tables, place = storable(source_of(job.size).tables()), Workspace.current(job.size)
    data = to_heterodata(tables)
    data.fingerprints = [fingerprint(tables)]
    histories = Histories.of(data)
    user = histories.lengths.median(0).indices
    seen = set(histories.select(user[None]).item.tolist())
    item = next(item for item in histories.item.split(1) if item.item() not in seen)
    place.sample.write_text(json.dumps([data["user"].ids[user], data["item"].ids[item]]))
    kgrec.save_snapshot(data, place.snapshot)
    return {}


def epoch(job: Job, longest: float) -> Figures:
    """A short training, which leaves the run that the later stages use."""
    import psutil
    import torch

    from kgrec.models.registry import settings_for
    from kgrec.training.devices import pick_device
    from kgrec.training.run import train_run

    data = kgrec.load_snapshot(Workspace.current(job.size).snapshot)
    settings, device = settings_for(job.model, epochs_for(job)), pick_device(job.device)
    arguments = (data, job.model, job.model, settings, kgrec.Protocol(), 0, device)
    estimate = psutil.Process().memory_info().rss
    run = train_run(*arguments, deadline=time.monotonic() + longest)
    run.save()
    figures = epoch_figures(run.info.model_dump())
    if device.type == "cpu":
        figures["estimated_bytes"] = estimate
    else:
        figures |= {
            "gpu": torch.cuda.get_device_name(),
            "gpu_bytes": torch.cuda.max_memory_allocated(),
        }
    return figures


def train(job: Job) -> Figures:
    given = {"snapshot": Workspace.current(job.size).snapshot, "device": job.device}
    trained, seconds = _timed(kgrec.train, job.model, run=f"{job.model}-whole", **given)
    return {"seconds": seconds, "parts": trained.seconds, "epochs": trained.info.epochs}


def rank(job: Job) -> Figures:
    ranker, histories, _ = _at_work(job)
    return {"seconds": _timed(lambda: [top.cpu() for _, top, _ in ranker.top(histories, 10)])[1]}


def explain(job: Job) -> Figures:
    import torch

    ranker, histories, users = _at_work(job)
    rows = torch.randperm(len(users), generator=torch.Generator().manual_seed(0))[:EXPLAINED_USERS]
    lists = ranker.recommend([users[row] for row in rows], histories.select(rows), 10)
    return {"seconds": _timed(list, lists)[1] * EXPLAINED_USERS / len(rows)}


def publish(job: Job) -> Figures:
    return {"seconds": _timed(kgrec.publish, job.model, dataset=job.size)[1]}


def serve(job: Job) -> Figures:
    from benchmarks import serving

    requests = serving.sample(job.size, _SHORT_HISTORY)[1]
    short = serving.over_http(job.size, None, requests, _SERVING_SECONDS)
    whole = serving.measure(job.size, None, _SERVING_SECONDS)
    return {"latencies": whole | {f"{_SHORT_HISTORY} items, {key}": short[key] for key in short}}


def peer(job: Job) -> Figures:
    return import_module("benchmarks.speed.race").peer(job)


def race(job: Job, seed: int) -> Figures:
    return import_module("benchmarks.speed.race").race(job, seed)


race_quick = race


def _at_work(job: Job) -> "tuple[Ranker, Histories, list[str]]":
    from kgrec.data.histories import Histories
    from kgrec.serving.ranker import Ranker
    from kgrec.training.devices import pick_device
    from kgrec.training.run import load_run

    place = Workspace.current(job.size)
    data = kgrec.load_snapshot(place.snapshot)
    run = load_run(place.run(job.model), pick_device(job.device))
    return Ranker(run), Histories.of(data), data["user"].ids


def _timed(step: Callable[..., Any], *arguments: Any, **keywords: Any) -> tuple[Any, float]:
    started = time.perf_counter()
    return step(*arguments, **keywords), time.perf_counter() - started


def main() -> None:
    fields, options = json.loads(sys.argv[1])
    job = Job(**fields)
    try:
        with redirect_stdout(sys.stderr):
            figures = globals()[job.function](job, **options)
    except kgrec.KgrecError as error:
        sys.exit(f"Error: {error}")
    print(json.dumps(figures))


if __name__ == "__main__":
    main()
