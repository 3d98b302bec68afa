"""Training, validation and test data. A model is handed `train` and `validation` alone."""

from dataclasses import replace

import torch
from torch import Tensor

from kgrec.data.histories import Histories, scale_of
from kgrec.data.layout import INTERACTED, Graph
from kgrec.data.ragged import pointers, reduced
from kgrec.errors import KgrecError
from kgrec.evaluation.holdout import Holdout, RatingHoldout, Split
from kgrec.evaluation.next_visit import has_visits, split_by_visit
from kgrec.evaluation.protocol import Protocol, SplitKind
from kgrec.ratings import liked_from

HELD_OUT_SHARE = 0.1  # of the interactions in a time cut, and of the items in a cold split
MIN_HELD_OUT = 2
_MOST_SCORES, _FEWEST_SAMPLED = 5 * 10**8, 500  # users × items in a test, and users


def with_default_split(protocol: Protocol, data: Graph) -> Protocol:
    """A given test of one item for each user is leave-one-out, whose rules pick the validation."""
    if protocol.split:
        return replace(protocol, split=SplitKind(protocol.split))
    valid, test = _given(data)
    tested = torch.bincount(data[INTERACTED].edge_index[0][test])
    if valid.any() or (tested != 1).any() or 0 < len(tested) < data["user"].num_nodes:
        return replace(protocol, split=SplitKind.GIVEN)
    # Sampled negatives are asked for to compare with papers, which hold out the last row.
    if not (test.any() or protocol.negatives) and has_visits(
        Histories.of(data), liked_from(scale_of(data))
    ):
        return replace(protocol, split=SplitKind.VISIT)
    return replace(protocol, split=SplitKind.LAST if data.ordered else SplitKind.RANDOM)


def make_split(data: Graph, protocol: Protocol | None = None) -> Split:
    protocol = with_default_split(protocol or Protocol(), data)
    histories = Histories.of(data)
    if protocol.split in (SplitKind.LAST, SplitKind.TIME) and not data[INTERACTED].test.any():
        histories = _up_to_the_goal(histories)
    generator = torch.Generator().manual_seed(protocol.seed)
    draw = torch.rand(len(histories.item), generator=generator, dtype=torch.float64)
    eligible = torch.ones(data["item"].num_nodes, dtype=torch.bool)
    recency = -histories.age if data.ordered else draw

    if protocol.rates:
        return _ratings(data, histories, recency, protocol, generator)
    if protocol.split is SplitKind.COLD:
        split = _cold_items(histories, recency, eligible, protocol, generator, data.ordered)
    elif protocol.split is SplitKind.VISIT:
        if histories.time.isnan().all():
            raise KgrecError(
                f"Dataset {data.dataset} has no times, so no visits. Leave out --split."
            )
        split = split_by_visit(histories, liked_from(scale_of(data)), len(eligible), protocol)
    elif protocol.split is SplitKind.GIVEN:
        split = _as_given(histories, *_given(data), recency, eligible, protocol)
    elif protocol.split is SplitKind.TIME:
        split = _time_cut(histories, eligible, protocol)
    elif protocol.split is SplitKind.LAST and not data.ordered:
        raise KgrecError(
            f"Dataset {data.dataset} has no times, so it has no last interaction to hold out. "
            "Use --split random."
        )
    else:
        priority = draw if protocol.split is SplitKind.RANDOM else -histories.age.double()
        given_test = data[INTERACTED].test
        priority = priority.masked_fill(given_test, torch.inf)
        split = _leave_one_out(histories, priority, given_test, eligible, protocol)

    if min(len(split.validation), len(split.test)) < MIN_HELD_OUT:
        unit = "visits" if protocol.split is SplitKind.VISIT else "items"
        raise KgrecError(
            f"Dataset {data.dataset} is too small to train: {protocol.describe()} leaves "
            f"{len(split.validation)} users to validate on and {len(split.test)} to test on, and "
            f"needs {MIN_HELD_OUT}. A user counts with three or more {unit}. Add interactions."
        )
    if split.train.lengths.max() < 2:
        raise KgrecError(
            f"Dataset {data.dataset} is too small to train: once validation and test items are "
            "held out, no user has two items left to learn from. Add interactions."
        )
    most = max(_FEWEST_SAMPLED, _MOST_SCORES // len(eligible))
    return Split(
        split.train, *(_sample(h, most, generator) for h in (split.validation, split.test))
    )


def _sample(holdout: Holdout, most: int, generator: torch.Generator) -> Holdout:
    """Ranking all items for all users would take longer than the training."""
    whole = holdout.with_repeats and _sample(holdout.with_repeats, most, generator)
    return replace(holdout.sample(most, generator), with_repeats=whole)


def _up_to_the_goal(histories: Histories) -> Histories:
    """Without the views that follow a pair's last purchase, so that its entry has that time."""
    if histories.kind is None:
        return histories
    events, entry = histories.unmerged()
    place = torch.arange(len(entry))
    last = reduced(place * events.taken, entry, "amax")
    return events.where(~histories.taken[entry] | (place <= last[entry])).merged()


def _given(data: Graph) -> tuple[Tensor, Tensor]:
    """The entries that the source holds out: for validation, and for the test."""
    test = data[INTERACTED].test
    return data[INTERACTED].get("valid", test) & ~test, test


def _as_given(
    histories: Histories,
    validation: Tensor,
    test: Tensor,
    recency: Tensor,
    eligible: Tensor,
    protocol: Protocol,
) -> Split:
    """A part that is not given is each user's last entry, of those that are left."""
    if not (validation | test).any():
        raise KgrecError(
            "The data has no given split. Ingest it with --test, or leave out --split."
        )

    def or_last(part: Tensor, free: Tensor) -> Tensor:
        enough = histories.where(free).lengths[histories.row] >= 2
        return part if part.any() else _highest(histories.row, recency, free & enough)

    test = or_last(test, ~validation)
    validation = or_last(validation, ~test)
    return _parts(histories, validation, test, eligible, protocol)


def _parts(
    histories: Histories, validation: Tensor, test: Tensor, eligible: Tensor, protocol: Protocol
) -> Split:
    train = ~(validation | test)
    return Split(
        histories.where(train),
        _holdout(histories, train, validation, eligible, protocol),
        _holdout(histories, ~test, test, eligible, protocol),
    )


def _leave_one_out(
    histories: Histories, priority: Tensor, given_test: Tensor, eligible: Tensor, protocol: Protocol
) -> Split:
    """Hold out each user's two entries of highest priority, if a third is left to go by."""
    taken = histories.taken
    enough = taken & (histories.where(taken).lengths[histories.row] >= 3)

    def known_before(target: Tensor) -> Tensor:
        """Events of other kinds that follow a target would give it away."""
        is_asked = histories.where(target).lengths[histories.row] > 0
        return ~target & (taken | ~is_asked | _before(histories, target))

    test = _highest(histories.row, priority, enough)
    rest = known_before(test) & ~given_test
    validation = _highest(histories.row, priority, enough & rest)
    train = rest & known_before(validation)
    return Split(
        histories.where(train),
        _holdout(histories, train, validation, eligible, protocol),
        _holdout(histories, rest, test, eligible, protocol),
    )


def _time_cut(histories: Histories, eligible: Tensor, protocol: Protocol) -> Split:
    """Ask for each user's first interaction after a cut, from those before it."""
    time = histories.time
    if time.isnan().any():
        raise KgrecError("A time cut needs a time on every interaction. Use another --split.")
    first_cut, second_cut = (
        time.kthvalue(max(1, int(len(time) * (1 - parts * HELD_OUT_SHARE)))).values
        for parts in (2, 1)
    )
    train, known = time <= first_cut, time <= second_cut
    validation = _highest(histories.row, histories.age, known & ~train & histories.taken)
    test = _highest(histories.row, histories.age, ~known & histories.taken)
    return Split(
        histories.where(train),
        _holdout(histories, train, validation, eligible, protocol),
        _holdout(histories, known, test, eligible, protocol),
    )


def _cold_items(
    histories: Histories,
    recency: Tensor,
    eligible: Tensor,
    protocol: Protocol,
    generator: torch.Generator,
    ordered: bool,
) -> Split:
    """Hide whole items. Ask for each user's last one among them, from the warm items before it."""
    parts = _cold_parts(histories, len(eligible), generator)
    warm = ~parts.any(0)[histories.item]

    def holdout(cold: Tensor) -> Holdout:
        target = _highest(histories.row, recency, cold[histories.item])
        known = warm & _before(histories, target) if ordered else warm
        return _holdout(histories, known, target, cold, protocol)

    return Split(histories.where(warm), *map(holdout, parts))


def _ratings(
    data: Graph,
    histories: Histories,
    recency: Tensor,
    protocol: Protocol,
    generator: torch.Generator,
) -> Split:
    """Hide a tenth of the ratings twice over. Both parts are predicted from the training part."""
    rated, among = histories.rating.isfinite(), torch.ones(2, data["item"].num_nodes).bool()
    if protocol.split is SplitKind.COLD_RATINGS:
        among = _cold_parts(histories, among.shape[1], generator)
        parts = among[:, histories.item]
    else:
        order = torch.randperm(len(rated), generator=generator)
        # As in the paper, every user and every item keeps a rating to train on.
        anchors = [_highest(owner, order, rated) for owner in (histories.row, histories.item)]
        order = torch.randperm(len(rated), generator=generator)
        free = order[(rated & ~anchors[0] & ~anchors[1])[order]]
        parts = _two_parts(free, min(int(rated.sum() * HELD_OUT_SHARE), len(free) // 2), len(rated))
        valid, test = _given(data)
        if test.any():
            parts = torch.stack([valid if valid.any() else parts[0] & ~test, test])
    train, parts = ~parts.any(0), parts & rated
    if min(*parts.sum(1), (train & rated).sum()) < MIN_HELD_OUT:
        raise KgrecError(
            f"Dataset {data.dataset} has {int(rated.sum())} ratings, too few to test a rating "
            "model on. Add ratings, or test by rank with --split random."
        )
    known = histories.where(train)

    def holdout(asked: Tensor, eligible: Tensor) -> RatingHoldout:
        target = _highest(histories.row, recency, asked)
        rows = histories.row[target]
        before = histories.where(train & _before(histories, target)) if data.ordered else known
        ranked = before.select(rows), histories.item[target], torch.arange(len(rows) + 1)
        return RatingHoldout(
            *ranked, eligible, protocol, known.select(rows), histories.where(asked).select(rows)
        )

    return Split(known, *map(holdout, parts, among))


def _cold_parts(histories: Histories, items: int, generator: torch.Generator) -> Tensor:
    """[2, N]: the validation items and the test items."""
    used = histories.item.unique()
    used = used[torch.randperm(len(used), generator=generator)]
    return _two_parts(used, int(len(used) * HELD_OUT_SHARE), items)


def _two_parts(shuffled: Tensor, size: int, length: int) -> Tensor:
    """[2, length], marking the first `size` of `shuffled` and the next."""
    return torch.zeros(2, length).bool().scatter(1, shuffled[: 2 * size].view(2, size), True)


def _before(histories: Histories, target: Tensor) -> Tensor:
    """The entries that are older than their history's one target."""
    age = reduced(histories.age * target, histories.row, "sum", len(histories))
    return histories.age > age[histories.row]


def _highest(owner: Tensor, priority: Tensor, among: Tensor) -> Tensor:
    """Mark for each owner the one entry of highest priority, of those that `among` marks."""
    entries = among.nonzero()[:, 0]
    for key in (priority, torch.arange(len(among))):  # of equals, the last
        own, value = owner[entries], key[entries]
        entries = entries[value == reduced(value, own, "amax")[own]]
    return torch.zeros_like(among).index_fill(0, entries, True)


def _holdout(
    histories: Histories, known: Tensor, target: Tensor, eligible: Tensor, protocol: Protocol
) -> Holdout:
    visible = histories.where(known)
    target = target & histories.taken & (visible.lengths[histories.row] > 0)
    rows, sizes = histories.row[target].unique_consecutive(return_counts=True)
    return Holdout(
        visible.select(rows), histories.item[target], pointers(sizes), eligible, protocol
    )
