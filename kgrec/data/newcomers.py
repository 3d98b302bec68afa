"""What those without a history get: what most users took, and more of what their like took.

Users are grouped by each attribute. Only totals of several users are kept.
"""

import json
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise, product
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
from safetensors import safe_open
from safetensors.numpy import save_file
from scipy.sparse import csr_array

from kgrec.data.histories import Histories
from kgrec.data.layout import Graph
from kgrec.data.likes import FEWEST

_SMALLEST_GROUP, _RANGES = 2 * FEWEST, 6
_PRIORS, _WEIGHTS = (3.0, 10.0, 30.0), (0.0, 0.5, 1.0)
_VALIDATED_USERS, _LIST = 500, 10


@dataclass(frozen=True)
class Group:
    attribute: str
    value: Any = None  # or, for numbers, those from `low` and below `high`
    low: float = -math.inf
    high: float = math.inf

    def holds(self, cell: Any) -> bool:
        if self.value is not None:
            return bool(cell == self.value)
        return isinstance(cell, int | float) and self.low <= cell < self.high

    def __str__(self) -> str:
        if self.value is not None:
            return f"{self.value:g}" if isinstance(self.value, float) else str(self.value)
        ends = {"at least": self.low, "under": self.high}
        return " and ".join(f"{word} {end:g}" for word, end in ends.items() if math.isfinite(end))


@dataclass(frozen=True)
class Newcomers:
    ids: list[str]  # of the N items, as the run was trained
    groups: list[Group]
    users: int
    totals: np.ndarray  # [N], the users who took each item
    sizes: np.ndarray  # [G]
    counts: csr_array  # [G, N]
    prior: float = 1.0  # users, by which a group's share is drawn to everyone's
    weight: float = 0.0

    @classmethod
    def of(cls, data: Graph, rows: Histories) -> "Newcomers":
        """The prior and the weight are those that do best for a fifth of the users, left out."""
        ids, names = data["item"].ids, getattr(data, "user_attributes", [])
        cells = np.ones(len(rows.item), np.float32), rows.item.numpy(), rows.ptr.numpy()
        X = csr_array(cells, shape=(len(rows), len(ids)))
        table = pd.DataFrame(data["user"].get("attributes"), range(len(rows)), names, object)
        groups, member = _grouped(table)

        def counted(users: np.ndarray) -> "Newcomers":
            user, attribute = (member[users] >= 0).nonzero()
            marks = np.ones(len(user), np.float32), (member[users][user, attribute], user)
            M = csr_array(marks, shape=(len(groups), len(users)))
            counts = M @ X[users]
            counts = counts.multiply(counts >= FEWEST).tocsr()
            return cls(ids, groups, len(users), X[users].sum(0), M.sum(1), counts)

        active = np.random.default_rng(0).permutation(np.flatnonzero(rows.lengths))
        if not groups:
            return counted(active)
        left_out, others = np.split(active, [min(len(active) // 5, _VALIDATED_USERS)])
        trial, discount = counted(others), 1 / np.log2(np.arange(min(_LIST, len(ids))) + 2)

        def quality(choice: tuple[float, float]) -> float:
            scores = replace(trial, weight=choice[0], prior=choice[1]).scores(member[left_out])
            top = np.argsort(-scores, kind="stable")[:, :_LIST]
            return float((np.take_along_axis(X[left_out].toarray(), top, 1) @ discount).sum())

        weight, prior = max(product(_WEIGHTS, _PRIORS), key=quality)
        return replace(counted(active), weight=weight, prior=prior)

    @classmethod
    def load(cls, path: Path, ids: list[str]) -> Self:
        with safe_open(path, "np") as file:
            saved = {name: file.get_tensor(name) for name in file.offset_keys()}
            plain = json.loads(file.metadata()["plain"])
        groups = [Group(**each) for each in plain.pop("groups")]
        cells = tuple(saved.pop(name) for name in ("data", "indices", "indptr"))
        return cls(ids, groups, counts=csr_array(cells, (len(groups), len(ids))), **saved, **plain)

    def save(self, path: Path) -> None:
        plain = {name: getattr(self, name) for name in ("users", "prior", "weight")}
        arrays = {name: getattr(self.counts, name) for name in ("data", "indices", "indptr")}
        about = {"plain": json.dumps(plain | {"groups": [*map(vars, self.groups)]})}
        save_file(arrays | {"totals": self.totals, "sizes": self.sizes}, path, about)

    def groups_of(self, users: Sequence[Mapping[str, Any]]) -> np.ndarray:
        """[H, attributes] from each user's attributes, with -1 for none."""
        names = list(dict.fromkeys(group.attribute for group in self.groups))
        found = np.full((len(users), len(names)), -1)
        for row, attributes in enumerate(users):
            for number, group in enumerate(self.groups if attributes and self.weight else ()):
                if group.holds(attributes.get(group.attribute)):
                    found[row, names.index(group.attribute)] = number
        return found

    def scores(self, member: np.ndarray) -> np.ndarray:
        """[H, N]: each item's total, times how much more each of the user's groups took it."""
        groups, place = np.unique(member, return_inverse=True)
        lifts = np.zeros((len(groups), len(self.ids)), np.float32)
        lifts[groups >= 0] = self.log_lifts(groups[groups >= 0])
        total = np.zeros((len(member), len(self.ids)), np.float32)
        for column in place.reshape(member.shape).T:
            total += lifts[column]
        scores: np.ndarray = self.totals * np.exp(self.weight * total)
        return scores

    def log_lifts(self, groups: np.ndarray) -> np.ndarray:
        expected = self.sizes[groups, None] / max(1, self.users) * self.totals
        found = self.counts[groups].toarray()
        found = np.where(found > 0, found, np.minimum(expected, FEWEST / 2))
        lifts: np.ndarray = np.log((found + self.prior) / (expected + self.prior))
        return lifts


def _grouped(table: pd.DataFrame) -> tuple[list[Group], np.ndarray]:
    """The groups, and [users, attributes] of their numbers. Many numbers are cut into ranges."""
    groups, member = list[Group](), np.full(table.shape, -1)
    for column, (name, cells) in enumerate(table.items()):
        known, sizes = cells.dropna(), cells.value_counts()
        if len(sizes) > 2 * _RANGES and isinstance(known.iloc[0], float):
            cuts = np.quantile(known.astype(float), np.arange(1, _RANGES) / _RANGES, method="lower")
            ends = [-math.inf, *np.unique(cuts).tolist(), math.inf]
            own = [Group(str(name), None, low, high) for low, high in pairwise(ends)]
            number = np.searchsorted(ends, known.astype(float), "right") - 1
        else:
            values = sizes.index[sizes >= _SMALLEST_GROUP]
            own, number = (
                [Group(str(name), value) for value in values],
                values.get_indexer(pd.Index(known)),
            )
        member[known.index, column] = np.where(number >= 0, number + len(groups), -1)
        groups += own
    return groups, member
