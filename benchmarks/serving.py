"""The latency of serving: from Python, from Cypher and over HTTP.

The histories are the last 20 items of randomly drawn users, with their ratings, sent as a
stranger's. The HTTP client runs on the same cores as the service.
"""

import asyncio
import random
import re
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import chain, cycle, islice, product
from math import inf, isnan
from urllib.parse import urlencode

import aiohttp
import uvloop

import kgrec
from benchmarks.timing import Figures, latency, percentiles, print_table, timed
from kgrec.graph.connection.database import connect
from kgrec.graph.datasets import find_dataset
from kgrec.graph.read.export import list_users
from kgrec.graph.read.lookup import find_histories

_SAMPLE, _HISTORY = 500, 20
_CLIENTS, _WRITERS = 4, 8
_BARE = """
import fastapi, socket, sys, uvicorn
app = fastapi.FastAPI()
@app.get("/")
async def bare():
    return {}
listener = socket.create_server(("127.0.0.1", 0))
listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
print(f"Serving nothing at http://127.0.0.1:{listener.getsockname()[1]}", file=sys.stderr)
uvicorn.Server(uvicorn.Config(app, access_log=False, log_level="warning")).run([listener])
"""

Request = tuple[str, object]  # an address, and what is posted to it or None


def print_latencies(dataset: str, seconds: float) -> None:
    """This observes, so it is for a scratch home."""
    with connect() as db, kgrec.Recommender(dataset) as recommender:
        current = find_dataset(db, dataset)
        everyone = sorted(list_users(db, current))
        users = random.Random(0).sample(everyone, min(_SAMPLE, len(everyone)))
        requests = [
            {
                "history": own.items[-_HISTORY:],
                "ratings": [None if isnan(r) else r for r in own.ratings[-_HISTORY:]],
            }
            for own in find_histories(db, current, users).values()
        ]
        items = [request["history"][0] for request in requests]
        calls = {
            "recommend for a history": (lambda r: recommender.recommend(**r), requests),
            "recommend for a user": (lambda user: recommender.recommend(user), users),
            "why": (lambda user: recommender.why(user, items[0]), users),
            "similar": (lambda item: recommender.similar(item), items),
            "the why query": (
                lambda user: db.run("browser/why", dataset=dataset, user=user, item=None),
                users,
            ),
            "observe": (lambda pair: recommender.observe(*pair), zip(users, items, strict=True)),
        }
        rows = {name: latency(*call, seconds) for name, call in calls.items()}
    with service("-c", _BARE) as home:
        rows["HTTP: a bare FastAPI route"] = _over_http(home, [("/", None)], seconds)
    with service() as home:
        stored = [(f"/recommend?{urlencode({'user': user})}", None) for user in users]
        typed = [("/recommend", request) for request in requests]
        pairs = product(dict.fromkeys(items), users)
        events = [("/observe", {"user": user, "item": item}) for item, user in islice(pairs, 9999)]
        rows |= {
            "HTTP: a typed history": _over_http(home, typed, seconds),
            "HTTP: a stored user, the first time": _over_http(home, stored, 0),
            "HTTP: a stored user": _over_http(home, stored, seconds),
            f"HTTP: observe, {_WRITERS} writers": _over_http(home, events, seconds, _WRITERS),
        }
    print_table(f"Serving {dataset}", rows)


@contextmanager
def service(*arguments: str) -> Iterator[str]:
    command = [sys.executable, *(arguments or ("-m", "kgrec", "serve", "--port=0"))]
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


def _over_http(
    home: str, requests: Sequence[Request], seconds: float, clients: int = _CLIENTS
) -> Figures:
    """Round and round after a warm-up or, without `seconds`, each request once."""
    clock, upcoming = time.perf_counter, cycle(requests) if seconds else iter(requests)

    async def client(end: float) -> list[float]:
        times = []
        async with aiohttp.ClientSession(home, raise_for_status=True) as session:
            for address, body in upcoming:
                started, send = clock(), session.post if body else session.get
                async with send(address, json=body) as response:
                    await response.read()
                times.append(clock() - started)
                if clock() > end:
                    break
        return times

    async def together(end: float) -> list[float]:
        return [*chain(*await asyncio.gather(*(client(end) for _ in range(clients))))]

    if seconds:
        uvloop.run(together(clock() + seconds / 2))
    times, taken = timed(uvloop.run, together(clock() + (seconds or inf)))
    return percentiles(times) | {"a second": len(times) / taken}
