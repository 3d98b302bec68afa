"""A simulated shop with views, carts and purchases: is it worth telling them apart?"""

from dataclasses import replace

import numpy as np
import pandas as pd

from benchmarks.bench import Bench
from benchmarks.next_visit import VISIT
from kgrec import Tables
from kgrec.data.export import to_heterodata
from kgrec.data.histories import Histories
from kgrec.data.visits import DAY
from kgrec.evaluation.splits import make_split
from kgrec.evaluation.validation import outcomes

_START, _DAYS, _VISITS = 1_600_000_000, 180, 6
_BRAND_SIZE, _BAIT_SHARE = 12, 0.1


def funnel_tables(users: int = 1500, items: int = 600, seed: int = 0) -> Tables:
    """Users buy from two brands, browse a third for fun, and look at bait that no one buys.

    Of what they look at in their own brands, they buy some at once, and more of what they have put
    in the cart on a later visit. They also buy things that they never looked at.
    """
    rng = np.random.default_rng(seed)
    by_brand = rng.permutation(items).reshape(-1, _BRAND_SIZE)
    bait, rows = np.arange(int(items * _BAIT_SHARE)), []
    for user in range(users):
        *own, idle = by_brand[rng.choice(len(by_brand), 3, replace=False)]
        liked, waiting = np.setdiff1d(own, bait), {}
        for day in np.sort(rng.choice(_DAYS, _VISITS, replace=False)):
            events = [(item, "purchase") for item, p in waiting.items() if rng.random() < p]
            events += [(item, "view") for item in (*rng.choice(idle, 3), *rng.choice(bait, 2))]
            waiting = {}
            for item in rng.choice(liked, 2):
                step = rng.choice(["view", "cart", "purchase"], p=[0.6, 0.2, 0.2])
                events += [(item, kind) for kind in dict.fromkeys(["view", step])]
                waiting[item] = {"view": 0.1, "cart": 0.5, "purchase": 0}[step]
            events += [(rng.choice(liked), "purchase")] * (rng.random() < 0.4)
            start = _START + day * DAY
            rows += [(f"u{user}", f"i{i}", k, start + 30 * n) for n, (i, k) in enumerate(events)]
    values = [(f"i{item}", "brand", f"b{n}") for n, own in enumerate(by_brand) for item in own]
    return Tables(
        "funnel",
        pd.DataFrame(rows, columns=["user", "item", "kind", "time"]),
        values=pd.DataFrame(values, columns=["item", "type", "id"]),
        ordered=True,
        domain="product",
    ).tidy()


def three_ways(tables: Tables, variant: str = "rcf", seeds: int = 1) -> tuple[Bench, dict]:
    """Each is asked for the same purchases of a last visit, among the items not yet bought."""
    data = to_heterodata(tables)
    split, found = make_split(data, VISIT), {}
    ways = {
        "kinds told apart": lambda rows: rows,
        "kinds ignored": _all_alike,
        "purchases only": Histories.goals,
    }
    for name, seen_as in ways.items():
        validation = replace(split.validation, histories=seen_as(split.validation.histories))
        own = replace(split, train=seen_as(split.train), validation=validation)
        models = (Bench(data, VISIT, own).fit(variant, seed) for seed in range(seeds))
        found[name] = [
            outcomes(lambda rows, model=model, seen_as=seen_as: model(seen_as(rows)), split.test)
            for model in models
        ]
    return Bench(data, VISIT, split), found


def kinds(users: int = 1500, seeds: int = 3) -> None:
    """rcf with kinds of event, against ignoring them and against dropping all but purchases."""
    bench, results = three_ways(funnel_tables(users), seeds=seeds)
    bench.print("Kinds of event", results)


def _all_alike(rows: Histories) -> Histories:
    return replace(rows.unmerged()[0], kind=None).merged()
