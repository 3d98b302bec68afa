"""What users did, oldest first."""

from dataclasses import KW_ONLY, dataclass, fields, replace
from functools import cached_property
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.nn import functional as F

from kgrec.data.layout import INTERACTED, REPEATED, Graph
from kgrec.data.ragged import gather_rows, matches, order_within, pointers, spans
from kgrec.ratings import Scale, read_scale

NO_USER = -1
GOAL, IN_BASKET = 0, -1  # among the kinds of event. Those above 0 are the others.
_MIXER = 2_654_435_761


class Earlier(NamedTuple):
    """The events before the latest one, with the ratings that stood then.

    Those of entry e are `ptr[e]:ptr[e + 1]`.
    """

    ptr: Tensor
    rating: Tensor
    time: Tensor
    kind: Tensor

    @staticmethod
    def of(
        entry: Tensor, rating: Tensor, time: Tensor, kind: Tensor | None, entries: int
    ) -> "Earlier | None":
        """From all events of some entries, each entry's together and oldest first."""
        rating = _standing(entry, rating)
        keep = F.pad(entry.diff() == 0, (0, 1))[: len(entry)].nonzero()[:, 0]
        keep = keep[entry[keep].argsort(stable=True)]
        ptr = pointers(torch.bincount(entry[keep], minlength=entries))
        kinds = torch.zeros_like(keep, dtype=torch.int8) if kind is None else kind[keep]
        return Earlier(ptr, rating[keep], time[keep], kinds) if len(keep) else None

    def take(self, entries: Tensor) -> "Earlier":
        events = gather_rows(self.ptr, entries)[1]
        columns = self.rating, self.time, self.kind
        return Earlier(pointers(self.ptr.diff()[entries]), *(c[events] for c in columns))


@dataclass(frozen=True)
class Histories:
    """History h is the entries `ptr[h]:ptr[h + 1]`. Absent ratings and times are NaN.

    An item has one entry, with its latest time and rating, except after `unmerged`.
    """

    user: Tensor  # [H], NO_USER for someone whom the model has not met
    ptr: Tensor  # [H + 1]
    item: Tensor  # [entries]
    rating: Tensor  # [entries]
    time: Tensor  # [entries]
    _: KW_ONLY
    earlier: Earlier | None = None
    later: bool = False  # whether the question is the next visit, and not the next action in this
    asked_at: Tensor | None = None  # [H], a time in the past, if the question is not as of now
    kind: Tensor | None = None  # [entries], of the latest event, unless all are of the goal
    groups: Tensor | None = None  # [H, attributes], those that the user is in, or -1

    @staticmethod
    def of(data: Graph) -> "Histories":
        edges, earlier = data[INTERACTED], None
        (user, item), users = edges.edge_index, data["user"].num_nodes
        if REPEATED in data.edge_types:
            events = data[REPEATED]
            keys, order = ((user << 32) + item).sort()
            entry = order[
                torch.searchsorted(keys, (events.edge_index[0] << 32) + events.edge_index[1])
            ]
            earlier = Earlier.of(entry, events.rating, events.time, events.get("kind"), len(item))
        ptr = pointers(torch.bincount(user, minlength=users))
        columns = torch.arange(users), ptr, item, edges.rating, edges.time
        whole = Histories(*columns, earlier=earlier, kind=edges.get("kind"))
        return whole.on_scale(scale_of(data))

    def __len__(self) -> int:
        return len(self.user)

    def columns(self) -> dict[str, Any]:
        """Without what a subclass adds."""
        return {each.name: getattr(self, each.name) for each in fields(Histories)}

    @cached_property
    def lengths(self) -> Tensor:
        return self.ptr.diff()

    @cached_property
    def row(self) -> Tensor:
        """The history that each entry belongs to."""
        return torch.repeat_interleave(self.lengths)

    @cached_property
    def age(self) -> Tensor:
        """How many entries follow each one in its history."""
        return self.ptr[1:][self.row] - 1 - torch.arange(len(self.item), device=self.item.device)

    @cached_property
    def taken(self) -> Tensor:
        """Whether each entry has an event of the goal. Otherwise its item is still new."""
        if self.kind is None:
            return torch.ones_like(self.item, dtype=torch.bool)
        taken = self.kind <= GOAL
        if earlier := self.earlier:
            taken[torch.repeat_interleave(earlier.ptr.diff())[earlier.kind <= GOAL]] = True
        return taken

    def liked(self, least_rating: float) -> Tensor:
        """Marks the entries that were taken, and not rated below that."""
        return self.taken & ~(self.rating < least_rating)

    def goals(self) -> "Histories":
        """Without the events of other kinds."""
        if self.kind is None:
            return self
        events = self.unmerged()[0]
        return replace(events.where(events.taken), kind=None).merged()

    def select(self, rows: Tensor) -> "Histories":
        return self._take(rows, self.lengths[rows], gather_rows(self.ptr, rows)[1])

    def cut(self, rows: Tensor, start: Tensor, length: Tensor) -> "Histories":
        """A stretch of each of `rows`, starting `start` entries into it."""
        return self._take(rows, length, spans(self.ptr[rows] + start, length)[1])

    def where(self, keep: Tensor) -> "Histories":
        """The same histories with only the entries that `keep` marks."""
        lengths = torch.bincount(self.row[keep], minlength=len(self))
        return self._take(slice(None), lengths, keep.nonzero()[:, 0])

    def without(self, item: Tensor) -> "Histories":
        """Each history less its entry for `item[h]`."""
        return self.where(self.item != item.index_select(0, self.row))

    def find(self, row: Tensor, item: Tensor) -> tuple[Tensor, Tensor]:
        """The q for which history `row[q]` holds `item[q]`, and their entries."""
        keys, order = ((self.row << 32) + self.item).sort()
        query, place = matches((row << 32) + item, keys)
        return query, order.take(place)

    def has_taken(self, row: Tensor, item: Tensor) -> Tensor:
        """For each q, whether history `row[q]` has taken `item[q]`."""
        query, entry = self.find(row, item)
        return torch.zeros_like(row, dtype=torch.bool).index_fill_(
            0, query[self.taken[entry]], True
        )

    def sorted_by(self, key: Tensor) -> "Histories":
        """Each history reordered by a key that each entry has."""
        return self._take(slice(None), self.lengths, order_within(self.row, key))

    def unmerged(self) -> tuple["Histories", Tensor]:
        """With an entry for each event, and the entry here that each belongs to."""
        entry = torch.arange(len(self.item), device=self.item.device)
        if self.earlier is None:
            return self, entry
        entry = torch.cat([torch.repeat_interleave(self.earlier.ptr.diff()), entry])
        rating, time = (
            torch.cat([self.earlier.rating, self.rating]),
            torch.cat([self.earlier.time, self.time]),
        )
        # Ties fall by a hash of the item, or their order would tell which items come again later.
        order = (self.item[entry] * _MIXER % 2**32).argsort(stable=True)
        order = order[order_within(self.row[entry[order]], time[order].nan_to_num(-torch.inf))]
        entry = entry[order]
        ptr = pointers(torch.bincount(self.row[entry], minlength=len(self)))
        columns = self.item[entry], rating[order], time[order]
        kind = None if self.kind is None else torch.cat([self.earlier.kind, self.kind])[order]
        asked: dict[str, Any] = {
            "later": self.later,
            "asked_at": self.asked_at,
            "groups": self.groups,
        }
        return Histories(self.user, ptr, *columns, kind=kind, **asked), entry

    def merged(self) -> "Histories":
        """Undo `unmerged`."""
        keys, order = ((self.row << 32) + self.item).sort(stable=True)
        _, pair, sizes = keys.unique_consecutive(return_inverse=True, return_counts=True)
        if len(sizes) == len(keys):
            return self
        latest = order[sizes.cumsum(0) - 1]  # for each pair
        is_latest = torch.zeros_like(keys, dtype=torch.bool).index_fill_(0, latest, True)
        entry = (is_latest.cumsum(0) - 1)[latest][pair]
        rating = _standing(entry, self.rating[order])
        return replace(
            self.where(is_latest),
            rating=rating[sizes.cumsum(0) - 1][latest.argsort()],
            earlier=Earlier.of(entry, rating, self.time[order], _at(self.kind, order), len(latest)),
        )

    def on_scale(self, scale: Scale | None) -> "Histories":
        """A number outside the scale, such as 0 for "not rated", is no rating."""
        if scale is None:
            return self

        def held(rating: Tensor) -> Tensor:
            return rating.where(scale.holds(rating), torch.nan)

        earlier = self.earlier and self.earlier._replace(rating=held(self.earlier.rating))
        return replace(self, rating=held(self.rating), earlier=earlier)

    def to(self, device: torch.device) -> "Histories":
        if self.item.device == device:
            return self
        own = self.columns()
        moved: dict[str, Any] = {n: c.to(device) for n, c in own.items() if isinstance(c, Tensor)}
        earlier = self.earlier and Earlier(*(column.to(device) for column in self.earlier))
        return replace(self, **moved, earlier=earlier)

    def _take(self, rows: Tensor | slice, lengths: Tensor, entries: Tensor) -> "Histories":
        item, rating, time = (
            c.index_select(0, entries) for c in (self.item, self.rating, self.time)
        )
        earlier = self.earlier and self.earlier.take(entries)
        return Histories(
            self.user[rows],
            pointers(lengths),
            item,
            rating,
            time,
            earlier=earlier,
            later=self.later,
            asked_at=_at(self.asked_at, rows),
            kind=_at(self.kind, entries),
            groups=_at(self.groups, rows),
        )


def _at(column: Tensor | None, places: Tensor | slice) -> Tensor | None:
    return None if column is None else column[places]


def _standing(entry: Tensor, rating: Tensor) -> Tensor:
    """For events grouped by entry: each one's rating, or else that of the last rated one before."""
    is_first = entry.diff(prepend=entry[:1] - 1) != 0
    place = torch.arange(len(entry), device=entry.device) * (is_first | ~rating.isnan())
    return rating[place.cummax(0).values]


def scale_of(data: Graph) -> Scale | None:
    return read_scale(data[INTERACTED].rating, getattr(data, "rating_scale", None))
