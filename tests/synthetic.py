"""Made-up datasets, and short ways to train on them without a database."""

import numpy as np
import pandas as pd
import torch

from kgrec.data.export import to_heterodata
from kgrec.evaluation.protocol import Protocol
from kgrec.evaluation.splits import make_split
from kgrec.models.registry import build_model, protocol_for, settings_for
from kgrec.tables import Tables
from kgrec.training.run import train_run
from kgrec.training.trainer import train_model


def small_tables(ordered=True, users=24, items=40, seed=0):
    """Random data with all that a model can meet: hubs, rare values, given edges, gaps, ties."""
    rng = np.random.default_rng(seed)
    rows = [
        (f"u{user}", f"i{item}", rng.choice([1, 2, 3, 4, 5, np.nan]), 1e9 + time)
        for user in range(users)
        for length in [rng.integers(1, 14)]
        for item, time in zip(
            rng.choice(items - 2, length, replace=False),
            np.cumsum(rng.choice([0, 30, 90_000], length)),
            strict=True,
        )
    ]
    interactions = pd.DataFrame(rows, columns=["user", "item", "rating", "time"])
    values = [
        (f"i{item}", type_, f"{type_}-{value}")
        for item in range(1, items)
        for type_, pool, count in (
            ("genre", 4, 2),
            ("director", items // 2, 1),
            ("actor", 3 * items, 4),
        )
        for value in rng.choice(pool, rng.integers(0, count + 1), replace=False)
    ]
    given = [("i0", "i1", "sequel", None), ("i0", "i2", "sequel", None)]
    given += [("i1", "i0", "sequel", None), ("i3", "i4", "director", "uncredited")]
    return Tables(
        "small",
        interactions if ordered else interactions.drop(columns="time"),
        pd.DataFrame(
            {"id": [f"i{n}" for n in range(items)], "year": [None, *range(1961, 1960 + items)]}
        ),
        pd.DataFrame(values, columns=["item", "type", "id"]),
        pd.DataFrame(given, columns=["source", "target", "type", "value"]),
        ordered=ordered,
    ).tidy()


def planted_tables(type_="director", users=300, ordered=True, seed=0):
    """Each user takes most items from two values of one type. Returns the tables and the tastes."""
    rng = np.random.default_rng(seed)
    items = 240
    pools = {"director": 30, "actor": 30, "genre": 6}
    has = {name: rng.permutation(items) % size for name, size in pools.items()}
    rows, tastes = [], {}
    for user in range(users):
        liked = rng.choice(pools[type_], 2, replace=False)
        tastes[f"u{user}"] = {f"{type_}-{value}" for value in liked}
        chosen = rng.permutation(np.flatnonzero(np.isin(has[type_], liked)))[:10]
        chosen = rng.permutation(np.union1d(chosen, rng.choice(items, 4)))
        rows += [(f"u{user}", f"i{item}") for item in chosen]
    values = [(f"i{n}", name, f"{name}-{v}") for name in pools for n, v in enumerate(has[name])]
    tables = Tables(
        "planted",
        pd.DataFrame(rows, columns=["user", "item"]),
        values=pd.DataFrame(values, columns=["item", "type", "id"]),
        ordered=ordered,
        domain="movie",
    )
    return tables.tidy(), tastes


def quick_settings(model):
    if model.startswith(("ease", "popular", "trending", "repeat", "biases", "pmf")):
        return {}
    own = {
        "rcf": {"visit_steps": 30, "audience_rank": 8},
        "hybrid": {"sweeps": 8},
        "hybrid-paper": {"glove": "none", "word_dim": 8},
    }
    return {"epochs": 2, "dim": 8} | own.get(model, {})


def trained(tables, model="rcf", seed=0, protocol=None, device="cpu", **settings):
    chosen = settings_for(model, settings)
    data, protocol = to_heterodata(tables), protocol or Protocol()
    return train_run(data, "run", model, chosen, protocol, seed, torch.device(device))


def measured(tables, model="rcf", protocol=None, **settings):
    """The model as it is tested, before it has had the held-out rows."""
    data = to_heterodata(tables)
    split = make_split(data, protocol_for([model], data, protocol))
    chosen, cpu = settings_for(model, settings), torch.device("cpu")
    return train_model(model, chosen, data, split.train, split.validation, 0, cpu)[0]


def scrambled(name, data, train, **settings):
    """A model with random weights everywhere, so that no term hides behind a zero."""
    torch.manual_seed(0)
    model = build_model(name, data, settings_for(name, settings).for_size(len(train.item)))
    model.prepare(train)
    model.supplement(train)
    with torch.no_grad():
        for parameter in model.parameters():
            parameter.copy_(torch.randn_like(parameter) * 0.3)
    return model.eval()
