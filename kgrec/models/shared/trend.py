"""What is being taken now: each item's counts, faded with several half-lives.

Time runs on a clock that stops while a dataset is idle, so that one event today does not erase the
trend of an old log. "Now" is the latest event.
"""

from dataclasses import dataclass
from typing import ClassVar, Literal, NamedTuple

import torch
from torch import Tensor, nn

from kgrec.data.catalogue import Catalogue
from kgrec.data.fitted import Fitted
from kgrec.data.histories import Histories
from kgrec.data.visits import DAY, Visits
from kgrec.models.base import Model
from kgrec.models.settings import Settings
from kgrec.ratings import Scale, read_scale

HALF_LIVES = (0.5, 2.0, 8.0, 32.0, 128.0, 1e9)  # days
# What is counted: all events, the liked, the liked on a return visit, repeats, and opinions.
ALL, LIKED, ON_RETURN, REPEATS, OPINION = _COUNTED = range(5)
_LONGEST_IDLE = DAY
_EVEN_TICKS, _BUSY_TICKS = 384, 128


class Events(NamedTuple):
    item: Tensor
    time: Tensor
    rating: Tensor
    returning: Tensor  # not in its user's first visit
    repeat: Tensor
    taken: Tensor  # of the goal's kind


@dataclass(frozen=True)
class Counts:
    """The items as of one day on the clock."""

    day: float
    faded: Tensor  # [N, what is counted, half-lives]
    first: Tensor  # [N], the day of the item's first event, if it has one
    last: Tensor

    def to(self, device: torch.device) -> "Counts":
        return Counts(self.day, *(each.to(device) for each in (self.faded, self.first, self.last)))

    def advanced(self, item: Tensor, day: Tensor, weight: Tensor, to: float) -> "Counts":
        rates = 1 / self.faded.new_tensor(HALF_LIVES)
        faded = self.faded * torch.exp2((self.day - to) * rates)
        for part in torch.arange(len(item), device=item.device).split(1 << 18):
            fade = torch.exp2((day[part, None].float() - to) * rates)
            faded.index_add_(0, item[part], weight[part, :, None] * fade[:, None])
        is_new = self.faded[:, ALL, -1] == 0
        first = self.first.masked_fill(is_new, to).scatter_reduce(0, item, day.float(), "amin")
        return Counts(to, faded, first, self.last.scatter_reduce(0, item, day.float(), "amax"))


class Trend(Fitted):
    """Until `finish`, it also knows how things stood at earlier times."""

    faded: Tensor
    first: Tensor
    last: Tensor
    times: Tensor  # the first and the latest event's, and between them the ends of idle gaps
    days: Tensor  # the same on the clock
    scale: Tensor  # the least rating that counts as liked, and the ratings' span

    def __init__(self, items: int) -> None:
        super().__init__()
        self.faded = nn.Buffer(torch.zeros(items, len(_COUNTED), len(HALF_LIVES)))
        self.first, self.last = (nn.Buffer(torch.zeros(items)) for _ in range(2))
        self.times, self.days = (nn.Buffer(torch.zeros(0).double()) for _ in range(2))
        self.scale = nn.Buffer(torch.tensor([-torch.inf, torch.nan]))
        self._past: _Past | None = None

    @property
    def liked_from(self) -> float:
        return float(self.scale[0])

    def opinion(self, rating: Tensor) -> Tensor:
        """How far each rating is above the least liked one, as a share of the scale. 0 for none."""
        return ((rating - self.scale[0]) / self.scale[1]).nan_to_num(0)

    def fit(self, histories: Histories, scale: Scale | None) -> None:
        self.faded, self.last = torch.zeros_like(self.faded), torch.zeros_like(self.last)
        self.times, self.days = self.times[:0], self.days[:0]
        if scale:
            self.scale.copy_(torch.tensor([scale.liked_from, scale.high - scale.low]))
        empty, visits = self._counts(), Visits.of(histories)
        columns = visits.events.item, visits.events.time, visits.events.rating
        marks = visits.number[visits.of_event] > 0, visits.is_repeat, visits.events.taken
        events = Events(*columns, *marks)
        self._past = _Past(empty, *self.add(events))

    def finish(self) -> None:
        self._past = None

    def day_of(self, time: Tensor) -> Tensor:
        """On the clock. Beyond the latest event it runs on for a day at most."""
        at = (torch.searchsorted(self.times, time.contiguous(), right=True) - 1).clamp(min=0)
        ends = torch.cat([self.days[1:], self.days[-1:] + _LONGEST_IDLE / DAY])
        return (self.days[at] + (time - self.times[at]) / DAY).minimum(ends[at])

    def at(self, asked_at: Tensor | None, rows: int) -> tuple[list[Counts], Tensor]:
        """Some days' counts, and each row's day, which has no event from its `asked_at` on."""
        if asked_at is None:
            return [self._counts()], self.faded.new_zeros(rows, dtype=torch.long)
        assert self._past, "a finished run knows only the present"
        days, day = self._past.at(self.day_of(asked_at))
        return [counts.to(self.faded.device) for counts in days], day.to(self.faded.device)

    def _counts(self) -> Counts:
        day = float(self.days[-1]) if len(self.days) else 0.0
        return Counts(day, self.faded, self.first, self.last)

    def add(self, events: Events) -> tuple[Tensor, Tensor, Tensor]:
        """Returns their items, days and weights, in order. Those without a time are the oldest."""
        before = self._counts()
        self._run_clock(events.time[events.time.isfinite()])
        day, order = self.day_of(events.time.nan_to_num(float(self.times[0]))).sort(stable=True)
        opinion = self.opinion(events.rating)
        liked, repeat = (opinion >= 0) & events.taken, events.repeat & events.taken
        weights = [torch.ones_like(liked), liked, liked & events.returning, repeat, opinion]
        counted = events.item[order], day, torch.stack([w.float() for w in weights], 1)[order]
        after = before.advanced(*counted, float(self.days[-1]))
        self.faded, self.first, self.last = after.faded, after.first, after.last
        return counted

    def _run_clock(self, times: Tensor) -> None:
        if not len(self.times):
            start = times.min() if len(times) else times.new_zeros(())
            self.times, self.days = start.repeat(2), times.new_zeros(2)
        times = torch.cat([self.times[-1:], times[times > self.times[-1]].unique()])
        days = self.days[-1] + times.diff().clamp(max=_LONGEST_IDLE).cumsum(0) / DAY
        if len(days):
            resumes = times.diff() > _LONGEST_IDLE
            self.times = torch.cat([self.times[:-1], times[1:][resumes], times[-1:]])
            self.days = torch.cat([self.days[:-1], days[resumes], days[-1:]])


class _Past:
    """Counts are worked out for a few hundred ticks only, and most cheaply in their order."""

    def __init__(self, empty: Counts, item: Tensor, day: Tensor, weight: Tensor) -> None:
        self._empty, self._events, self._latest = empty, (item, day, weight), (empty, 0)
        day = day if len(day) else day.new_zeros(1)
        even = torch.linspace(0, float(day[-1]), _EVEN_TICKS, dtype=day.dtype, device=day.device)
        busy = day[:: len(day) // _BUSY_TICKS + 1]
        # The last lies just after the latest event, which it counts.
        self._ticks = torch.cat([even, busy, day[-1:] + 1e-6]).unique()

    def at(self, day: Tensor) -> tuple[list[Counts], Tensor]:
        day = day.to(self._ticks.device)
        tick = (torch.searchsorted(self._ticks, day, right=True) - 1).clamp(min=0)
        ticks, of_row = self._ticks[tick].unique(return_inverse=True)
        found, (item, days, weight) = [], self._events
        for to, end in zip(ticks.tolist(), torch.searchsorted(days, ticks).tolist(), strict=True):
            counts, start = self._latest if self._latest[0].day <= to else (self._empty, 0)
            if counts.day < to:
                counts = counts.advanced(item[start:end], days[start:end], weight[start:end], to)
            self._latest = counts, end
            found.append(counts)
        return found, of_row


class TrendModel(Model):
    ROWS: ClassVar[dict[str, Literal["item", "vector"]]] = {
        f"trend.{name}": "item" for name in ("faded", "first", "last")
    }

    def __init__(self, catalogue: Catalogue, settings: Settings) -> None:
        super().__init__(catalogue, settings)
        self.trend = Trend(catalogue.items)

    def prepare(self, train: Histories) -> None:
        self._count(train)
        self.trend.fit(train, read_scale(train.rating.cpu(), self.catalogue.scale))

    def extend(self, rows: Histories) -> None:
        self.prepare(rows)

    def finish(self) -> None:
        self.trend.finish()

    def follow(self, events: Events) -> None:
        """Count events that came after the training."""
        self.trend.add(Events(*(column.to(self.device) for column in events)))

    def restore(self, trend: dict[str, Tensor]) -> None:
        """Undo `follow`, given the trend's `state_dict` from before it."""
        for name, tensor in trend.items():
            setattr(self.trend, name, tensor)
