"""Between outside ids and the numbers of a run's catalogue."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import cached_property
from itertools import chain, repeat

import numpy as np
import torch
from torch import Tensor
from torch_geometric.data import HeteroData

from kgrec.data.catalogue import ITSELF, NO_LINK, Catalogue, Incidence
from kgrec.data.export import HAS
from kgrec.data.histories import NO_USER, Earlier, Histories
from kgrec.domains import LATENT, REPEAT
from kgrec.errors import KgrecError
from kgrec.request import Filters, History
from kgrec.titles import closest

# A link's type, its value, the value's name, and whether it is given outright.
Link = tuple[str, str | None, str | None, bool]


class IdIndex:
    def __init__(self, data: HeteroData, catalogue: Catalogue) -> None:
        self._data, self._catalogue = data, catalogue
        self.domain: str = data.domain
        self.ids: list[str] = data["item"].ids
        self.names: list[str] = data["item"].names
        self.items = {id_: number for number, id_ in enumerate(self.ids)}
        self._users = {id_: number for number, id_ in enumerate(data["user"].ids)}

    def number(self, item: str) -> Tensor:
        """[1]."""
        if item not in self.items:
            raise KgrecError(f"Item {item!r} was added a moment ago. Ask again.")
        return torch.tensor([self.items[item]])

    def histories(
        self, users: Sequence[str | None], histories: Sequence[History], later: bool
    ) -> Histories:
        """Items that are not in the catalogue are passed over."""
        item = self.numbers(chain.from_iterable(h.items for h in histories))
        columns = (
            np.array([self._users.get(user, NO_USER) for user in users], np.int64),
            np.cumsum([0, *(len(h.items) for h in histories)], dtype=np.int64),
            item,
            np.fromiter(chain.from_iterable(h.ratings for h in histories), np.float32),
            np.fromiter(chain.from_iterable(h.times for h in histories), np.float64),
        )
        numbered = Histories(
            *map(torch.from_numpy, columns), earlier=_earlier(histories), later=later
        )
        return numbered if (item >= 0).all() else numbered.where(numbered.item >= 0)

    def mask(self, items: Iterable[str]) -> Tensor:
        """[N], true for these items."""
        marks = np.zeros(len(self.ids) + 1, bool)  # unknown ones land in the spare last place
        marks[self.numbers(items)] = True
        return torch.from_numpy(marks[:-1])

    def passing(self, filters: Filters) -> Tensor:
        """[N], true for the items that the lists and the conditions let through."""
        passing = ~self.mask(filters.deny)
        if filters.allow is not None:
            passing &= self.mask(filters.allow)
        for type_, names in filters.where:
            values = [value for name in names for value in self._values_named(type_, name)]
            _, items = self.items_of.of(torch.tensor(values, dtype=torch.long))
            passing &= torch.zeros_like(passing).index_fill_(0, items, True)
        return passing

    def steered(self, name: str) -> tuple[list[int], list[int]]:
        """The items and the links that a type, a TYPE=VALUE or an item's id stands for."""
        if not self.names_links(name):
            return [int(self.number(name))], []
        type_, equals, value = name.partition("=")
        of_type = self._links_by_type[_folded(type_)]
        if not equals:
            return [], list(chain.from_iterable(of_type.values()))
        ids = (
            [value]
            if value in of_type
            else [self.values[n][1] for n in self._values_named(type_, value)]
        )
        return [], [link for id_ in ids for link in of_type.get(id_, ())]

    def names_links(self, name: str) -> bool:
        return _folded(name.partition("=")[0]) in self._links_by_type

    def steering_name(self, *, item: int | None = None, link: int = NO_LINK) -> str | None:
        """One that `steered` takes for this item or link alone, if there is any."""
        if item is not None:
            return None if self.names_links(self.ids[item]) else self.ids[item]
        type_, value, _, given = self.links[link]
        return None if value is None or given else f"{type_}={value}"

    @cached_property
    def _links_by_type(self) -> dict[str, dict[str | None, list[int]]]:
        types = map(_folded, [LATENT, REPEAT, *self._data.relation_types])
        found: dict[str, dict[str | None, list[int]]] = {type_: {} for type_ in types}
        for link, (type_, value, _, _) in self.links.items():
            found[_folded(type_)].setdefault(value, []).append(link)
        return found

    @cached_property
    def links(self) -> dict[int, Link]:
        catalogue, labels = self._catalogue, [*self._data.relation_values, None]
        columns = (catalogue.link_type, catalogue.link_label, catalogue.link_given)
        rows = zip(*(column.tolist() for column in columns), strict=True)
        links: dict[int, Link] = {
            NO_LINK: (LATENT, None, None, False),
            ITSELF: (REPEAT, None, None, False),
        }
        for link, (t, label, given) in enumerate(rows):
            id_, name = [labels[label]] * 2 if given else self.values[label][1:]
            links[link] = (catalogue.types[t], id_, name, given)
        return links

    @cached_property
    def values(self) -> list[tuple[str, str, str]]:
        """Each value's type, id and name."""
        values = self._data["value"]
        types = map(self._data.relation_types.__getitem__, values.type.tolist())
        return list(zip(types, values.ids, values.names, strict=True))

    @cached_property
    def values_of(self) -> Incidence:
        item, value = self._data[HAS].edge_index
        return Incidence(item, value, len(self.ids))

    @cached_property
    def items_of(self) -> Incidence:
        item, value = self._data[HAS].edge_index
        return Incidence(value, item, len(self.values))

    def numbers(self, items: Iterable[str]) -> np.ndarray:
        """-1 for those that are not in the catalogue."""
        return np.fromiter(map(self.items.get, items, repeat(-1)), np.int64)

    @cached_property
    def _by_spelling(self) -> dict[str, dict[str, list[int]]]:
        found: dict[str, dict[str, list[int]]] = defaultdict(lambda: defaultdict(list))
        for number, (type_, id_, name) in enumerate(self.values):
            for spelling in {_folded(id_), _folded(name)}:
                found[_folded(type_)][spelling].append(number)
        return dict(found)

    def _values_named(self, type_: str, name: str) -> list[int]:
        """By id or name, in any case. Two people can have one name."""
        if (of_type := self._by_spelling.get(_folded(type_))) is None:
            types = ", ".join(self._by_spelling)
            remedy = f"Choose from: {types}." if types else "This dataset's items have no values."
            raise KgrecError(f"There is no value type {type_[:100]!r}. {remedy}")
        if _folded(name) in of_type:
            return of_type[_folded(name)]
        names = sorted({self.values[numbers[0]][2] for numbers in of_type.values()})
        similar = [names[place] for place in closest(name, names)] or names[:5]
        raise KgrecError(f"No item has the {type_} {name[:100]!r}. Try: {'; '.join(similar)}.")


def _earlier(histories: Sequence[History]) -> Earlier | None:
    entries, ratings, times, first = list[int](), list[float](), list[float](), 0
    for history in histories:
        for place, item in enumerate(history.items if history.repeats else ()):
            if events := history.repeats.get(item):
                entries += [first + place] * len(events[0])
                ratings += events[0]
                times += events[1]
        first += len(history.items)
    if not entries:
        return None
    return Earlier.of(
        torch.tensor(entries),
        torch.tensor(ratings),
        torch.tensor(times, dtype=torch.float64),
        first,
    )


def _folded(text: str) -> str:
    return " ".join(text.replace("_", " ").casefold().split())
