"""The values in some histories, and by how much each is over-represented among the liked items."""

from dataclasses import dataclass

from torch import Tensor

from kgrec.data.catalogue import Catalogue
from kgrec.data.histories import Histories
from kgrec.data.ragged import sums
from kgrec.models.rcf.next_visit.audiences import Audiences

_PRIOR = 2.0  # interactions, so that items without any have a chance


@dataclass(frozen=True)
class Tastes:
    """A source is one link of one entry. The sources of one link in one history share a slot."""

    entry: Tensor
    link: Tensor
    slot: Tensor
    part: Tensor  # the source's share of its slot's liked entries
    key: Tensor  # [S], link · H + history
    excess: Tensor  # [S], the share of the liked entries that chance does not account for
    chance: Tensor  # [S], the share of all interactions that the link's other items have


def tastes_of(
    histories: Histories, liked: Tensor, catalogue: Catalogue, audiences: Audiences
) -> Tastes:
    """`liked` [E] marks entries."""
    H, counts = len(histories), audiences.counts
    entry, link = catalogue.links_from.of(histories.item)
    key, slot = (link * H + histories.row.take(entry)).unique(return_inverse=True)
    by_link, total = audiences.totals(catalogue)
    usual = by_link.take(key // H)
    seen = sums(counts.take(histories.item.take(entry)), slot, len(key))
    own = liked.float().take(entry)
    found, among = sums(own, slot, len(key)), sums(liked.float(), histories.row, H).take(key % H)
    # One item shows no taste, as every item has some values.
    excess = (found - 1 - among * usual / total).clamp(min=0) / (among + 1)
    part = own / found.take(slot).clamp(min=1)
    return Tastes(
        entry, link, slot, part, key, excess, ((usual - seen).clamp(min=0) + _PRIOR) / total
    )
