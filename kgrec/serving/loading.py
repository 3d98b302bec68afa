"""Where a saved run meets the graph: loading it, and feeding it histories."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import compress

import numpy as np
import pandas as pd

from kgrec.data.catalogue import without_histories
from kgrec.data.histories import Histories
from kgrec.data.layout import HAS, RELATED, Graph
from kgrec.errors import KgrecError
from kgrec.graph.connection.database import Database
from kgrec.graph.datasets import Dataset
from kgrec.graph.publish.runs import published_run
from kgrec.graph.read.lookup import stream_histories
from kgrec.models.growth import grow
from kgrec.results.explanation import PUBLISHED_ITEMS, Recommendations
from kgrec.serving.folders import folder_of
from kgrec.serving.ranker import Ranker
from kgrec.terminal import progress
from kgrec.training.devices import pick_device
from kgrec.training.run import Run, load_run
from kgrec.training.store import RunInfo


def run_for(db: Database, dataset: Dataset, name: str | None, device: str | None = None) -> Run:
    """The run of this name or, without one, the published run."""
    published = published_run(db, dataset)
    return load_run(folder_of(dataset, published, name), pick_device(device))


def ranker_for(db: Database, dataset: Dataset, name: str | None = None) -> Ranker:
    return ranker_of(db, dataset, run_for(db, dataset, name))


def ranker_of(db: Database, dataset: Dataset, run: Run) -> Ranker:
    """A run on the catalogue as it is now: with added and changed items, less the retired."""
    check_fits(info := run.info, dataset)
    has_same_items = (dataset.lineage, dataset.item_changes) == (info.lineage, info.item_changes)
    if not has_same_items and dataset.fingerprint != info.fingerprints[0]:
        from kgrec.exporting import export_catalogue  # imports PyG

        now = export_catalogue(db, dataset)
        if _facts(run.catalogue, dataset.retired) != _facts(now, dataset.retired):
            now["user"].update(run.catalogue.to_dict()["user"])
            now.event_kinds = run.model.catalogue.kinds
            model = grow(run.model, run.catalogue, now)
            run = replace(run, model=model, catalogue=without_histories(now, keep_users=True))
    ranker = Ranker(run, dataset.retired, dataset.wording, dataset.goal)
    ranker.follow(db, dataset)
    return ranker


def check_fits(info: RunInfo, dataset: Dataset) -> None:
    """A run serves the data that it was trained on, and whatever has grown from it."""
    if not {dataset.fingerprint, dataset.origin} & set(info.fingerprints):
        raise KgrecError(
            f"The run {info.name} was trained on other data than {dataset.name} now holds. "
            "Make a new one with `kgrec train`."
        )


def histories_of(
    db: Database, dataset: Dataset, ranker: Ranker, users: Sequence[str], later: bool = True
) -> Iterator[tuple[Sequence[str], Histories]]:
    with progress("Ranking", len(users)) as advance:
        for found in stream_histories(db, dataset, users):
            yield list(found), ranker.histories(list(found), list(found.values()), later)
            advance(len(found))


def recommend_users(
    db: Database, dataset: Dataset, ranker: Ranker, users: Sequence[str]
) -> Iterator[Recommendations]:
    for batch, histories in histories_of(db, dataset, ranker, users):
        yield from ranker.recommend(batch, histories, PUBLISHED_ITEMS)


def _facts(data: Graph, retired: Sequence[str]) -> tuple[object, ...]:
    """The items with their details, their values and their given edges, but for the retired."""
    items, values, types = data["item"], data["value"], data.relation_types
    ids, kept = np.array(items.ids, object), ~pd.Index(items.ids).isin(retired)
    details = zip(items.ids, items.names, items.year.nan_to_num().tolist(), strict=True)
    named = [(types[t], id_) for t, id_ in zip(values.type.tolist(), values.ids, strict=True)]
    has, related = data[HAS].edge_index.numpy(), data[RELATED].edge_index.numpy()
    item, value = has[:, kept[has[0]]]
    return (
        set(compress(details, kept)),
        set(zip(ids[item], map(named.__getitem__, value), strict=True)),
        sorted(zip(*ids[related[:, kept[related].all(0)]], strict=True)),
    )
