"""What is being taken now: each item's counts, faded with several half-lives.

Time runs on a clock that stops while a dataset is idle, so that one event today does not erase the
trend of an old log. "Now" is the latest event.
"""

from dataclasses import dataclass, replace
from typing import ClassVar, Literal, NamedTuple, Self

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
_NEWEST = 5  # items, so that one wrong year does not set the present
_TABLE_DAYS = 4.0  # then the table is brought up to date, before its weights grow large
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
    """The items as of one day on the clock.

    The table is as of the day `since`, and later events weigh more than 1 in it. So an event
    changes its own item's row, and no other.
    """

    day: float
    since: float
    table: Tensor  # [N, what is counted, half-lives]
    first: Tensor  # [N], the day of the item's first event, if it has one
    last: Tensor
    total: Tensor  # [half-lives], all items' events as of `day`
    newest: Tensor  # the latest years among the items with an event

    def of(self, items: Tensor | slice = slice(None)) -> Tensor:
        """[C, what is counted, half-lives], faded to `day`."""
        rows = self.table[items]
        return rows if self.since == self.day else rows * _fading(self.day - self.since, rows)

    def to(self, device: torch.device) -> "Counts":
        if self.table.device == device:
            return self
        tensors = self.table, self.first, self.last, self.total, self.newest
        return Counts(self.day, self.since, *(each.to(device) for each in tensors))

    def copied(self, day: float) -> "Counts":
        """With a table as of that day."""
        table = self.table * _fading(day - self.since, self.table)
        return replace(
            self, since=day, table=table, first=self.first.clone(), last=self.last.clone()
        )

    def advanced(self, item: Tensor, day: Tensor, weight: Tensor, year: Tensor, to: float) -> Self:
        """With these events added to its own tables. `year` [N] is the items'."""
        new, day = item[self.table[item, ALL, -1] == 0].unique(), day.float()
        total = self.total * _fading(to - self.day, self.total)
        for part in torch.arange(len(item), device=item.device).split(1 << 18):
            fade = _fading(self.since - day[part, None], total)
            self.table.index_add_(0, item[part], weight[part, :, None] * fade[:, None])
            total += fade.sum(0) * _fading(to - self.since, total)
        self.first.index_fill_(0, new, to).scatter_reduce_(0, item, day, "amin")
        self.last.scatter_reduce_(0, item, day, "amax")
        newest = torch.cat([self.newest, year[new].nan_to_num(0)]).topk(len(self.newest)).values
        return replace(self, day=to, total=total, newest=newest)


def _fading(days: Tensor | float, like: Tensor) -> Tensor:
    """The share that is left after so many days, for each half-life."""
    return torch.exp2(-days / like.new_tensor(HALF_LIVES))


class Trend(Fitted):
    """Until `finish`, it also knows how things stood at earlier times."""

    faded: Tensor
    first: Tensor
    last: Tensor
    times: Tensor  # the first and the latest event's, and between them the ends of idle gaps
    days: Tensor  # the same on the clock
    year: Tensor  # [N]
    scale: Tensor  # the least rating that counts as liked, and the ratings' span

    def __init__(self, year: Tensor) -> None:
        super().__init__()
        items, self.year = len(year), nn.Buffer(year, persistent=False)
        self.faded = nn.Buffer(torch.zeros(items, len(_COUNTED), len(HALF_LIVES)))
        self.first, self.last = (nn.Buffer(torch.zeros(items)) for _ in range(2))
        self.times, self.days = (nn.Buffer(torch.zeros(0).double()) for _ in range(2))
        self.scale = nn.Buffer(torch.tensor([-torch.inf, torch.nan]))
        self._past: _Past | None = None
        self._now: Counts | None = None  # ahead of the buffers, once it has followed events
        self._fitted_clock: tuple[Tensor, Tensor] | None = None

    @property
    def liked_from(self) -> float:
        return float(self.scale[0])

    def opinion(self, rating: Tensor) -> Tensor:
        """How far each rating is above the least liked one, as a share of the scale. 0 for none."""
        return ((rating - self.scale[0]) / self.scale[1]).nan_to_num(0)

    def fit(self, histories: Histories, scale: Scale | None) -> None:
        self.faded, self.last = torch.zeros_like(self.faded), torch.zeros_like(self.last)
        self.times, self.days = self.times[:0], self.days[:0]
        self._now = self._fitted_clock = None
        if scale:
            self.scale.copy_(torch.tensor([scale.liked_from, scale.high - scale.low]))
        empty, visits = self.now, Visits.of(histories)
        columns = visits.events.item, visits.events.time, visits.events.rating
        marks = visits.number[visits.of_event] > 0, visits.is_repeat, visits.events.taken
        counted = self._counted(Events(*columns, *marks))
        today = float(self.days[-1])
        self._now = now = empty.copied(today).advanced(*counted, self.year, today)
        self.faded, self.first, self.last = now.table, now.first, now.last
        self._past = _Past(empty, *counted, self.year)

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
            return [self.now], self.faded.new_zeros(rows, dtype=torch.long)
        assert self._past, "a finished run knows only the present"
        days, day = self._past.at(self.day_of(asked_at))
        return [counts.to(self.faded.device) for counts in days], day.to(self.faded.device)

    @property
    def now(self) -> Counts:
        if self._now is None:
            day, events = float(self.days[-1]) if len(self.days) else 0.0, self.faded[:, ALL]
            years = self.year.nan_to_num(0) * (events[:, -1] > 0)
            tables = self.faded, self.first, self.last, events.sum(0)
            self._now = Counts(day, day, *tables, years.topk(min(_NEWEST, len(years))).values)
        self._now = self._now.to(self.faded.device)
        return self._now

    def add(self, events: Events) -> None:
        """Count later events. The buffers keep the fitted counts."""
        self._fitted_clock = self._fitted_clock or (self.times, self.days)
        now, counted = self.now, self._counted(events)
        today = float(self.days[-1])
        if now.table is self.faded or today - now.since > _TABLE_DAYS:
            now = now.copied(today)
        self._now = now.advanced(*counted, self.year, today)

    def rewind(self) -> None:
        """Undo every `add`."""
        if self._fitted_clock:
            (self.times, self.days), self._now, self._fitted_clock = self._fitted_clock, None, None

    def _counted(self, events: Events) -> tuple[Tensor, Tensor, Tensor]:
        """Their items, days and weights, in order. Those without a time are the oldest."""
        self._run_clock(events.time[events.time.isfinite()])
        day, order = self.day_of(events.time.nan_to_num(float(self.times[0]))).sort(stable=True)
        opinion = self.opinion(events.rating)
        liked, repeat = (opinion >= 0) & events.taken, events.repeat & events.taken
        weights = [torch.ones_like(liked), liked, liked & events.returning, repeat, opinion]
        return events.item[order], day, torch.stack([w.float() for w in weights], 1)[order]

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

    def __init__(
        self, empty: Counts, item: Tensor, day: Tensor, weight: Tensor, year: Tensor
    ) -> None:
        self._empty, self._events, self._latest = empty, (item, day, weight), (empty, 0)
        self._year = year
        day = day if len(day) else day.new_zeros(1)
        even = torch.linspace(0, float(day[-1]), _EVEN_TICKS, dtype=day.dtype, device=day.device)
        busy = day[:: len(day) // _BUSY_TICKS + 1]
        # The last lies just after the latest event, which it counts.
        self._ticks = torch.cat([even, busy, day[-1:] + 1e-6]).unique()

    def at(self, day: Tensor) -> tuple[list[Counts], Tensor]:
        day = day.to(self._ticks.device)
        tick = (torch.searchsorted(self._ticks, day, right=True) - 1).clamp(min=0)
        ticks, of_row = self._ticks[tick].unique(return_inverse=True)
        found, days = [], self._events[1]
        for to, end in zip(ticks.tolist(), torch.searchsorted(days, ticks).tolist(), strict=True):
            counts, start = self._latest if self._latest[0].day <= to else (self._empty, 0)
            if counts.day < to:
                item, day, weight = (column[start:end] for column in self._events)
                counts = counts.copied(to).advanced(item, day, weight, self._year, to)
            self._latest = counts, end
            found.append(counts)
        return found, of_row


class TrendModel(Model):
    ROWS: ClassVar[dict[str, Literal["item", "vector"]]] = {
        f"trend.{name}": "item" for name in ("faded", "first", "last")
    }

    def __init__(self, catalogue: Catalogue, settings: Settings) -> None:
        super().__init__(catalogue, settings)
        self.trend = Trend(catalogue.year)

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

    def rewind(self) -> None:
        """Undo `follow`."""
        self.trend.rewind()
