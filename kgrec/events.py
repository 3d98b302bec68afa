"""Between one row for each event, and one for each user and item with its repeats beside it."""

import numpy as np
import pandas as pd

PAIR = ["user", "item"]
EVENT = [*PAIR, "rating", "time", "count", "kind"]
_MERGED = {"rating": "last", "time": "last", "count": "sum", "test": "any", "valid": "any"}


def history_order(interactions: pd.DataFrame) -> np.ndarray:
    """The rows' places, oldest first. Those without a time lead, and ties keep their order."""
    return np.argsort(interactions["time"].to_numpy(float, na_value=-np.inf), kind="stable")


def merge_repeats(events: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame]:
    """One row for each user and item, and all events of the pairs that have several, oldest first.

    A pair's row stands where its latest event stood. Counts add up, and the latest rating stands.
    """
    users, items = (events[name].factorize()[0] for name in PAIR)
    pair = users * (items.max(initial=0) + 2) + items
    del users, items
    # Sorting the numbers takes a fraction of the time and memory of hashing them.
    ascending = np.sort(pair)
    repeated = pd.Series(pair).isin(ascending[1:][ascending[1:] == ascending[:-1]]).to_numpy()
    rows = np.flatnonzero(repeated)
    rows = rows[history_order(events.iloc[rows])]
    repeats = events.iloc[rows].reset_index(drop=True)
    if not len(rows):
        return events, repeats
    merged = repeats.assign(row=rows).groupby(pair[rows]).agg(_MERGED | {"row": "last"})
    merged, kept = merged.sort_values("row"), ~repeated
    kept[merged.pop("row")] = True
    result = events[kept].reset_index(drop=True)
    for column, values in merged.items():
        result.loc[repeated[kept], column] = values.to_numpy()
    return result, repeats


def all_events(interactions: pd.DataFrame, repeats: pd.DataFrame) -> pd.DataFrame:
    """Undo `merge_repeats`. A further row of a pair is one more event."""
    if repeats.empty:
        return interactions
    rows = interactions.reset_index(drop=True)
    others = rows.drop_duplicates(PAIR).drop(columns=repeats.columns.difference(PAIR))
    own = repeats.merge(others.reset_index(), on=PAIR).set_index("index")
    events = pd.concat([rows.drop(index=own.index.unique()), own])
    return events.sort_index(kind="stable").reset_index(drop=True)


def repeats_of(interactions: pd.DataFrame, repeats: pd.DataFrame) -> pd.DataFrame:
    """Those of the pairs that are still there."""
    return repeats.merge(interactions[PAIR], on=PAIR) if len(repeats) else repeats


def with_whole_counts(interactions: pd.DataFrame) -> pd.DataFrame:
    """Counts are integers, unless some are amounts such as 14.9 hours."""
    counts = interactions["count"].fillna(1).to_numpy()
    whole = counts.astype("int64")
    return interactions.assign(count=whole if (whole == counts).all() else counts)
