"""Where a saved run meets the graph: loading it, feeding it histories, and publishing it."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import compress

import numpy as np
import pandas as pd
from torch_geometric.data import HeteroData

from kgrec.api.served import CATALOGUE, catalogue_mark, folder_of
from kgrec.data.catalogue import without_histories
from kgrec.data.export import HAS, RELATED, to_heterodata
from kgrec.data.histories import Histories
from kgrec.errors import KgrecError
from kgrec.explain.explainer import Explainer
from kgrec.explain.explanation import PUBLISHED_ITEMS, Recommendations
from kgrec.graph import export
from kgrec.graph.database import Database
from kgrec.graph.datasets import Dataset, reading
from kgrec.graph.lookup import stream_histories
from kgrec.graph.recommendations import read_recommendations
from kgrec.graph.runs import RunRecord, publish, published_run
from kgrec.models.growth import grow
from kgrec.tables import Tables
from kgrec.terminal import progress
from kgrec.training.devices import pick_device
from kgrec.training.run import Run, load_run
from kgrec.training.store import RunInfo


def run_for(db: Database, dataset: Dataset, name: str | None = None) -> Run:
    """The run of this name or, without one, the published run."""
    return load_run(folder_of(dataset, published_run(db, dataset), name), pick_device())


def explainer_for(db: Database, dataset: Dataset, name: str | None = None) -> Explainer:
    return explainer_of(db, dataset, run_for(db, dataset, name))


def explainer_of(db: Database, dataset: Dataset, run: Run) -> Explainer:
    """A run on the catalogue as it is now: with added and changed items, less the retired."""
    check_fits(run.info, dataset)
    if dataset.fingerprint != run.info.fingerprints[0]:
        with reading(db, dataset):
            now = _read_catalogue(db, dataset)
        if _facts(run.catalogue, dataset.retired) != _facts(now, dataset.retired):
            now["user"].update(run.catalogue["user"].to_dict())
            model = grow(run.model, run.catalogue, now)
            run = replace(run, model=model, catalogue=without_histories(now, keep_users=True))
    return Explainer(run, dataset.retired)


def check_fits(info: RunInfo, dataset: Dataset) -> None:
    """A run serves the data that it was trained on, and whatever has grown from it."""
    if not {dataset.fingerprint, dataset.origin} & set(info.fingerprints):
        raise KgrecError(
            f"The run {info.name} was trained on other data than {dataset.name} now holds. "
            "Make a new one with `kgrec train`."
        )


def record_of(info: RunInfo) -> RunRecord:
    about = info.model_dump(mode="json", include={"seed", "protocol", "created", "digest", "given"})
    return RunRecord(info.name, info.model, info.settings | about, info.metrics)


def publish_run(db: Database, dataset: Dataset, run: Run) -> None:
    """Write every user's top items with their reasons, and make them the published ones."""
    explainer, record = explainer_of(db, dataset, run), record_of(run.info)
    record.config[CATALOGUE] = catalogue_mark(dataset)

    def for_users(db: Database, users: Sequence[str]) -> Iterator[Recommendations]:
        return recommend_users(db, dataset, explainer, users)

    def for_everyone() -> Iterator[Recommendations]:
        yield from for_users(db, export.list_users(db, dataset))  # listed once the lock is held

    published = publish(db, dataset, record, for_everyone(), for_users)
    # Neo4j plans the query now, and not during the first `recommend`.
    for user in db.run("lookup/some_users", load=dataset.load)[:1]:
        read_recommendations(db, published, user["id"], 1)


def histories_of(
    db: Database, dataset: Dataset, explainer: Explainer, users: Sequence[str]
) -> Iterator[tuple[Sequence[str], Histories]]:
    with progress("Ranking", len(users)) as advance:
        for found in stream_histories(db, dataset, users):
            yield list(found), explainer.histories(list(found), list(found.values()))
            advance(len(found))


def recommend_users(
    db: Database, dataset: Dataset, explainer: Explainer, users: Sequence[str]
) -> Iterator[Recommendations]:
    for batch, histories in histories_of(db, dataset, explainer, users):
        yield from explainer.recommend(batch, histories, PUBLISHED_ITEMS)


def _read_catalogue(db: Database, dataset: Dataset) -> HeteroData:
    tables = Tables(
        dataset.name,
        pd.DataFrame(),
        export.read_items(db, dataset),
        export.read_values(db, dataset),
        export.read_relations(db, dataset, derived=False, by_hand=True),
        ordered=dataset.ordered,
        domain=dataset.domain,
    )
    return to_heterodata(tables.tidy())


def _facts(data: HeteroData, retired: Sequence[str]) -> tuple[object, ...]:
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
