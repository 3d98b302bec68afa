"""Labels and edge types made from users' names for things."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import count

from kgrec.domains import DOMAINS
from kgrec.graph.connection.database import Database
from kgrec.graph.datasets import Dataset

USER_LABEL = "User"
_LONGEST = 60


@dataclass(frozen=True)
class TypeNames:
    edge: str
    label: str


def name_types(
    types: Iterable[str], domain: str, known: dict[str, TypeNames]
) -> dict[str, TypeNames]:
    """The known value types and these, each with an edge type and a label of its own."""
    named = dict(known)
    for type_ in types:
        if type_ in named:
            continue
        words = re.findall(r"[^\W_]+", type_[:_LONGEST]) or ["value"]
        label = "".join(word[0].upper() + word[1:] for word in words)
        if not label[0].isalpha() or label.startswith(("Kg", "FormerKg")):
            label = f"Value{label}"
        labels = {USER_LABEL, DOMAINS[domain].label, *(names.label for names in named.values())}
        edges = {names.edge for names in named.values()}
        edge = "_".join(["HAS", *words]).upper()
        named[type_] = TypeNames(_unused(edge, "_", edges), _unused(label, "", labels))
    return named


def stored_types(db: Database, dataset: Dataset) -> dict[str, TypeNames]:
    records = db.run("export/types", load=dataset.load)
    return {name: TypeNames(edge, label) for name, edge, label in records}


def plain_labels(domain: str, types: dict[str, TypeNames]) -> tuple[str, ...]:
    return (USER_LABEL, DOMAINS[domain].label, *sorted(names.label for names in types.values()))


def unclaimed(db: Database, labels: Iterable[str]) -> tuple[str, ...]:
    """Those of the labels that no one else's node or constraint uses."""
    constrained = {row["label"] for row in db.run("schema/constrained_labels")}
    return tuple(
        label
        for label in labels
        if label not in constrained and not db.run("schema/foreign_label", label=label)
    )


def relabel(db: Database, dataset: Dataset, labels: tuple[str, ...]) -> None:
    db.run(
        "write/relabel",
        nodes=db.one("remove/list_nodes", load=dataset.load)["nodes"],
        former=dataset.labels,
        labels=labels,
        user_label=USER_LABEL,
        item_label=DOMAINS[dataset.domain].label,
        value_labels={type_: names.label for type_, names in stored_types(db, dataset).items()},
    )


def _unused(name: str, separator: str, used: set[str]) -> str:
    candidates = (name if number == 1 else f"{name}{separator}{number}" for number in count(1))
    return next(candidate for candidate in candidates if candidate not in used)
