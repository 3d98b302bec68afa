"""Fitting the next-visit network as it will be used: on visits that its audiences have not seen.

The return visits are cut into periods. For each, the audiences are found in the rows before it.
"""

from dataclasses import dataclass, replace
from itertools import chain, islice, repeat

import torch
from torch import Tensor, nn

from kgrec.data.catalogue import Catalogue
from kgrec.data.histories import Histories
from kgrec.data.visits import DAY, Visits
from kgrec.evaluation.holdout import Holdout
from kgrec.evaluation.next_visit import questions
from kgrec.evaluation.protocol import Protocol
from kgrec.evaluation.ranking import unseen
from kgrec.models.rcf.next_visit.audiences import Audiences
from kgrec.models.rcf.next_visit.encoding import Encoding
from kgrec.models.rcf.next_visit.features import Features, describe, describe_items
from kgrec.models.rcf.next_visit.network import Network
from kgrec.models.rcf.next_visit.scoring import Scoring
from kgrec.models.shared.trend import ALL, Trend
from kgrec.ratings import liked_from, read_scale
from kgrec.terminal import progress

MOST_EPOCHS = 8
_FEWEST = 100  # visits, and repeats, to learn from
_FEWEST_USERS = 500  # where there are no visits
_WARM_SHARE = 0.2  # of the events, which come before the first period
_BATCH, _CANDIDATES = 24, 600
_OF_ONE_USER = 20
_FOLLOWING, _SOON = 4, 14 * DAY
_HIDDEN_SHARE = 0.1
_MASKED = -1e4
_LR, _WEIGHT_DECAY = 0.005, 0.2  # at twice that rate, seeds often disagree on the top reason


@dataclass(frozen=True)
class Batch:
    audiences: Audiences
    features: Features
    candidates: Tensor
    items: Tensor  # their features
    log_chance: Tensor  # [C], of being drawn
    wanted: Tensor  # [H, C]
    new: Tensor  # [H, C], not taken before
    held: Tensor  # [H, C], in the history, if only viewed


def has_enough_visits(rows: Histories, scale: list[float] | None) -> bool:
    rows = rows.to(torch.device("cpu"))
    liked = liked_from(read_scale(rows.rating, scale))
    return len(return_visits(Visits.of(rows), liked)) >= _FEWEST


def has_enough_users(rows: Histories) -> bool:
    return int((rows.lengths > 2).sum()) >= _FEWEST_USERS


def return_visits(visits: Visits, liked: float) -> Tensor:
    """Those to learn from, by their time."""
    events = visits.events
    known = events.time[events.time.isfinite()]
    if not len(known):
        return visits.row[:0]
    is_warm = visits.start > known.kthvalue(1 + int(_WARM_SHARE * len(known))).values
    has_liked = torch.zeros_like(is_warm).index_fill_(0, visits.of_event[events.liked(liked)], True)
    found = (is_warm & has_liked & (visits.number > 0)).nonzero()[:, 0]
    return found[visits.start[found].argsort(stable=True)]


def batches(
    visits: Visits,
    asked: Tensor,
    trend: Trend,
    catalogue: Catalogue,
    periods: int,
    most: int,
    rank: int,
) -> list[Batch]:
    """Of up to `most` of the visits `asked`, and not many of any one user."""
    own = torch.bincount(visits.row[asked])[visits.row[asked]]
    asked = asked[torch.rand(len(asked)) * own < _OF_ONE_USER]
    asked = asked[torch.randperm(len(asked))[:most]]
    holdout = questions(
        visits, asked, trend.liked_from, catalogue.items, Protocol(), _soon_after(visits)
    )
    times = holdout.histories.asked_at
    assert times is not None
    found: list[Batch] = []
    for period in torch.arange(len(holdout)).chunk(periods) if len(holdout) else ():
        before = visits.events.where(~(visits.events.time >= times[period[0]])).merged()
        audiences = Audiences().fit(before, catalogue, rank)
        found += (
            _batch(holdout.select(n), audiences, trend, catalogue) for n in period.split(_BATCH)
        )
    return found


def _soon_after(visits: Visits) -> Tensor:
    """For each visit, how many of its user's next few come soon. They show the same wants."""
    steps = range(1, _FOLLOWING + 1)
    soon = [(visits.age >= n) & (visits.start.roll(-n) - visits.start < _SOON) for n in steps]
    return torch.stack(soon).sum(0)


def batches_without_visits(
    rows: Histories, trend: Trend, catalogue: Catalogue, most: int, rank: int
) -> list[Batch]:
    """Each user's last item stands in for a visit or, without an order, some at random."""
    hidden = rows.age == 0 if catalogue.ordered else torch.rand(len(rows.item)) < _HIDDEN_SHARE
    hidden &= rows.taken & (rows.where(~hidden).lengths[rows.row] > 0)
    known, wanted, eligible = (
        rows.where(~hidden),
        rows.where(hidden),
        torch.ones(catalogue.items).bool(),
    )
    holdout = Holdout(known, wanted.item, wanted.ptr, eligible, Protocol())
    asked = wanted.lengths.nonzero()[:, 0]
    asked = asked[torch.randperm(len(asked))[:most]]
    trend.fit(known, read_scale(rows.rating, catalogue.scale))
    audiences = Audiences().fit(known, catalogue, rank)
    return [_batch(holdout.select(n), audiences, trend, catalogue) for n in asked.split(_BATCH)]


def _batch(holdout: Holdout, audiences: Audiences, trend: Trend, catalogue: Catalogue) -> Batch:
    histories, items = holdout.histories, catalogue.items
    days, day = trend.at(histories.asked_at, len(histories))
    recent = days[0].of()[:, ALL, 3::2]
    weight = ((recent / recent.sum(0).clamp(min=1)).sum(1) + 0.3 / items) ** 0.75
    chance = (weight * (_CANDIDATES / weight.sum())).clamp(max=1).index_fill(0, holdout.target, 1)
    candidates = (torch.rand(items) < chance).nonzero()[:, 0]
    wanted = torch.zeros(len(holdout), len(candidates), dtype=torch.bool)
    wanted[holdout.row, torch.searchsorted(candidates, holdout.target)] = True
    features = describe(histories, trend, days, day, catalogue, audiences)
    described = describe_items(days, catalogue.year, audiences.counts, candidates)
    new = unseen(histories, holdout.eligible)[:, candidates]
    held = ~unseen(replace(histories, kind=None), holdout.eligible)[:, candidates]
    log_chance = chance[candidates].log()
    return Batch(audiences, features, candidates, described, log_chance, wanted, new, held)


def has_repeats(found: list[Batch]) -> bool:
    return sum(int((batch.wanted & batch.held).sum()) for batch in found) >= _FEWEST


def descend(
    network: Network,
    catalogue: Catalogue,
    found: list[Batch],
    steps: int,
    disliked: float,
    repeats: bool,
    lr_multiplier: float,
) -> None:
    if not steps:
        return
    optimizer = torch.optim.AdamW(
        network.parameters(),
        _LR * lr_multiplier,
        (0.9, 0.98),
        weight_decay=_WEIGHT_DECAY,
        fused=True,
    )
    schedule = torch.optim.lr_scheduler.LambdaLR(
        optimizer, lambda step: min((step + 1) / 10, 1, 2 * (1 - step / steps))
    )
    order = chain.from_iterable(torch.randperm(len(found)).tolist() for _ in repeat(None))
    with torch.enable_grad(), progress("Fitting the next visit", steps) as advance:
        for batch in map(found.__getitem__, islice(order, steps)):
            encoding = Encoding(network, batch.audiences, catalogue, batch.features, disliked)
            scoring = Scoring(encoding, network.gates(batch.items), batch.candidates, repeats)
            is_viewed = (batch.new & batch.held).any()
            scores = scoring.with_repeats if is_viewed else scoring.as_new
            loss = _loss(scores.masked_fill(~batch.new, _MASKED), batch.wanted & batch.new, batch)
            if repeats:
                loss = loss + _loss(scoring.with_repeats, batch.wanted, batch)
            optimizer.zero_grad()
            loss.backward()
            nn.utils.clip_grad_norm_(network.parameters(), 1)
            optimizer.step()
            schedule.step()
            advance(1)
    network.zero_grad()


def _loss(scores: Tensor, wanted: Tensor, batch: Batch) -> Tensor:
    """A sampled softmax of each target against the items that were not taken.

    Its log is taken, so that targets far down the list, which no one will see, count for less.
    """
    others = (scores - batch.log_chance).masked_fill(wanted, _MASKED).logsumexp(1, keepdim=True)
    each = 2 * (nn.functional.softplus(others - scores) / 2).log1p() * wanted
    targets = wanted.sum(1)
    return (each.sum(1) / targets.clamp(min=1)).sum() / targets.count_nonzero().clamp(min=1)
