"""What the attention and the gates go by. All are counts, ages and ratings, scaled to about 1."""

from dataclasses import dataclass

import torch
from torch import Tensor

from kgrec.data.catalogue import Catalogue
from kgrec.data.histories import GOAL, Histories
from kgrec.data.ragged import reduced, sums
from kgrec.data.visits import DAY, VISIT_GAP, Visits
from kgrec.models.rcf.next_visit.audiences import Audiences
from kgrec.models.rcf.next_visit.tastes import Tastes, tastes_of
from kgrec.models.shared.trend import ALL, LIKED, ON_RETURN, OPINION, REPEATS, Counts, Trend

ITEM, TAKEN, ENTRY, USER = 26, 6, 14, 7  # how many features each has
BY_KIND = 2  # more of an entry's, for each kind of event
POSITION, RATING = 1, 4  # among an entry's
MONTH, EVER = 3, 5  # among an item's: its counts with those half-lives
_VISIT_DECAY = 0.7


@dataclass(frozen=True)
class Features:
    """Of H histories with E entries, asked about on D different days."""

    histories: Histories
    day: Tensor  # [H], among the D
    taken: Tensor  # [E, TAKEN], of an entry's item
    entry: Tensor  # [E, ENTRY]
    user: Tensor  # [H, USER]
    tastes: Tastes


def describe(
    histories: Histories,
    trend: Trend,
    days: list[Counts],
    day: Tensor,
    catalogue: Catalogue,
    audiences: Audiences,
) -> Features:
    entry, user, when = _of_histories(histories, trend, len(catalogue.kinds))
    entry[:, POSITION] *= catalogue.ordered
    of_items = catalogue.year, audiences.counts
    if len(days) == 1:
        taken = _of_taken(days[0], *of_items, histories.item, when)
    else:
        order, taken = day[histories.row].argsort(stable=True), entry.new_empty(len(entry), TAKEN)
        parts = order.split(torch.bincount(day[histories.row], minlength=len(days)).tolist())
        for counts, own in zip(days, parts, strict=True):
            taken[own] = _of_taken(counts, *of_items, histories.item[own], when[own])
    liked = (entry[:, RATING] >= 0) & histories.taken
    tastes = tastes_of(histories, liked, catalogue, audiences)
    return Features(histories, day, taken, entry, user, tastes)


def describe_items(
    days: list[Counts], year: Tensor, fitted: Tensor, items: Tensor | slice
) -> Tensor:
    """[D, C, ITEM]. `fitted` [N] holds the counts in the rows that the audiences were found in."""
    return torch.stack([_of_items(counts, year, fitted, items) for counts in days])


def _of_items(counts: Counts, year: Tensor, fitted: Tensor, items: Tensor | slice) -> Tensor:
    faded, years_old = counts.of(items), counts.newest[-1] - year[items]
    events, total, in_fit = faded[:, ALL], counts.total + 1, fitted[items].log1p()
    level, is_known = (2 * events).log1p() / 2, events[:, -1] > 0
    columns = [
        level,
        (2 * faded[:, ON_RETURN, 1::2]).log1p() / 2,
        (3000 * events / total)[:, 1::2].log1p() / 2,
        level[:, 1:3] - level[:, 3:5],  # rising or falling
        3 * faded[:, REPEATS, -1] / (events[:, -1] + 5),
        8 * (faded[:, OPINION] / (events + 5))[:, 3::2],
        (2 * faded[:, LIKED, 2]).log1p() / 2,
        (counts.day - counts.first[items]).clamp(min=0).log1p() * is_known / 3,
        (counts.day - counts.last[items]).clamp(min=0).log1p() * is_known / 3,
        ~is_known,
        _age(years_old),
        years_old < 0,
        torch.full_like(in_fit, max(counts.day, 0)).log1p() / 3,
        in_fit / 3,
        in_fit / 2 - level[:, -1],  # how much of its audience is newer than the fit
    ]
    return torch.column_stack([column.float() for column in columns])


def _of_taken(counts: Counts, year: Tensor, fitted: Tensor, item: Tensor, day: Tensor) -> Tensor:
    faded, total = counts.of(item), counts.total[MONTH] + 1
    events = faded[:, ALL, -1] + 5
    columns = [
        fitted[item].log1p() / 3,
        (3000 * faded[:, ALL, MONTH] / total).log1p() / 2,
        8 * faded[:, OPINION, -1] / events,
        3 * faded[:, REPEATS, -1] / events,
        _age(counts.newest[-1] - year[item]),
        (day - counts.first[item]).clamp(min=0).log1p() * (events > 5) / 3,  # how new it was then
    ]
    return torch.stack(columns, 1)


def _age(years_old: Tensor) -> Tensor:
    return years_old.clamp(min=0).log1p().nan_to_num(2) / 2


def _of_histories(histories: Histories, trend: Trend, kinds: int) -> tuple[Tensor, Tensor, Tensor]:
    """The features of the entries and of the users, and each entry's latest day."""
    visits, row, H, E = Visits.of(histories), histories.row, len(histories), len(histories.item)
    events, entry = visits.events, visits.entry
    day, now = _days(events, trend)
    ago, back = now[events.row] - day, visits.age[visits.of_event].float()

    def latest(values: Tensor) -> Tensor:
        return reduced(values, entry, "amin", E)

    since, first = latest(ago), -latest(-ago)
    away, tenure = (reduced(ago, events.row, how, H) for how in ("amin", "amax"))
    times, own_visits = sums(torch.ones_like(ago), entry, E), visits.counts.clamp(min=1).float()
    period = (first - since) / (times - 1).clamp(min=1)
    opinion = 3 * trend.opinion(histories.rating)
    usual = reduced(opinion, row, "mean", H)
    size = visits.ptr.diff().float()
    last_size = sums(size * (visits.age == 0), visits.row, H).clamp(min=1)
    recent_visits = (1 - _VISIT_DECAY**own_visits) / (1 - _VISIT_DECAY)
    of_entries = [
        since.log1p() / 3,
        _position(histories).log1p() / 3,
        (since - away[row]).clamp(min=0).log1p() / 3,
        latest(back).log1p() / 2,
        opinion,
        opinion - usual[row],
        times.log(),
        latest(size[visits.of_event]).log() / 3,
        (latest(back) == own_visits[row] - 1).float(),  # had in the first visit only
        sums(torch.exp2(-ago / 30), entry, E).log1p(),
        2 * sums(_VISIT_DECAY**back, entry, E) / recent_visits[row],
        2 * times / own_visits[row],
        period.log1p() / 3,
        ((since + 1) / (period + 1)).log() * (times > 1) / 2,  # how far it is overdue
    ]
    kind = torch.zeros_like(entry) if events.kind is None else events.kind.clamp(min=GOAL)
    for is_of_kind in (kind == number for number in range(kinds)):
        weights = is_of_kind.float(), is_of_kind * _VISIT_DECAY**back
        of_entries += (2 * sums(weight, entry, E).log1p() for weight in weights)
    length = histories.lengths.clamp(min=1).float()
    of_users = [
        length.log() / 3,
        own_visits.log() / 2,
        away.log1p() / 3,
        tenure.log1p() / 3,
        2 * (1 - length / events.lengths.clamp(min=1)),
        usual,
        last_size.log() / 3,
    ]
    return torch.stack(of_entries, 1), torch.stack(of_users, 1), now[row] - since


def _days(events: Histories, trend: Trend) -> tuple[Tensor, Tensor]:
    """Each event's day, and each history's next visit's. A history without times was just now."""
    asked_at = events.asked_at
    now = trend.days[-1].expand(len(events)) if asked_at is None else trend.day_of(asked_at)
    day, row = trend.day_of(events.time), events.row
    oldest = now.scatter_reduce(0, row, day.nan_to_num(torch.inf), "amin")
    day = day.where(events.time.isfinite(), oldest[row])
    next_visit = now.scatter_reduce(0, row, day + VISIT_GAP / DAY, "amax")
    return day.float(), next_visit.float()


def _position(histories: Histories) -> Tensor:
    """From the end. Entries of one moment, such as an invoice's lines, are a set and share one."""
    starts = torch.ones_like(histories.row, dtype=torch.bool)
    starts[1:] = (histories.row.diff() != 0) | (histories.time.diff() != 0)
    moment = starts.cumsum(0) - 1
    middle = reduced(histories.age + 0.5, moment, "mean")
    return middle[moment]
