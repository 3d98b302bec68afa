"""A dataset's content as one number, by which a change is noticed."""

import numpy as np
import pandas as pd

from kgrec.tables import Tables

_MODULUS = 2**64


def fingerprint(tables: Tables) -> str:
    frames = (tables.interactions, tables.items, tables.values, tables.relations)
    return amended("0", added=frames)


def batch_digest(tables: Tables) -> str:
    """Of the interactions alone, which are all that an append must not take twice."""
    return amended("0", added=(tables.interactions,))


def amended(
    fingerprint: str,
    *,
    added: tuple[pd.DataFrame, ...] = (),
    removed: tuple[pd.DataFrame, ...] = (),
) -> str:
    """A fingerprint is the sum of its rows' hashes, so a change needs only the rows it touches.

    Interactions are passed for whole users, since each is hashed with its place in the user's rows.
    """
    total = int(fingerprint, 16) + sum(map(_hash, added)) - sum(map(_hash, removed))
    return f"{total % _MODULUS:016x}"


def _hash(rows: pd.DataFrame) -> int:
    rows, kinds = rows.drop(columns="seq", errors="ignore"), 0
    if "user" in rows:
        # Apart, so that a row without a kind hashes as it does in format 1.
        kinds = _sum(rows.loc[rows["kind"].notna(), ["user", "item", "kind"]])
        del rows["kind"]
        rows["place"] = rows.groupby("user").cumcount()
        # Whole counts hash as integers, and a row without `valid` as it does in format 1.
        count = rows["count"].to_numpy("float64")
        rows["count"] = np.where(count % 1 == 0, count.astype("int64"), count.view("int64"))
        rows["test"] = rows["test"].astype("uint8") + 2 * rows.pop("valid").astype("uint8")
    for column in rows.columns.intersection(["rating", "time", "year"]):
        rows[column] = rows[column].astype("float64").fillna(np.inf)  # NaN has many bit patterns
    return _sum(rows) + kinds


def _sum(rows: pd.DataFrame) -> int:
    return int(pd.util.hash_pandas_object(rows, index=False).to_numpy().sum())
