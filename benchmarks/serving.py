"""Time serving from a dataset's published run: in process, over HTTP, and `observe`.

python -m benchmarks.serving [--dataset NAME] [--run NAME] [--seconds 10] [--latest N] [--publish]

The histories are those of randomly drawn users, with their ratings, sent as a stranger's.
`observe` writes to users of its own, who are forgotten afterwards, but the dataset then counts as
changed: use a scratch KGREC_HOME.
"""

import argparse
import asyncio
import json
import os
import random
import re
import statistics
import subprocess
import sys
import time
import uuid
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from itertools import cycle, islice
from math import isnan

import aiohttp
import pandas as pd

import kgrec
from kgrec.graph.connection.database import connect
from kgrec.graph.datasets import find_dataset
from kgrec.graph.read.export import list_users
from kgrec.graph.read.lookup import find_histories
from kgrec.publishing.publish import publish_run
from kgrec.request import LONGEST_HISTORY
from kgrec.serving.loading import histories_of, ranker_for, run_for

RATE = 200  # requests a second
_SAMPLE = 500
_CLIENTS = 16
_OBSERVERS = 8

Figures = dict[str, float]
Request = dict[str, list]


def measure(
    dataset: str | None = None,
    run: str | None = None,
    seconds: float = 10,
    latest: int = LONGEST_HISTORY,
) -> Figures:
    """`observe` always uses the published run."""
    users, requests = sample(dataset, latest)
    figures = {"mean history": statistics.mean(len(r["history"]) for r in requests)}
    figures |= in_process(dataset, run, users, requests, seconds)
    figures |= over_http(dataset, run, requests, seconds)
    return figures | observing(dataset, requests, seconds)


def sample(dataset: str | None, latest: int = LONGEST_HISTORY) -> tuple[list[str], list[Request]]:
    with connect() as db:
        current = find_dataset(db, dataset)
        everyone = sorted(list_users(db, current))
        users = random.Random(0).sample(everyone, min(_SAMPLE, len(everyone)))
        found = find_histories(db, current, users)
    return users, [
        {
            "history": list(history.items[-latest:]),
            "ratings": [None if isnan(r) else r for r in history.ratings[-latest:]],
        }
        for history in found.values()
    ]


def in_process(
    dataset: str | None, run: str | None, users: list[str], requests: list[Request], seconds: float
) -> Figures:
    """One call at a time, up to the dict with its sentences."""
    with kgrec.Recommender(dataset, run) as recommender:
        item = recommender.recommend(**requests[0]).items[0].id
        calls = {
            "recommend": (lambda request: recommender.recommend(**request), requests, 1),
            "recommend for a user": (recommender.recommend, users, 0.3),
            "why": (lambda user: recommender.why(user, item), users, 0.2),
            "similar": (lambda request: recommender.similar(request["history"][0]), requests, 0.1),
        }
        figures = {}
        for name, (call, inputs, share) in calls.items():
            times = _timed(lambda given, call=call: call(given).to_dict(), inputs, share * seconds)
            figures |= _percentiles(name, times)
    return figures


def over_http(
    dataset: str | None, run: str | None, requests: list[Request], seconds: float
) -> Figures:
    """The client runs on the same cores as the service."""
    bodies = [json.dumps(request).encode() for request in requests]
    with _service(dataset, run) as home:
        return asyncio.run(_load(f"{home}/recommend", bodies, seconds))


def observing(dataset: str | None, requests: list[Request], seconds: float) -> Figures:
    """From the call to the commit, for users with real histories. Then several at once."""
    histories = {f"benchmark-{uuid.uuid4()}": r["history"] for r in requests[:20]}
    users, items = list(histories), [request["history"][0] for request in requests]
    rows = pd.Series(histories).explode().rename_axis("user").reset_index(name="item")
    with connect() as db:
        current = find_dataset(db, dataset)
    rows["time"] = time.time() if current.timed else None
    kgrec.ingest(kgrec.Tables(current.name, rows), dataset=current.name, append=True)
    try:
        with kgrec.Recommender(current.name) as recommender:
            pairs = list(zip(cycle(users), items))
            times = _timed(lambda pair: recommender.observe(*pair, 4), pairs, seconds)
        lost, rate = _observe_at_once(current.name, users[:2], items[:5])
    finally:
        kgrec.forget(users=users, dataset=current.name)
    return _percentiles("observe", times) | {
        "observations a second": rate,
        "observations lost": lost,
    }


def publishing(dataset: str | None = None, run: str | None = None) -> Figures:
    """Explaining everyone's top 10 alone; then publishing, which does that too and writes it."""
    with connect() as db:
        current = find_dataset(db, dataset)
        ranker, users = ranker_for(db, current, run), list_users(db, current)
        explaining = 0.0
        for batch, histories in histories_of(db, current, ranker, users):
            started = time.perf_counter()
            list(ranker.recommend(batch, histories, 10))
            explaining += time.perf_counter() - started
        loaded = run_for(db, current, run)
        started = time.perf_counter()
        publish_run(db, current, loaded)
    return {
        "users": len(users),
        "explain s": explaining,
        "publish s": time.perf_counter() - started,
    }


def _observe_at_once(dataset: str, users: list[str], items: list[str]) -> tuple[int, float]:
    """Each observer has a connection of its own, and all write to the same users and items."""

    def counted() -> int:
        return kgrec.query(
            "MATCH (d:KgDataset {name: $dataset}) UNWIND $users AS id "
            "MATCH (:KgUser {load: d.load, id: id})-[e:INTERACTED]->() RETURN sum(e.count) AS n",
            dataset=dataset,
            users=users,
        )[0]["n"]

    def observe_all(recommender: kgrec.Recommender) -> None:
        with recommender:
            for user, item in pairs:
                recommender.observe(user, item)

    pairs, before = [(user, item) for item in items for user in users], counted()
    observers = [kgrec.Recommender(dataset) for _ in range(_OBSERVERS)]
    for recommender in observers:
        recommender.recommend(history=items)
    started, sent = time.perf_counter(), _OBSERVERS * len(pairs)
    with ThreadPoolExecutor(_OBSERVERS) as pool:
        list(pool.map(observe_all, observers))
    rate = sent / (time.perf_counter() - started)
    return before + sent - counted(), rate


@contextmanager
def _service(dataset: str | None, run: str | None) -> Iterator[str]:
    command = [sys.executable, "-m", "kgrec", "serve", "--port=0"]
    command += [f"--{key}={value}" for key, value in (("dataset", dataset), ("run", run)) if value]
    environment = {key: value for key, value in os.environ.items() if key != "KGREC_TOKEN"}
    with subprocess.Popen(command, env=environment, stderr=subprocess.PIPE, text=True) as process:
        try:
            for line in process.stderr:
                if serving := re.match(r"Serving .* at (\S+)", line):
                    yield serving[1]
                    return
                print(line, end="", file=sys.stderr)
            raise kgrec.KgrecError("`kgrec serve` did not start.")
        finally:
            process.terminate()


async def _load(url: str, bodies: list[bytes], seconds: float) -> Figures:
    clock, upcoming = time.perf_counter, cycle(bodies)
    async with aiohttp.ClientSession(headers={"Content-Type": "application/json"}) as session:

        async def send(due: float) -> float:
            async with session.post(url, data=next(upcoming), raise_for_status=True) as response:
                await response.read()
            return clock() - due

        async def keep_sending(seconds: float) -> list[float]:
            end, times = clock() + seconds, []
            while clock() < end:
                times.append(await send(clock()))
            return times

        await asyncio.gather(*(keep_sending(seconds / 10) for _ in range(_CLIENTS)))  # to warm up
        figures = _percentiles("http, one client", await keep_sending(seconds / 4))

        # Random arrivals that wait for no answer, each timed from when it was due.
        draw, due, sent = random.Random(0), clock(), []
        for _ in range(int(RATE * seconds)):
            due += draw.expovariate(RATE)
            await asyncio.sleep(due - clock())
            sent.append(asyncio.create_task(send(due)))
        figures |= _percentiles(f"http at {RATE} a second", await asyncio.gather(*sent))

        for count in (4, _CLIENTS):
            started, name = clock(), f"http, {count} clients"
            clients = await asyncio.gather(*(keep_sending(seconds / 2) for _ in range(count)))
            times = [taken for client in clients for taken in client]
            figures[f"{name}, requests a second"] = len(times) / (clock() - started)
            figures |= _percentiles(name, times)
    return figures


def _timed(
    call: Callable[[object], object], inputs: Iterable[object], seconds: float
) -> list[float]:
    upcoming, times = cycle(inputs), []
    for given in islice(upcoming, 10):  # to warm up
        call(given)
    end = time.perf_counter() + seconds
    while (started := time.perf_counter()) < end or len(times) < 2:
        call(next(upcoming))
        times.append(time.perf_counter() - started)
    return times


def _percentiles(name: str, times: list[float]) -> Figures:
    cuts = statistics.quantiles(times, n=100, method="inclusive")
    return {f"{name} p50 ms": 1000 * cuts[49], f"{name} p95 ms": 1000 * cuts[94]}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--dataset")
    parser.add_argument("--run")
    parser.add_argument("--seconds", type=float, default=10, help="for each of the main figures")
    parser.add_argument("--latest", type=int, default=LONGEST_HISTORY, help="items of a history")
    parser.add_argument("--publish", action="store_true", help="time publishing the run, too")
    options = parser.parse_args()
    figures = publishing(options.dataset, options.run) if options.publish else {}
    figures |= measure(options.dataset, options.run, options.seconds, options.latest)
    print(json.dumps({name: round(value, 1) for name, value in figures.items()}, indent=2))


if __name__ == "__main__":
    main()
