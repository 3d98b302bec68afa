"""The time and memory of each command, and of a model alone on a CPU or a GPU."""

import json
import math
import resource
import subprocess
import sys
import time
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import psutil
import torch

import kgrec
from benchmarks.datasets import load, source
from benchmarks.serving import print_latencies
from benchmarks.timing import print_table, scratch_home, timed, timed_process
from kgrec.data.histories import Histories
from kgrec.data.layout import INTERACTED, Stores
from kgrec.data.snapshot import read_stores
from kgrec.home import home_dir
from kgrec.models.registry import parse_variant
from kgrec.server import managed
from kgrec.serving.ranker import Ranker
from kgrec.terminal import notify
from kgrec.training.devices import pick_device
from kgrec.training.run import train_run

_EXPLAINED_USERS = 1000


def commands(dataset: str, model: str = "rcf", serving: float = 6, lists: bool = True) -> None:
    """Each command in turn from an empty home, and each way to serve for `serving` seconds.

    `--no-lists` ranks everyone only once, and not also in `recommend --all` and after the append.
    """
    name, _, given = model.partition(":")
    settings = [f"--set={setting}" for setting in given.split(",") if setting]
    rows = {}

    def run(label: str, *arguments: object) -> Any:
        printed, rows[label] = timed_process("-m", "kgrec", *arguments, "--json")
        if pid := managed.status().pid:
            rows[label]["server GB"] = psutil.Process(pid).memory_info().rss / 1e9
        answer = json.loads(printed)
        for part, seconds in answer.get("seconds", {}).items():
            rows[f"{label}: {part}"] = {"seconds": seconds}
        notify(f"{label}: {rows[label]}")
        return answer

    with scratch_home():
        run("ingest --dry-run", "ingest", *source(dataset).arguments(), "--dry-run")
        run("ingest", "ingest", *source(dataset).arguments())
        run("export", "export", "--out", home_dir() / "snapshot")
        run(
            "train --no-publish", "train", "--model", name, "--run=timed", "--no-publish", *settings
        )
        run("publish", "publish", "timed")
        if lists:
            run("recommend --all", "recommend", "--all", "--out", home_dir() / "all.csv")
        data = read_stores(home_dir() / "snapshot")
        user = data["user"].ids[0]
        item = run("recommend", "recommend", user)["items"][0]["id"]
        rows["python -c 'import torch'"] = timed_process("-c", "import torch")[1]
        run("why", "why", user, item)
        run("observe, the server's first", "observe", user, item)
        run("observe", "observe", data["user"].ids[1], item)
        _more_rows(data).to_csv(more := home_dir() / "more.csv", index=False)
        run("ingest --append", "ingest", "table", "--interactions", more, "--append")
        again = "train", "--model", name, "--from-published", *["--no-publish"] * (not lists)
        run("train --from-published", *again)
        print_table(f"{model} on {dataset}", rows)
        if serving:
            print_latencies(dataset, serving)


def _more_rows(data: Stores) -> pd.DataFrame:
    """A thousand, of a hundred known users, after all the others."""
    rng, latest = np.random.default_rng(0), data[INTERACTED].time.max().item()
    users = rng.choice(data["user"].ids, 100).repeat(10)
    rows = pd.DataFrame({"user": users, "item": rng.choice(data["item"].ids, len(users))})
    return rows.assign(time=int(latest) + 86_400 + rows.index) if math.isfinite(latest) else rows


def model_alone(
    dataset: str, model: str = "rcf", device: str = "cpu", longest: float = math.inf
) -> None:
    """Train, rank and explain without a database. Training ends after `longest` seconds."""
    data, (name, settings), where = load(dataset), parse_variant(model), pick_device(device)
    arguments = (data, name, name, settings, kgrec.Protocol(), 0, where)
    run, training = timed(train_run, *arguments, deadline=time.monotonic() + longest)
    ranker, histories, users = (
        Ranker(run),
        replace(Histories.of(data), later=True),
        data["user"].ids,
    )
    rows = torch.arange(min(len(users), _EXPLAINED_USERS))
    lists = ranker.recommend(users[: len(rows)], histories.select(rows), 10)
    seconds = {
        "training, with the test and the final fit": training,
        "an epoch": epoch_seconds(run.info.curve, run.info.setup_seconds),
        "everyone's top 10": timed(list, (top.cpu() for _, top, _ in ranker.top(histories, 10)))[1],
        f"{len(rows):,} lists with reasons": timed(list, lists)[1],
    }
    table: dict[str, Any] = {step: {"seconds": taken} for step, taken in seconds.items()}
    unit = 1e9 if sys.platform == "darwin" else 1e9 / 1024
    table["peak memory"] = {"GB": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / unit}
    if where.type == "cuda":
        table[torch.cuda.get_device_name()] = {"GB": torch.cuda.max_memory_allocated() / 1e9}
    print_table(f"{model} on {data.dataset}, {where}", table)


def epoch_seconds(curve: list[dict[str, float]], setup: float) -> float:
    """Without the set-up, and without the first stretch where there is a later one."""
    if not curve:  # the model is fitted in closed form
        return 0.0
    start = curve[0] if len(curve) > 1 else {"epoch": 0, "seconds": setup}
    return (curve[-1]["seconds"] - start["seconds"]) / (curve[-1]["epoch"] - start["epoch"])


def gpu(dataset: list[str] | None = None, device: str = "cuda") -> None:
    """The GPU's tests, then rcf alone and under torchrun. `--device cpu` rehearses it."""
    pick_device(device)
    tests = subprocess.run(
        [sys.executable, "-m", "pytest", "-m", "gpu"], cwd=Path(__file__).parents[1]
    )
    for name in dataset or ["ml-1m-half", "kkbox-simulated"]:
        model_alone(name, device=device)
    # The dashes keep torchrun from reading kgrec's options as its own.
    torchrun = ("-m", "torch.distributed.run", "--standalone", "--nproc-per-node=2", "-m", "--")
    with scratch_home():
        kgrec.save_snapshot(load(name), snapshot := home_dir() / "snapshot")
        train = ("kgrec", "train", "--snapshot", snapshot, "--device", device, "--set=epochs=3")
        print_table(
            f"rcf on {name}", {"3 epochs, 2 processes": timed_process(*torchrun, *train)[1]}
        )
    sys.exit(tests.returncode)
