"""The real job: given all that came before a visit, rank what the user liked in it."""

from dataclasses import replace

import torch
from torch import Tensor

from kgrec.data.histories import Histories
from kgrec.data.ragged import gather_rows, pointers, spans
from kgrec.data.visits import Visits
from kgrec.evaluation.holdout import Holdout, Split
from kgrec.evaluation.protocol import Protocol

FEWEST_VISITS = 50  # to validate on, for this to be the default
_TIMED_SHARE = 0.9
_NEXT_ROWS = 5  # of each visit


def has_visits(histories: Histories, liked_from: float) -> bool:
    if histories.time.isfinite().sum() < _TIMED_SHARE * len(histories.time):
        return False
    visits = Visits.of(histories)
    useful = _held_out(visits, 1)[visits.of_event] & visits.events.liked(liked_from)
    return len(visits.of_event[useful & ~visits.is_repeat].unique()) >= FEWEST_VISITS


def split_by_visit(
    histories: Histories, liked_from: float, items: int, protocol: Protocol
) -> Split:
    """Each user's last visit is the test, and the one before it validates. The first one stays."""
    visits = Visits.of(histories)
    parts = _held_out(visits, 1), _held_out(visits, 0)
    train = visits.events.where(~(parts[0] | parts[1])[visits.of_event]).merged()
    validation, test = (
        questions(visits, part.nonzero()[:, 0], liked_from, items, protocol) for part in parts
    )
    return Split(train, validation.only("new"), test.only("new"))


def questions(
    visits: Visits,
    asked: Tensor,
    liked_from: float,
    items: int,
    protocol: Protocol,
    following: Tensor | None = None,
) -> Holdout:
    """For those of these visits in which something was liked, by their time. Repeats count.

    `following` says for every visit how many of the next ones add their items to its own.
    """
    events, asked = visits.events, asked[visits.start[asked].argsort(stable=True)]
    end = asked + 1 if following is None else asked + 1 + following[asked]
    sizes, row = visits.ptr[end] - visits.ptr[asked], visits.row[asked]
    before = visits.ptr[asked] - events.ptr[row]
    taken = events.cut(row, before, sizes).merged()
    liked = taken.where(taken.liked(liked_from))
    known = events.cut(row, torch.zeros_like(row), before).merged()
    known = replace(known, later=True, asked_at=visits.start[asked])
    eligible = torch.ones(items, dtype=torch.bool)
    holdout = Holdout(known, liked.item, liked.ptr, eligible, protocol, among="all")
    return holdout.select(liked.lengths.nonzero()[:, 0])


def next_rows(visits: Holdout) -> Holdout:
    """Questions for the next action: a visit's first few targets, each given those before it."""
    row, done = spans(torch.zeros_like(visits.ptr[1:]), visits.ptr.diff().clamp(max=_NEXT_ROWS))
    known = visits.histories
    assert known.asked_at is not None
    (old_row, old), (new_row, new) = gather_rows(known.ptr, row), spans(visits.ptr[row], done)
    order = torch.cat([old_row, new_row]).argsort(stable=True)
    columns = (
        torch.cat([known.item[old], visits.target[new]]),
        torch.cat([known.rating[old], torch.full((len(new),), torch.nan)]),
        torch.cat([known.time[old], known.asked_at[row[new_row]]]),
    )
    ptr = pointers(known.lengths[row] + done)
    histories = Histories(known.user[row], ptr, *(column[order] for column in columns))
    target = visits.target[visits.ptr[row] + done]
    return replace(
        visits,
        histories=histories,
        target=target,
        ptr=torch.arange(len(row) + 1),
        with_repeats=None,
    )


def _held_out(visits: Visits, age: int) -> Tensor:
    return (visits.age == age) & (visits.number > 0)
