"""Which items pass a list's conditions, and which of those it holds under its caps."""

import operator
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from kgrec.data.catalogue import Incidence
from kgrec.data.id_index import IdIndex, folded
from kgrec.errors import KgrecError
from kgrec.evaluation.ranking import top_items
from kgrec.properties import FLAGS, WANTED, Type, key, types_of
from kgrec.request import Condition, Filters

_ORDERS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
_AT_A_TIME = 4  # times k: the items that are looked at before the full values are ruled out


class _Groups:
    """The values of one type or property, as the items that have each."""

    def __init__(self, item: Tensor, group: Tensor, items: int) -> None:
        groups, group = group.unique(return_inverse=True)
        self.items_of, self.count = Incidence(group, item, len(groups)), len(groups)
        of_item = Incidence(item, group, items)
        self._ptr, self._group = of_item.ptr.tolist(), of_item.column.tolist()
        self.without = int((of_item.sizes == 0).sum())

    def of(self, item: int) -> list[int]:
        return list(self._group[self._ptr[item] : self._ptr[item + 1]])


@dataclass(frozen=True)
class _Property:
    name: str
    type: Type
    cells: np.ndarray  # [N]: numbers, flags as 1 and 0, or the codes of texts. NaN for none.
    codes: dict[str, int]

    def number(self, text: str) -> float:
        if self.type == "text":
            return self.codes.get(folded(text), -1)
        if (flag := FLAGS.get(text.strip().lower())) is not None:
            return flag
        if self.type == "flag" or not np.isfinite(found := pd.to_numeric(text, "coerce")):
            raise KgrecError(
                f"{self.name} must be compared with {WANTED[self.type]}, not {text[:40]!r}."
            )
        return float(found)

    @cached_property
    def groups(self) -> _Groups:
        item = np.flatnonzero(~np.isnan(self.cells))
        return _Groups(torch.from_numpy(item), torch.from_numpy(self.cells[item]), len(self.cells))


@dataclass(frozen=True)
class Choice:
    """Picks a list from scores: under caps, and with ties in a given order."""

    caps: Sequence[tuple[_Groups, int]] = ()
    order: Tensor | None = None

    def __call__(self, scores: Tensor, allowed: Tensor, k: int) -> Tensor:
        """As `top_items`."""
        if self.order is not None:
            best = self.order[scores[:, self.order].argsort(dim=1, descending=True, stable=True)]
            places = -torch.arange(len(self.order)).to(scores).expand_as(best)
            scores = torch.zeros_like(scores).scatter_(1, best, places)
        if not self.caps:
            return top_items(scores, allowed, k)
        k = min(k, scores.shape[1])
        lists = (self._capped(*row, k) for row in zip(scores, allowed, strict=True))
        return torch.tensor([items + [-1] * (k - len(items)) for items in lists])

    def _capped(self, scores: Tensor, allowed: Tensor, k: int) -> list[int]:
        """Down the ranking, passing over each item that has a value which is full."""
        chosen, allowed, counts = (
            list[int](),
            allowed.clone(),
            [dict[int, int]() for _ in self.caps],
        )
        caps = list(zip(self.caps, counts, strict=True))
        while True:
            top = top_items(scores[None], allowed[None], _AT_A_TIME * k)[0]
            for item in (looked_at := [item for item in top.tolist() if item >= 0]):
                own = [(count, g, most) for (groups, most), count in caps for g in groups.of(item)]
                if all(count.get(group, 0) < most for count, group, most in own):
                    chosen.append(item)
                    for count, group, _ in own:
                        count[group] = count.get(group, 0) + 1
                if len(chosen) == k:
                    return chosen
            if len(looked_at) < _AT_A_TIME * k:
                return chosen
            allowed[looked_at] = False
            for (groups, most), count in caps:
                full = torch.tensor([g for g, n in count.items() if n == most], dtype=torch.long)
                allowed[groups.items_of.of(full)[1]] = False


class Filtering:
    """Names and values are only ever looked up here. They reach no Cypher."""

    def __init__(self, index: IdIndex, year: Tensor) -> None:
        self._index, self.revision = index, -1
        self._year = _Property("year", "number", year.cpu().double().numpy(), {})
        self._properties = {"year": self._year}
        self._by_type: dict[str, _Groups] = {}

    def describe(self, properties: pd.DataFrame) -> None:
        """Take these in the place of the former properties."""
        rows, found = properties.set_index("item").reindex(self._index.ids), {"year": self._year}
        for name, type_ in types_of(properties).items():
            cells, texts = rows[name], []
            if type_ == "text":
                texts = [*dict.fromkeys(map(folded, cells.dropna().unique()))]
            codes = {text: code for code, text in enumerate(texts)}
            cells = cells.map(folded, "ignore").map(codes) if type_ == "text" else cells
            found[key(name)] = _Property(name, type_, cells.to_numpy(float, na_value=np.nan), codes)
        self._properties = found

    def passing(self, filters: Filters) -> Tensor:
        """[N], true for the items that the lists and the conditions let through."""
        passing = ~self._index.mask(filters.deny)
        if filters.allow is not None:
            passing &= self._index.mask(filters.allow)
        for condition in filters.where:
            passing &= self._meeting(condition)
        return passing

    def choice(self, filters: Filters, k: int) -> Choice | None:
        """None for the plain top k."""
        if not (filters.max_per or filters.is_reranking):
            return None
        caps = [(self._groups(name), most) for name, most in filters.max_per.items()]
        wanted = min(k, len(self._index.ids if filters.allow is None else filters.allow))
        for name, (groups, most) in zip(filters.max_per, caps, strict=True):
            if (room := groups.count * most + groups.without) < wanted:
                raise KgrecError(
                    f"With at most {most} for each {name}, the catalogue can fill only {room:,} of "
                    f"{wanted:,} places. Raise the cap, or lower k."
                )
        if not filters.is_reranking:
            return Choice(caps)
        order = torch.from_numpy(self._index.numbers(filters.allow or ()))
        return Choice(caps, order[order >= 0])

    def _meeting(self, condition: Condition) -> Tensor:
        """`!=` is the opposite of `=`, so an item without the value or the property passes it."""
        name, sign, values = condition
        found = self._find(name)
        if sign in _ORDERS:
            if isinstance(found, str) or found.type != "number":
                raise KgrecError(f"{name} is no number, so it has no {sign}. Use = or !=.")
            if len(values) != 1:
                raise KgrecError(f"{name}{sign} takes one number. Only = and != take alternatives.")
            return torch.from_numpy(_ORDERS[sign](found.cells, found.number(values[0])))
        if isinstance(found, str):
            equal = self._index.having(found, values)
        else:
            equal = torch.from_numpy(np.isin(found.cells, [*map(found.number, values)]))
        return equal if sign == "=" else ~equal

    def _groups(self, name: str) -> _Groups:
        if not isinstance(found := self._find(name), str):
            return found.groups
        if found not in self._by_type:
            has = self._index.values_of
            own = torch.tensor([type_ == found for type_, _, _ in self._index.values])[has.column]
            self._by_type[found] = _Groups(has.row[own], has.column[own], len(self._index.ids))
        return self._by_type[found]

    @cached_property
    def _types(self) -> dict[str, str]:
        return {key(type_): type_ for type_, _, _ in self._index.values}

    def _find(self, name: str) -> _Property | str:
        """A property, or the name of a type."""
        if (found := self._types.get(key(name)) or self._properties.get(key(name))) is None:
            names = [*self._types.values(), *(each.name for each in self._properties.values())]
            raise KgrecError(
                f"There is no value type or property {name[:100]!r}. "
                f"Choose from: {', '.join(names)}."
            )
        return found
