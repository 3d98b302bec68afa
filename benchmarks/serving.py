"""The latency of serving: from Python, from Cypher and over HTTP.

The histories are those of randomly drawn users, with their ratings, sent as a stranger's. The HTTP
client runs on the same cores as the service.
"""

import asyncio
import json
import random
import re
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import cycle
from math import isnan

import aiohttp

import kgrec
from benchmarks.timing import Figures, latency, percentiles, print_table
from kgrec.graph.connection.database import connect
from kgrec.graph.datasets import find_dataset
from kgrec.graph.read.export import list_users
from kgrec.graph.read.lookup import find_histories

_RATE = 200  # requests a second
_SAMPLE = 500
_CLIENTS = 16


def print_latencies(dataset: str, seconds: float) -> None:
    """This observes, so it is for a scratch home."""
    with connect() as db, kgrec.Recommender(dataset) as recommender:
        current = find_dataset(db, dataset)
        everyone = sorted(list_users(db, current))
        users = random.Random(0).sample(everyone, min(_SAMPLE, len(everyone)))
        requests = [
            {"history": list(own.items), "ratings": [None if isnan(r) else r for r in own.ratings]}
            for own in find_histories(db, current, users).values()
        ]
        items = [request["history"][0] for request in requests]
        calls = {
            "recommend for a history": (lambda r: recommender.recommend(**r).to_dict(), requests),
            "recommend for a user": (lambda user: recommender.recommend(user).to_dict(), users),
            "why": (lambda user: recommender.why(user, items[0]).to_dict(), users),
            "similar": (lambda item: recommender.similar(item).to_dict(), items),
            "the why query": (
                lambda user: db.run("browser/why", dataset=dataset, user=user, item=None),
                users,
            ),
            "observe": (lambda pair: recommender.observe(*pair), zip(users, items, strict=True)),
        }
        rows = {name: latency(*call, seconds) for name, call in calls.items()}
    with service() as home:
        bodies = [json.dumps(request).encode() for request in requests]
        rows |= asyncio.run(_over_http(f"{home}/recommend", bodies, seconds))
    print_table(f"Serving {dataset}", rows)


@contextmanager
def service() -> Iterator[str]:
    command = [sys.executable, "-m", "kgrec", "serve", "--port=0"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            for line in process.stderr:
                if serving := re.match(r"Serving .* at (\S+)", line):
                    yield serving[1]
                    return
                print(line, end="", file=sys.stderr)
            raise kgrec.KgrecError("`kgrec serve` did not start.")
        finally:
            process.terminate()


async def _over_http(url: str, bodies: list[bytes], seconds: float) -> dict[str, Figures]:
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
        rows = {}
        for count in (1, 4, _CLIENTS):
            clients = await asyncio.gather(*(keep_sending(seconds) for _ in range(count)))
            times = [taken for client in clients for taken in client]
            rows[f"HTTP, {count} at once"] = percentiles(times) | {"a second": len(times) / seconds}

        # Random arrivals that wait for no answer, each timed from when it was due.
        draw, due, sent = random.Random(0), clock(), []
        for _ in range(int(_RATE * seconds)):
            due += draw.expovariate(_RATE)
            await asyncio.sleep(due - clock())
            sent.append(asyncio.create_task(send(due)))
        rows[f"HTTP, {_RATE} random arrivals a second"] = percentiles(await asyncio.gather(*sent))
    return rows
