"""Rank a catalogue for many users, a bounded block of scores at a time."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, zip_longest

import torch
from torch import Tensor

from kgrec import processes
from kgrec.data.histories import Histories
from kgrec.errors import KgrecError
from kgrec.evaluation.holdout import Holdout
from kgrec.evaluation.metrics import full_ndcg
from kgrec.request import Among

Scorer = Callable[[Histories], Tensor]  # [H, N] scores, higher is better

BLOCK_CELLS = 1 << 22  # scores held at once
BLOCK_USERS = 256
BLOCK_ENTRIES = 1 << 17  # with padding
_BLOCK_BYTES = 1 << 30  # a generous bound on what scoring one block takes
_MAX_SCALE = 32
LIST_LENGTH = 10  # the lists on which coverage and novelty are measured


@dataclass(frozen=True)
class Ranking:
    rank: Tensor  # each target's, from 1
    top: Tensor  # [H, LIST_LENGTH] items, -1 where fewer were eligible


def blocks(users: int, items: int, scale: int = 1) -> Iterator[Tensor]:
    size = scale * min(BLOCK_USERS, max(1, BLOCK_CELLS // items))
    yield from torch.arange(users).split(size) if users else ()


def history_blocks(histories: Histories, items: int, scale: int = 1) -> Iterator[Tensor]:
    """Rows in order. A model may pad a block to its longest history, so that is bounded too."""
    lengths = histories.lengths.cpu()

    def halved(rows: Tensor) -> Iterator[Tensor]:
        if len(rows) == 1 or len(rows) * lengths[rows].max() <= scale * BLOCK_ENTRIES:
            yield rows
        else:
            for half in rows.chunk(2):
                yield from halved(half)

    for rows in blocks(len(lengths), items, scale):
        yield from halved(rows)


def unseen(histories: Histories, eligible: Tensor) -> Tensor:
    """[H, N]: the eligible items that each history has not taken."""
    allowed = eligible.repeat(len(histories), 1)
    taken = slice(None) if histories.kind is None else histories.taken
    allowed[histories.row[taken], histories.item[taken]] = False
    return allowed


def competing(histories: Histories, eligible: Tensor, among: Among) -> Tensor:
    """[H, N]: the eligible items that are new to each history, all of them, or its own."""
    if among == "all":
        return eligible.repeat(len(histories), 1)
    new = unseen(histories, eligible)
    return new if among == "new" else eligible & ~new


def top_items(scores: Tensor, allowed: Tensor, k: int) -> Tensor:
    """[H, k] best allowed items, with -1 where there are fewer."""
    top = scores.masked_fill(~allowed, -torch.inf).topk(min(k, scores.shape[1])).indices
    return top.masked_fill(~allowed.gather(1, top), -1)


def rank_of(scores: Tensor, allowed: Tensor, target: Tensor, row: Tensor | None = None) -> Tensor:
    """Each target's rank among its row's allowed items. Ties count against it."""
    if row is None or len(row) == len(scores):
        ahead = (scores >= scores.gather(1, target[:, None])) & allowed
        return ahead.scatter_(1, target[:, None], False).sum(1, dtype=torch.int32).long() + 1
    parts = zip(*(column.split(len(scores)) for column in (row, target)), strict=True)
    return torch.cat([rank_of(scores[rows], allowed[rows], items) for rows, items in parts])


def rank_holdout(scorer: Scorer, holdout: Holdout) -> Ranking:
    def measure(scores: Tensor, allowed: Tensor, *targets: Tensor) -> tuple[Tensor, ...]:
        return rank_of(scores, allowed, *targets), top_items(scores, allowed, LIST_LENGTH)

    return Ranking(*_measured(scorer, holdout, measure))


def target_ranks(scorer: Scorer, holdout: Holdout) -> Tensor:
    return _measured(scorer, holdout, lambda *block: (rank_of(*block),))[0]


def quality(scorer: Scorer, holdout: Holdout) -> float:
    """The one number by which settings are chosen."""
    return full_ndcg(target_ranks(scorer, holdout), holdout.row)


@torch.no_grad()
def blend_qualities(
    main: Scorer, other: Scorer, weights: Sequence[float], holdout: Holdout
) -> list[float]:
    """The `quality` of `main` with `other` added at each weight."""
    ranks = []
    for histories, scores, *asked in scored_blocks(main, holdout):
        added = other(histories)
        ranks.append(torch.stack([rank_of(scores.add(added, alpha=w), *asked) for w in weights]))
    return [full_ndcg(rank, holdout.row) for rank in torch.cat(ranks, 1).cpu()]


@torch.no_grad()
def _measured(
    scorer: Scorer, holdout: Holdout, measure: Callable[..., tuple[Tensor, ...]]
) -> list[Tensor]:
    """Under `torchrun`, the processes take the blocks of users in turn."""
    own = scored_blocks(scorer, holdout, processes.number(), processes.count())
    shards = processes.gathered([[c.cpu() for c in measure(*block[1:])] for block in own])
    in_order = filter(None, chain.from_iterable(zip_longest(*shards)))
    return [torch.cat(column) for column in zip(*in_order, strict=True)]


def scored_blocks(
    scorer: Scorer, holdout: Holdout, shard: int = 0, shards: int = 1
) -> Iterator[tuple[Histories, Tensor, Tensor, Tensor, Tensor]]:
    """For each block: its histories, scores and allowed items, and its targets with their rows."""
    device, negatives = getattr(scorer, "device", holdout.target.device), holdout.protocol.negatives
    generator = torch.Generator().manual_seed(holdout.protocol.seed)
    scale = min(processes.gathered(block_scale(device))) if shards > 1 else block_scale(device)
    # A question about the past may need the whole catalogue's trend as of its own time.
    cells = len(holdout.eligible) * (1 if holdout.histories.asked_at is None else 4)
    for n, rows in enumerate(history_blocks(holdout.histories, cells, scale)):
        # Drawn for the other shards' blocks too, so that each user meets the same negatives.
        draw = (
            torch.rand(len(rows), len(holdout.eligible), generator=generator) if negatives else None
        )
        if n % shards != shard:
            continue
        block = holdout.select(rows)
        histories, target, row = block.histories.to(device), block.target, block.row
        scores = scorer(histories)
        if scores.sum().isnan():
            raise KgrecError("The model gives scores that are not numbers. Lower --set lr=….")
        allowed = competing(histories, block.eligible.to(device), holdout.among)
        if negatives and draw is not None:
            allowed = _sample(allowed, (row, target), negatives, draw.to(device))
        on = scores.device
        yield histories, scores, allowed.to(on), target.to(on), row.to(on)


def block_scale(device: torch.device) -> int:
    """How many of a CPU's blocks fit into the memory that is free on a GPU."""
    if device.type != "cuda":
        return 1
    return max(1, min(_MAX_SCALE, torch.cuda.mem_get_info(device)[0] // _BLOCK_BYTES))


def _sample(
    allowed: Tensor, targets: tuple[Tensor, Tensor], negatives: int, draw: Tensor
) -> Tensor:
    """Narrow `allowed` to the targets and that many other items."""
    draw = draw.masked_fill(~allowed, -1)
    draw[targets] = -1
    chosen = draw.topk(min(negatives, draw.shape[1])).indices
    sample = torch.zeros_like(allowed).scatter(1, chosen, True)
    sample[targets] = True
    return sample & allowed
