"""A knowledge graph's triples as the items' values and relations."""

import pandas as pd

from kgrec.tables import among

from .own.items import check_types
from .reading.columns import relation_type
from .reading.rows import Rows


def one_hop(triples: Rows, links: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Triples between an item and an entity are values, and those between two items relations.

    `links` has each `item`'s `entity`.
    """
    triples.merge(["head", "relation", "tail"])
    at_head, at_tail = (among(triples[end], links["entity"]) for end in ("head", "tail"))
    triples.skip(~at_head & ~at_tail, "neither end is an item")
    # Freebase states most facts in both directions, under two names.
    outward = pd.MultiIndex.from_frame(triples.frame.loc[at_head, ["head", "tail"]])
    reversed_ends = pd.MultiIndex.from_frame(triples.frame[["tail", "head"]])
    mirrored = ~among(triples["head"], links["entity"]) & reversed_ends.isin(outward)
    triples.skip(mirrored, "mirrors a triple that starts at the item")
    types = _short_types(triples["relation"].drop_duplicates())
    edges = triples.frame.assign(type=triples["relation"].map(types))
    check_types(triples, edges["type"].unique())
    for end, item in (("head", "source"), ("tail", "target")):
        items = links[["item", "entity"]].set_axis([item, end], axis="columns")
        edges = edges.merge(items, how="left")
    between = edges["source"].notna() & edges["target"].notna()
    shared = edges[~between]
    values = {
        "item": shared["source"].fillna(shared["target"]),
        "type": shared["type"],
        "id": shared["tail"].where(shared["source"].notna(), shared["head"]),
    }
    return pd.DataFrame(values), edges[between & (edges["source"] != edges["target"])]


def _short_types(relations: pd.Series) -> dict[str, str]:
    """film.film.actor is `actor`, unless another relation ends the same way."""
    last = relations.str.replace(r".*\.(?=.)", "", regex=True)
    names = last.mask(last.duplicated(keep=False), relations).map(relation_type)
    return dict(zip(relations, names, strict=True))
