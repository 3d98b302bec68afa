"""Storing a dataset under a new load key."""

import json
import secrets
import time
from typing import Any

from kgrec.events import PAIR
from kgrec.graph.connection.database import Database
from kgrec.graph.connection.lock import Lock
from kgrec.graph.datasets import Dataset, save_dataset
from kgrec.graph.write import budget
from kgrec.graph.write.fingerprint import fingerprint
from kgrec.graph.write.labels import TypeNames, name_types, plain_labels, unclaimed
from kgrec.graph.write.properties import holds_properties
from kgrec.graph.write.summary import count_events
from kgrec.graph.write.writer import Writer, numbered
from kgrec.kinds import with_goal_first
from kgrec.properties import types_of
from kgrec.tables import Tables


def holds(db: Database, dataset: Dataset, tables: Tables, *, exactly: bool) -> bool:
    """Whether the dataset's content is these tables.

    The fingerprint covers no observations, properties or single events.
    """
    stored = (dataset.fingerprint, dataset.ordered, dataset.domain, dataset.goal)
    if stored != (fingerprint(tables), tables.ordered, tables.domain, tables.goal):
        return False
    return not exactly or (
        not dataset.observed
        and db.one("datasets/size", load=dataset.load)["events"] == count_events(tables)
        and holds_properties(db, dataset, tables)
    )


def store(
    lock: Lock,
    tables: Tables,
    *,
    replacing: Dataset | None,
    labels: bool | None,
    **settings: Any,
) -> dict[str, float]:
    """Write storable tables beside whatever the dataset holds now, then switch to them.

    `settings` are further fields of `Dataset`. Returns the seconds that it took to `write` the
    tables and to `materialize` the derived edges.
    """
    db, started = lock.db, time.perf_counter()
    types = name_types(tables.values["type"].unique(), tables.domain, {})
    content = fingerprint(tables)
    dataset = Dataset(
        name=lock.dataset,
        load=secrets.token_hex(4),
        ordered=bool(tables.ordered),
        domain=tables.domain,
        fingerprint=content,
        origin=content,
        choices=json.dumps(tables.choices),
        kinds=with_goal_first(tables.kinds, tables.goal),
        item_properties=json.dumps(types_of(tables.properties)),
        user_properties=json.dumps(types_of(tables.users)),
        labels=choose_labels(db, tables.domain, types, labels),
        timed=bool(tables.interactions["time"].count()),
        next_interaction=len(tables.interactions),
        next_item=len(tables.items),
        next_value=len(tables.values),
        **settings,
    )
    lock.mark(db, dataset.load)
    users = tables.user_ids
    write = Writer(db, dataset)
    write.types(types, tables.relations)
    write.items(numbered(tables.items))
    write.values(tables.values.drop_duplicates(["type", "id"]), numbered(tables.values), types)
    write.parents(tables.parents)
    write.relations(tables.relations)
    write.properties("item", tables.properties)
    write.users(users)
    write.properties("user", tables.users)
    write.interactions(rows := numbered(tables.interactions))
    if len(tables.repeats):
        write.events(tables.repeats.merge(rows[[*PAIR, "seq"]], on=PAIR))
    write.histories(users.tolist())
    written = time.perf_counter()
    budget.materialize(db, dataset, budget.plan(budget.values_of(tables), dataset.max_edges))

    with lock.transaction() as switch:
        lock.unmark(switch, dataset.load)
        if replacing is not None:
            lock.mark(switch, replacing.load)
        save_dataset(switch, dataset, **vars(dataset))
    return {"write": written - started, "materialize": time.perf_counter() - written}


def choose_labels(
    db: Database, domain: str, types: dict[str, TypeNames], wanted: bool | None
) -> tuple[str, ...]:
    """Unless told, label only on the managed server, and only where no one's query would change."""
    labels = plain_labels(domain, types)
    if wanted is None:
        return unclaimed(db, labels) if db.server.managed else ()
    return labels if wanted else ()
