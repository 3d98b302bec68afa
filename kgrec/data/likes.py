"""How many users liked each item, and each pair of items that go together: what sentences cite.

A run holds no histories, so it keeps these totals, and only those of several users.
"""

import math
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch
from safetensors.numpy import load_file, save_file
from scipy.sparse import csr_array

from kgrec.data.histories import Histories
from kgrec.data.neighbours import Pairs, strongest_pairs
from kgrec.data.visits import DAY
from kgrec.ratings import Scale

FEWEST = 5  # users on either side of a share, so that it tells nothing sure of any one of them
RECENT = 30 * DAY
_LEAST_LIFT = 1.5  # over everyone's share, for a pair to be worth citing
_MOST_PAIRS, _OF_AN_ITEM = 1 << 21, (20, 400)
_RATED_SHARE = 0.5


@dataclass(frozen=True)
class Likes:
    ids: list[str]  # of the N items, as the run was trained
    users: int
    liked_from: float  # NaN where most rows have no rating, and having had an item is what counts
    until: float  # the time of the latest event, or NaN
    fans: np.ndarray  # [N]
    had: np.ndarray  # [N], whatever their rating
    recent: np.ndarray  # [N], the users who had it in the last `RECENT` seconds
    pair: np.ndarray  # item · N + other item, rising
    both: np.ndarray  # for each pair

    @classmethod
    def of(cls, rows: Histories, scale: Scale | None, ids: list[str]) -> Self:
        N, users = len(ids), int(rows.lengths.count_nonzero())
        is_rated = scale and rows.rating.isfinite().float().mean() >= _RATED_SHARE
        liked_from = scale.liked_from if scale and is_rated else math.nan
        liked = rows.where(rows.rating >= liked_from) if is_rated else rows
        timed = rows.time[rows.time.isfinite()]
        until = float(timed.max()) if len(timed) else math.nan
        counted = liked.item, rows.item, rows.item[rows.time > until - RECENT]
        totals = (torch.bincount(each, minlength=N).numpy() for each in counted)
        fans, had, recent = (each * (each >= FEWEST) * (each <= users - FEWEST) for each in totals)

        def correlation(pairs: Pairs) -> np.ndarray:
            both, own, other = pairs.shared, fans[pairs.item], fans[pairs.other]
            chance = own * other / users
            fit = (both >= FEWEST) & (other - both >= FEWEST) & (both >= _LEAST_LIFT * chance)
            found: np.ndarray = fit * (both - chance) / np.sqrt(own * other)
            return found

        liked = liked.where(torch.from_numpy(fans > 0)[liked.item])
        cells = np.ones(len(liked.item), np.float32), liked.item.numpy(), liked.ptr.numpy()
        X = csr_array(cells, shape=(len(liked), N))
        k = int(np.clip(_MOST_PAIRS // max(1, int(np.count_nonzero(fans))), *_OF_AN_ITEM))
        blocks = (pairs for pairs, _, _ in strongest_pairs(X, X, k, correlation))
        item, other, both = map(np.concatenate, zip(*blocks, strict=True))
        order = np.argsort(pair := item * N + other)
        pairs = pair[order], both[order].astype(np.int32)
        return cls(ids, users, liked_from, until, fans, had, recent, *pairs)

    @classmethod
    def load(cls, path: Path, ids: list[str]) -> Self:
        saved: dict[str, Any] = load_file(path)
        return cls(
            ids, **{name: each if each.ndim else each.item() for name, each in saved.items()}
        )

    def save(self, path: Path) -> None:
        save_file({f.name: np.asarray(getattr(self, f.name)) for f in fields(self)[1:]}, path)

    def shared(self, item: Any, other: Any) -> Any:
        """How many of the fans of `other` liked `item`, or 0 if that is not kept. Or for arrays."""
        key = item * len(self.ids) + other
        if not len(self.pair):
            return key * 0
        place = self.pair.searchsorted(key) % len(self.pair)
        return self.both[place] * (self.pair[place] == key)
