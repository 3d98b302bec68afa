"""Between outside ids and the numbers of a run's catalogue."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import cached_property
from itertools import chain, repeat

import numpy as np
import torch
from torch import Tensor

from kgrec.data.catalogue import ITSELF, NO_LINK, Catalogue, Incidence
from kgrec.data.histories import GOAL, IN_BASKET, NO_USER, Earlier, Histories
from kgrec.data.layout import HAS, Graph
from kgrec.domains import LATENT, REPEAT
from kgrec.errors import KgrecError
from kgrec.kinds import BASKET
from kgrec.request import History
from kgrec.titles import closest

_UNKNOWN = 127  # among the kinds of event
# A link's type, its value, the value's name, and whether it is given outright.
Link = tuple[str, str | None, str | None, bool]


class IdIndex:
    def __init__(self, data: Graph, catalogue: Catalogue, goal: str = "") -> None:
        """`goal` is the dataset's, for a run from before it had kinds of event."""
        self._data, self._catalogue = data, catalogue
        self.domain: str = data.domain
        self.ids: list[str] = data["item"].ids
        self.names: list[str] = data["item"].names
        self.items = {id_: number for number, id_ in enumerate(self.ids)}
        self._users = {id_: number for number, id_ in enumerate(data["user"].ids)}
        kinds = {kind: number for number, kind in enumerate(catalogue.kinds or [goal])}
        self._kinds = kinds | {"": GOAL, BASKET: IN_BASKET}

    def number(self, item: str) -> Tensor:
        """[1]."""
        if item not in self.items:
            raise KgrecError(f"Item {item!r} was added a moment ago. Ask again.")
        return torch.tensor([self.items[item]])

    def histories(
        self, users: Sequence[str | None], histories: Sequence[History], later: bool
    ) -> Histories:
        """Items that are not in the catalogue are passed over, as are kinds that it has not met."""
        item = self.numbers(chain.from_iterable(h.items for h in histories))
        columns = (
            np.array([self._users.get(user, NO_USER) for user in users], np.int64),
            np.cumsum([0, *(len(h.items) for h in histories)], dtype=np.int64),
            item,
            np.fromiter(chain.from_iterable(h.ratings for h in histories), np.float32),
            np.fromiter(chain.from_iterable(h.times for h in histories), np.float64),
        )
        kind = None
        if any(history.kinds for history in histories):
            kind = self._codes(chain(*(h.kinds or [""] * len(h.items) for h in histories)))
        tensors = map(torch.from_numpy, columns)
        found = Histories(*tensors, earlier=self._earlier(histories), later=later, kind=kind)
        found = found if (item >= 0).all() else found.where(found.item >= 0)
        if kind is None or (events := found.unmerged()[0]).kind is None:
            return found
        is_known = events.kind != _UNKNOWN
        return found if is_known.all() else events.where(is_known).merged()

    def _codes(self, kinds: Iterable[str]) -> Tensor:
        return torch.from_numpy(np.fromiter(map(self._kinds.get, kinds, repeat(_UNKNOWN)), np.int8))

    def _earlier(self, histories: Sequence[History]) -> Earlier | None:
        entries, ratings, times, kinds, first = (
            list[int](),
            list[float](),
            list[float](),
            list[str](),
            0,
        )
        for history in histories:
            for place, item in enumerate(history.items if history.repeats else ()):
                if events := history.repeats.get(item):
                    entries += [first + place] * len(events[0])
                    ratings += events[0]
                    times += events[1]
                    kinds += events[2] or [""] * len(events[0])
            first += len(history.items)
        if not entries:
            return None
        columns = torch.tensor(ratings), torch.tensor(times, dtype=torch.float64)
        return Earlier.of(torch.tensor(entries), *columns, self._codes(kinds), first)

    def mask(self, items: Iterable[str]) -> Tensor:
        """[N], true for these items."""
        marks = np.zeros(len(self.ids) + 1, bool)  # unknown ones land in the spare last place
        marks[self.numbers(items)] = True
        return torch.from_numpy(marks[:-1])

    def having(self, type_: str, names: Iterable[str]) -> Tensor:
        """[N], true for the items with one of these values."""
        values = [value for name in names for value in self._values_named(type_, name)]
        _, items = self.items_of.of(torch.tensor(values, dtype=torch.long))
        return torch.zeros(len(self.ids), dtype=torch.bool).index_fill_(0, items, True)

    def steered(self, name: str) -> tuple[list[int], list[int]]:
        """The items and the links that a type, a TYPE=VALUE or an item's id stands for."""
        if not self.names_links(name):
            return [int(self.number(name))], []
        type_, equals, value = name.partition("=")
        of_type = self._links_by_type[folded(type_)]
        if not equals:
            return [], list(chain.from_iterable(of_type.values()))
        ids = (
            [value]
            if value in of_type
            else [self.values[n][1] for n in self._values_named(type_, value)]
        )
        return [], [link for id_ in ids for link in of_type.get(id_, ())]

    def names_links(self, name: str) -> bool:
        return folded(name.partition("=")[0]) in self._links_by_type

    def steering_name(self, *, item: int | None = None, link: int = NO_LINK) -> str | None:
        """One that `steered` takes for this item or link alone, if there is any."""
        if item is not None:
            return None if self.names_links(self.ids[item]) else self.ids[item]
        type_, value, _, given = self.links[link]
        return None if value is None or given else f"{type_}={value}"

    @cached_property
    def _links_by_type(self) -> dict[str, dict[str | None, list[int]]]:
        types = map(folded, [LATENT, REPEAT, *self._data.relation_types])
        found: dict[str, dict[str | None, list[int]]] = {type_: {} for type_ in types}
        for link, (type_, value, _, _) in self.links.items():
            found[folded(type_)].setdefault(value, []).append(link)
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

    @cached_property
    def words_of(self) -> Incidence:
        """The words of each item's name, but for numbers, such as a year."""
        words, item, word = dict[str, int](), list[int](), list[int]()
        for number, (id_, name) in enumerate(zip(self.ids, self.names, strict=True)):
            for each in set(re.findall(r"[^\W\d_]{2,}", name.casefold())) if name != id_ else ():
                item.append(number)
                word.append(words.setdefault(each, len(words)))
        return Incidence(torch.tensor(item).long(), torch.tensor(word).long(), len(self.ids))

    def numbers(self, items: Iterable[str]) -> np.ndarray:
        """-1 for those that are not in the catalogue."""
        return np.fromiter(map(self.items.get, items, repeat(-1)), np.int64)

    @cached_property
    def _by_spelling(self) -> dict[str, dict[str, list[int]]]:
        found: dict[str, dict[str, list[int]]] = defaultdict(lambda: defaultdict(list))
        for number, (type_, id_, name) in enumerate(self.values):
            for spelling in {folded(id_), folded(name)}:
                found[folded(type_)][spelling].append(number)
        return dict(found)

    def _values_named(self, type_: str, name: str) -> list[int]:
        """By id or name, in any case. Two people can have one name."""
        if (of_type := self._by_spelling.get(folded(type_))) is None:
            types = ", ".join(self._by_spelling)
            remedy = f"Choose from: {types}." if types else "This dataset's items have no values."
            raise KgrecError(f"There is no value type {type_[:100]!r}. {remedy}")
        if folded(name) in of_type:
            return of_type[folded(name)]
        names = sorted({self.values[numbers[0]][2] for numbers in of_type.values()})
        similar = [names[place] for place in closest(name, names)] or names[:5]
        raise KgrecError(f"No item has the {type_} {name[:100]!r}. Try: {'; '.join(similar)}.")


def folded(text: str) -> str:
    return " ".join(text.replace("_", " ").casefold().split())
