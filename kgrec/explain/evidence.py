"""The strong parts of each item's lift, as a person would group them, with their counts."""

import math
from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor

from kgrec.data.catalogue import ITSELF, NO_LINK, Catalogue
from kgrec.data.histories import GOAL, IN_BASKET, Histories
from kgrec.data.id_index import IdIndex
from kgrec.data.likes import FEWEST, Likes
from kgrec.data.ragged import order_within, pointers, spans, sums
from kgrec.data.visits import DAY
from kgrec.explain.attribution import Attribution
from kgrec.explain.telling import Strand
from kgrec.kinds import BASKET
from kgrec.ratings import Scale, liked_from
from kgrec.results.reasons import Evidence, Kind
from kgrec.results.wording import day_of

_STRANDS = 4  # of one item, besides its base
_MINOR_SHARE = 0.25  # of the strongest strand's lift: weaker ones go unsaid
_SPECIFIC = 0.5  # the rarity from which two items are alike for sharing a value
_RISING = 1.5  # times the share that the item has of all interactions
_EXAMPLES = 5


class Witness:
    def __init__(
        self, index: IdIndex, catalogue: Catalogue, likes: Likes | None, scale: Scale | None
    ) -> None:
        self._index, self._likes, self._scale = index, likes, scale
        self._liked_from = liked_from(scale) if scale else math.inf
        self._low_below = (scale.low + scale.high) / 2 if scale else -math.inf
        self._kinds = dict(enumerate(catalogue.kinds)) | {GOAL: None, IN_BASKET: BASKET}
        self._is_specific = (catalogue.rarity >= _SPECIFIC).cpu().numpy()
        self._counted = np.full(len(index.ids) + 1, -1)  # each item's place among the likes
        self._year, self._new_from = catalogue.year.cpu().numpy(), math.inf
        if likes and math.isfinite(likes.until):
            self._new_from = day_of(likes.until).year - 1
        if likes:
            self._counted[index.numbers(likes.ids)] = np.arange(len(likes.ids))
            self._recent_share = likes.recent.sum() / max(1, likes.had.sum())

    def strands(self, found: Attribution, histories: Histories, item: Tensor) -> list[list[Strand]]:
        """For each query, the strongest first."""
        ptr, entries, links = found.ptr.tolist(), found.entry.numpy(), found.link.numpy()
        had, ratings, told = histories.item.numpy(), histories.rating.numpy(), []
        kinds = _told_kinds(histories)
        for q, (own, strongest) in enumerate(zip(item.tolist(), _strongest(found), strict=True)):
            paths, strands = slice(ptr[q], ptr[q + 1]), []
            for link, entry, lift in strongest:
                kind = kinds.item(entry)
                if link == NO_LINK:
                    strand = self._audience(lift, own, had.item(entry), ratings.item(entry))
                elif link == ITSELF:
                    strand = Strand(Evidence("repeat", lift, _rhythm(histories, entry, kind)))
                else:
                    # One verb must fit them all: the basket's, the goal's or the strongest one's.
                    sources = entries[paths][links[paths] == link]
                    kind = least if (least := kinds[sources].min()) <= GOAL else kinds[sources[0]]
                    sources = sources[kinds[sources] == kind]
                    strand = self._relation(lift, link, had[sources], ratings[sources])
                if event := self._kinds[kind]:
                    strand = replace(strand, evidence=replace(strand.evidence, event=event))
                strands.append(strand)
            told.append(strands)
        return told

    def overlaps(self, item: Tensor, source: Tensor) -> Tensor:
        """For each pair, the share of the source's fans who liked the item, if that is kept."""
        if self._likes is None:
            return torch.zeros(len(item))
        place, other = self._counted[item.numpy()], self._counted[source.numpy()]
        both = self._likes.shared(place, other) * (np.minimum(place, other) >= 0)
        return torch.from_numpy(both / np.maximum(1, self._likes.fans[other])).float()

    def base(self, item: int, lift: float, *, personal: bool) -> Evidence:
        likes, place = self._likes, self._counted.item(item)
        counts: dict[str, float] = {"personal": 1} if personal else {}
        if likes and not personal and place >= 0:
            counts = self._fans(likes, place)
            if likes.had[place] - likes.fans[place] >= FEWEST and counts:
                counts["had"] = int(likes.had[place])
            if likes.recent[place] > _RISING * self._recent_share * likes.had[place]:
                counts |= {"recent": int(likes.recent[place]), "until": likes.until}
        if likes and not personal and self._year[item] >= self._new_from:
            counts["year"] = int(self._year[item])
        return Evidence("base", lift, counts)

    def _audience(self, lift: float, item: int, source: int, rating: float) -> Strand:
        likes, place, other = self._likes, self._counted.item(item), self._counted.item(source)
        counts: dict[str, float] = {"liked": int(rating >= self._liked_from)}
        if likes and min(place, other) >= 0 and (both := int(likes.shared(place, other))):
            counts |= {"both": both, "its_fans": int(likes.fans[other])} | self._fans(likes, place)
        evidence = Evidence("audience", lift, counts, *self._named(source))
        return Strand(evidence, is_welcome=not rating < self._low_below)

    def _relation(self, lift: float, link: int, items: np.ndarray, ratings: np.ndarray) -> Strand:
        """`items` are the history's with that link, the highest lift first."""
        type_, value, name, given = self._index.links[link]
        liked, is_welcome = ratings >= self._liked_from, ~(ratings < self._low_below)
        counts: dict[str, float] = {"had": len(items), "liked": int(liked.sum())}
        if self._scale and counts["liked"]:
            top = self._scale.high
            counts |= {"top": int((ratings == top).sum()), "top_rating": top}
        cited = items[liked] if counts["liked"] else items
        examples = [*map(self._named, cited[:_EXAMPLES])] if self._is_specific[link] else []
        is_named = given or (examples and len(cited) == 1)
        item, item_name = self._named(cited[0]) if is_named else (None, None)
        kind: Kind = "link" if given else "value"
        evidence = Evidence(kind, lift, counts, item, item_name, type_, value, name)
        return Strand(evidence, bool(counts["liked"] or is_welcome.all()), examples)

    def _named(self, item: int) -> tuple[str, str]:
        return self._index.ids[item], self._index.names[item]

    @staticmethod
    def _fans(likes: Likes, place: int) -> dict[str, float]:
        if not likes.fans[place]:
            return {}
        rated = {} if math.isnan(likes.liked_from) else {"liked_from": likes.liked_from}
        return {"fans": int(likes.fans[place]), "users": likes.users} | rated


def _strongest(found: Attribution) -> Iterator[list[tuple[int, int, float]]]:
    """For each query, as (link, entry, lift). A history item's audience has no link."""
    queries, is_repeat = len(found.base), found.link == ITSELF
    named = (found.link >= 0).nonzero()[:, 0]
    query, entry = found.query, found.entry

    def grouped(path: Tensor, key: Tensor, link: Tensor, lift: Tensor) -> list[Tensor]:
        keys, group = ((query.take(path) << 32) + key).unique(return_inverse=True)
        one = torch.empty_like(keys).scatter_(0, group, path)
        return [query.take(one), link.take(one), entry.take(one), sums(lift, group, len(keys))]

    unnamed = torch.where(is_repeat, ITSELF, NO_LINK)
    by_entry = grouped(torch.arange(len(query)), entry, unnamed, found.affinity)
    own = (found.lift - found.affinity).take(named)
    by_link = grouped(named, found.link.take(named), found.link, own)
    query, link, entry, lift = map(torch.cat, zip(by_entry, by_link, strict=True))
    best = lift.new_zeros(queries).scatter_reduce_(0, query, lift, "amax")
    strong = (lift > _MINOR_SHARE * best.take(query)).nonzero()[:, 0]
    order = strong[order_within(query.take(strong), lift.take(strong), descending=True)]
    sizes = torch.bincount(query.take(order), minlength=queries)
    kept = order[spans(pointers(sizes)[:-1], sizes.clamp_(max=_STRANDS))[1]]
    rows = list(zip(*(column.take(kept).tolist() for column in (link, entry, lift)), strict=True))
    return (rows[start:end] for start, end in pairwise(pointers(sizes).tolist()))


def _told_kinds(histories: Histories) -> np.ndarray:
    """For each entry: the goal if it was ever taken, and else the kind of its latest event."""
    if histories.kind is None:
        return np.full(len(histories.item), GOAL)
    return histories.kind.masked_fill(histories.taken & (histories.kind > GOAL), GOAL).numpy()


def _rhythm(histories: Histories, entry: int, kind: int) -> dict[str, float]:
    """Of the entry's events of that kind."""
    is_latest = histories.kind is None or bool(histories.kind[entry] == kind)
    times = histories.time[entry : entry + is_latest]
    if earlier := histories.earlier:
        own = slice(earlier.ptr[entry], earlier.ptr[entry + 1])
        times = torch.cat([earlier.time[own][earlier.kind[own] == kind], times])
    if times.isnan().any():
        return {}
    days = (times // DAY).unique().tolist()
    counts = {"days": len(days), "last": float(times.max())}
    return counts | (
        {"every": int((days[-1] - days[0]) / (len(days) - 1) + 0.5)} if days[1:] else {}
    )
