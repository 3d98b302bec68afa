"""A month as a team would run it, with the service answering throughout."""

import re
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from threading import Event

import numpy as np
import pandas as pd
import pytest
import requests
from graphs import content
from kgrec.loaders import table

import kgrec

DAY, START = 86_400, 1_700_000_000
GENRES = ["folk", "jazz", "rock", "soul"]
QUICK = {"epochs": 3, "dim": 16, "batch_size": 256}
HIT = "the-hit"


class Shop:
    """Plays the world, and keeps its own record of the facts."""

    def __init__(self):
        self.rng = np.random.default_rng(0)
        self.genres = {f"i{n}": GENRES[n % 4] for n in range(80)}
        self.names = {item: item.upper() for item in self.genres}
        self.users = [f"u{n}" for n in range(60)]
        self.rows, self.retired = [], set()

    def items(self, ids):
        rows = [(item, self.names[item], self.genres[item]) for item in ids]
        return pd.DataFrame(rows, columns=["item", "title", "genre"])

    def pick(self, user):
        own = GENRES[int(user[1:]) % 4]
        offered = [item for item in self.genres if item not in {*self.retired, HIT}]
        return str(self.rng.choice([item for item in offered if self.genres[item] == own]))

    def events(self, day, count, hit_by=()):
        pairs = [(user, self.pick(user)) for user in map(str, self.rng.choice(self.users, count))]
        rows = pd.DataFrame(pairs + [(user, HIT) for user in hit_by], columns=["user", "item"])
        rows["rating"] = self.rng.integers(3, 6, len(rows))
        rows["time"] = START + day * DAY + np.arange(len(rows))
        self.rows.append(rows)
        return rows


@pytest.fixture
def shop(database):
    shop = Shop()
    kgrec.ingest(table.load(shop.events(0, 400), items=shop.items(shop.genres)), dataset="shop")
    kgrec.train(settings=QUICK)
    return shop


@pytest.fixture
def ask(shop):
    """Calls the service, which a thread keeps asking too. Every call must succeed."""
    command = [sys.executable, "-m", "kgrec", "serve", "--port=0", "--workers=2"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        home, done = re.search(r"http://\S+", process.stderr.readline())[0], Event()

        def ask(path, **fields):
            with requests.Session() as session:
                session.trust_env = False
                method = "POST" if fields else "GET"
                response = session.request(method, home + path, json=fields or None, timeout=60)
            assert response.status_code == 200, response.text
            return response.json()

        def keep_asking():
            while not done.wait(0.5):
                assert len(ask("/recommend", user="u0")["items"]) == 10
                assert len(ask("/recommend", history=["i0", "i4"], ratings=[5, 4])["items"]) == 10
                ask("/why", user="u1", item="i1")
                ask("/health")

        with ThreadPoolExecutor(1) as pool:
            asking = pool.submit(keep_asking)
            yield ask
            done.set()
        process.terminate()
        asking.result()


def test_thirty_days(shop, ask, database):
    rng, fans = shop.rng, iter(shop.users[10:])
    for day in range(1, 31):
        changed = [f"i{n}" for n in rng.integers(8, 80, 2) if f"i{n}" not in shop.retired]
        for item in changed:
            shop.genres[item] = str(rng.choice(GENRES))
            shop.names[item] = f"{item} of day {day}"
        new = HIT if day == 24 else f"new-{day}"
        shop.genres[new], shop.names[new] = GENRES[day % 4], new.title()
        shop.users.append(f"u{100 + day}")
        hit_by = [next(fans) for _ in range(5 * (day >= 24))]
        rows = shop.events(day, 12, [user for user in hit_by if user in shop.users])
        kgrec.ingest(table.load(rows, items=shop.items([*changed, new])), append=True)

        if day % 3 == 0:
            files = [rows for rows in shop.rows if "observed" not in rows]
            again = kgrec.ingest(table.load(files[rng.integers(len(files))]), append=True)
            assert again.outcome == "unchanged"
        if day % 5 == 0:
            kgrec.forget(users=[shop.users.pop(rng.integers(2, 10))])
        if day % 7 == 0:
            shop.retired.add(item := f"i{rng.integers(8, 80)}")
            kgrec.forget(items=[item])

        user = f"u{200 + day}"  # an observation has the clock's time, so no file has these users
        for item in map(shop.pick, [user] * 2):
            ask("/observe", user=user, item=item, rating=4)
            seen = "MATCH (:KgUser {id: $user})-[r:INTERACTED]->({id: $item}) RETURN r.time AS time"
            (edge,) = kgrec.query(seen, user=user, item=item)
            observed = {"user": user, "item": item, "rating": 4, "observed": True}
            shop.rows.append(pd.DataFrame([observed | edge]))
        assert kgrec.train(settings=QUICK, seed=day, from_published=day % 4 > 0).published

    deadline = time.monotonic() + 60
    while ask("/health")["run"] != "rcf-31":
        assert time.monotonic() < deadline
        time.sleep(0.1)
    rows = pd.concat(shop.rows, ignore_index=True)
    others = sorted({*shop.users} & {*rows["user"]} - {*rows["user"][rows["item"] == HIT]})
    lists = [[item["id"] for item in ask("/recommend", user=user)["items"]] for user in others]
    assert sum(HIT in listed for listed in lists) > len(others) / 2

    kept = (rows["user"].isin(shop.users) | rows["observed"].notna()) & ~rows["item"].isin(
        shop.retired
    )
    items = shop.items(item for item in shop.genres if item not in shop.retired)
    kgrec.ingest(table.load(rows[kept].drop(columns="observed"), items=items), dataset="fresh")
    lived, fresh = (content(database, name) for name in ("shop", "fresh"))
    del lived["fingerprint"], fresh["fingerprint"]  # which does not cover observations
    assert lived == fresh
