"""What a shop's pages and campaigns cost: filters, stock, batches of events and audiences."""

import json
import time
from dataclasses import replace
from random import Random
from statistics import mean, median
from unittest.mock import patch
from urllib.request import Request, urlopen

import numpy as np
import pandas as pd

import kgrec
from benchmarks.datasets import source
from benchmarks.serving import service
from benchmarks.simulated import SEED, simulate
from benchmarks.timing import latency, print_table, scratch_home, timed, timed_process
from kgrec.serving import audience as shortlisting

_EVENTS, _CHANGES, _ITEMS, _AUDIENCE = 1000, 5, 3000, 100


def shop(dataset: str = "online-retail", seconds: float = 3) -> None:
    """The prices, the stock and the makers are drawn at random."""
    tables, rng = source(dataset).tables(), np.random.default_rng(SEED)
    items, users = tables.items["id"], tables.interactions["user"].unique()[:500].tolist()
    drawn = {"price": rng.lognormal(1, 1, len(items)), "maker": rng.integers(12, size=len(items))}
    properties = pd.DataFrame({"item": items, "in_stock": True, **drawn})
    with scratch_home():
        kgrec.ingest(replace(tables, properties=properties))
        kgrec.train()
        asked = {
            "stored": {},
            "computed": {"deny": [items[0]]},
            "filtered": {"where": ["price<2", "in_stock=true"]},
            "capped": {"max_per": "maker=1"},
        }
        with kgrec.Recommender() as recommender:
            rows = {
                name: latency(
                    lambda u, o=options: recommender.recommend(u, **o).to_dict(), users, seconds
                )
                for name, options in asked.items()
            }
        print_table(f"A user's list on {dataset}", rows)
        with service() as home:
            figures = _stock(home, users) | _events(home, users, items.tolist())
        print_table("Over HTTP", {name: {"seconds": taken} for name, taken in figures.items()})


def audiences(users: int = 100_000, items: int = 5) -> None:
    """The time of `audience` on simulated users, and its share of the exact best 100."""
    with scratch_home():
        kgrec.ingest(_many_users(users), max_edges=0)
        kgrec.train(settings={"epochs": 1}, run="timed", publish=False)
        asked, rows = [f"i{n}" for n in np.geomspace(1, _ITEMS - 1, items).astype(int)], {}
        with kgrec.Recommender(run="timed") as recommender:
            recommender.audience("i0")
            for item in asked:
                found, taken = timed(recommender.audience, item, k=_AUDIENCE)
                command = timed_process("-m", "kgrec", "audience", item, "--run", "timed")[1]
                with patch.object(shortlisting, "SHORTLIST", users):
                    exact = recommender.audience(item, k=_AUDIENCE)
                best = {each.user for each in exact.users}
                rows[item] = {
                    "seconds": taken,
                    "as a command": command["seconds"],
                    "of the exact": mean(float(each.user in best) for each in found.users),
                    "of their chances": sum(found.chances) / sum(exact.chances),
                }
        print_table(f"Audiences among {users:,} users, for a popular item down to a rare one", rows)


def _post(home: str, route: str, **fields: object) -> dict:
    sent = Request(
        f"{home}/{route}", json.dumps(fields).encode(), {"Content-Type": "application/json"}
    )
    with urlopen(sent) as response:
        return json.load(response)


def _stock(home: str, users: list[str]) -> dict[str, float]:
    """From the end of an append to the first of 20 lists in a row that lack the item."""

    def listed(user: str) -> list[str]:
        return [
            i["id"] for i in _post(home, "recommend", user=user, where="in_stock=true")["items"]
        ]

    delays = []
    for user in users[:_CHANGES]:
        item = listed(user)[0]
        kgrec.update_items([{"id": item, "in_stock": False}])
        changed, last_seen, without = time.perf_counter(), 0.0, 0
        while without < 20:
            without += 1
            if item in listed(user):
                last_seen, without = time.perf_counter() - changed, 0
        delays.append(last_seen)
    return {"until an item is gone, median": median(delays), "at worst": max(delays)}


def _events(home: str, users: list[str], items: list[str]) -> dict[str, float]:
    draw = Random(SEED)
    events = [
        {"user": draw.choice(users), "item": draw.choice(items), "id": n, "time": time.time()}
        for n in range(2 * _EVENTS)
    ]
    singly = timed(lambda: [_post(home, "observe", **event) for event in events[:_EVENTS]])[1]
    at_once = timed(_post, home, "events", events=events[_EVENTS:])[1]
    return {f"{_EVENTS:,} events one by one": singly, "as a batch": at_once}


def _many_users(users: int) -> kgrec.Tables:
    rng, item = np.random.default_rng(SEED), np.arange(_ITEMS)
    has = np.stack([item, rng.integers(_ITEMS // 20, size=_ITEMS)], 1)
    rows = simulate(3 + rng.poisson(9, users), (item + 20.0) ** -0.9, has, rng)
    gaps = pd.Series(rng.exponential(np.where(rng.random(len(rows)) < 0.3, 2e6, 60)))
    start = rng.uniform(1.6e9, 1.63e9, users)[rows["user"]]
    events = {
        "user": "u" + rows["user"].astype("str"),
        "item": "i" + rows["item"].astype("str"),
        "time": (start + gaps.groupby(rows["user"]).cumsum()).round(),
    }
    values = pd.DataFrame({"item": [f"i{n}" for n in item], "type": "brand", "id": has[:, 1]})
    return kgrec.Tables("many", pd.DataFrame(events), values=values, ordered=True)
