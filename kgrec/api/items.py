"""Adding and changing a few items, as an application sends them."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any

from kgrec.errors import KgrecError
from kgrec.graph.connection.database import connect
from kgrec.graph.datasets import find_dataset
from kgrec.ids import clean_id
from kgrec.properties import key

_DETAILS = ("id", "name", "year", "text")


@dataclass(frozen=True)
class Updated:
    changed: bool
    items: int  # in the catalogue now

    def to_dict(self) -> dict[str, Any]:
        return vars(self)


def update_items(items: Iterable[Mapping[str, Any]], *, dataset: str | None = None) -> Updated:
    """Each has an `id`, and any of `name`, `year`, `text`, and the dataset's properties and types.

    What an item leaves out stays. A list is several values of a type.
    """
    import pandas as pd

    from kgrec.api.datasets import ingest
    from kgrec.graph.write.labels import stored_types
    from kgrec.ingestion.frames import read_tables

    with connect() as db:
        current = find_dataset(db, dataset)
        types = [*stored_types(db, current)]
    known = [*_DETAILS, *current.properties_of("item"), *types]
    names, rows = {key(name): name for name in known}, []
    for item in items:
        if unknown := [name for name in item if key(name) not in names]:
            raise KgrecError(
                f"The items of {current.name} have no {unknown[0][:100]!r}. Choose from: "
                f"{', '.join(known)}. `kgrec ingest table --append --property` adds a property."
            )
        rows.append({names[key(name)]: cell for name, cell in item.items() if cell is not None})
    if not rows or not all("id" in row for row in rows):
        raise KgrecError("Give one item or more, each with an `id`.")
    frame = pd.DataFrame(rows, dtype=object)
    given = [name for name in types if name in frame]
    tables = read_tables(items=frame, id_col="id", relation=given, list_separator="")
    if reread := tables.reread:
        # In a file, an empty cell takes values away, and the way to split is kept for the next one.
        stated = [
            (clean_id(row["id"], "an item"), type_)
            for row in rows
            for type_ in given
            if type_ in row
        ]
        own: dict[str, Any] = {
            "replaced": pd.DataFrame(stated, columns=["item", "type"], dtype="str"),
            "choices": {},
        }
        tables.reread = lambda *known: replace(reread(*known), **own)
    done = ingest(tables, dataset=current.name, append=True)
    return Updated(done.outcome != "unchanged", done.items)
