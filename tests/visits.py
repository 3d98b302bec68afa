"""A made-up shop whose customers come back, with fashions, brands and regular purchases."""

from dataclasses import replace

import numpy as np
import pandas as pd

from kgrec.tables import Tables

DAY, START = 86_400, 1_300_000_000
ITEMS, DAYS = 120, 120


def shop_events(users=150, seed=0):
    """On a visit, a customer takes the hit of those days, two of their brand, and their staple."""
    rng = np.random.default_rng(seed)
    rows = []
    for user in range(users):
        brand, staple = rng.integers(10), rng.integers(10)
        for day in np.sort(rng.choice(DAYS, 6, replace=False)):
            items = [100 + day // 6, *rng.choice(np.arange(10 + brand, 100, 10), 2), staple]
            time = START + day * DAY + rng.integers(3600)
            rows += [(f"u{user}", f"i{item}", rng.choice([4, 5, np.nan]), time) for item in items]
    return pd.DataFrame(rows, columns=["user", "item", "rating", "time"])


def shop(events=None):
    values = pd.DataFrame(
        [(f"i{item}", "brand", f"brand-{item % 10}") for item in range(10, 100)],
        columns=["item", "type", "id"],
    )
    return Tables(
        "shop",
        shop_events() if events is None else events,
        pd.DataFrame({"id": [f"i{item}" for item in range(ITEMS)]}),
        values,
        pd.DataFrame({"source": ["i10"], "target": ["i21"], "type": "goes_with"}),
        ordered=True,
        domain="product",
    ).tidy()


def stocked_shop():
    """The same with properties. Some items lack a price, and some a colour."""
    rng = np.random.default_rng(1)
    properties = {
        "item": [f"i{item}" for item in range(ITEMS)],
        "price": rng.choice([*np.arange(1, 60) / 2, np.nan, np.nan], ITEMS),
        "in_stock": rng.random(ITEMS) < 0.7,
        "colour": rng.choice(np.array(["Red", "Blue", "Green", "Black", None]), ITEMS),
    }
    return replace(shop(), properties=pd.DataFrame(properties))
