"""What can be said where a score has no paths: of a model that tells nothing, or of a newcomer."""

from dataclasses import replace

import torch
from torch import Tensor
from torch.nn import functional as F

from kgrec.data.catalogue import Catalogue
from kgrec.data.histories import Histories
from kgrec.data.likes import FEWEST
from kgrec.data.newcomers import Newcomers
from kgrec.data.ragged import order_within, pointers
from kgrec.explain.attribution import Attribution, take
from kgrec.explain.evidence import Witness
from kgrec.explain.telling import Strand, Teller
from kgrec.results.reasons import Evidence

_LEAST_LIFT = 1.2  # of a group's share over everyone's, to be told


def graph_evidence(
    catalogue: Catalogue, witness: Witness, histories: Histories, row: Tensor, item: Tensor
) -> Attribution:
    """The paths that the graph holds, with a value's rarity and the audiences' overlap as lift."""
    device = catalogue.year.device
    paths = catalogue.paths(histories.to(device), row.to(device), item.to(device))
    rarity = F.pad(catalogue.rarity, (0, 1))[paths.link]
    query, entry, link, share, rarity = (
        column.cpu() for column in (paths.query, paths.entry, paths.link, paths.even_share, rarity)
    )
    overlap = share * witness.overlaps(item[query], histories.item.cpu()[entry])
    strength = rarity**2 + overlap
    order = order_within(query, strength, descending=True)
    order = order[strength[order] > 0]
    ptr, none = pointers(torch.bincount(query[order], minlength=len(item))), torch.zeros(len(item))
    columns = query, entry, link, strength, torch.zeros_like(strength), strength, overlap
    return Attribution(none, none, ptr, *take(order, *columns))


def told_as_evidence(teller: Teller, rank: int, strands: list[Strand]) -> tuple[Evidence, ...]:
    """No part of the score is known, so none has a lift, and the base is not claimed either."""
    told = teller.choose(rank, strands, Evidence("base", 0), 1)
    facts = [replace(each, lift=0.0) for each in told if each.kind != "base"]
    unexplained = Evidence("base", 0, {"unexplained": 1})
    return (unexplained, *facts) if told[0].kind == "base" else tuple(facts)


def of_group(newcomers: Newcomers, groups: list[int], place: int) -> Evidence | None:
    """The user's group that took the item most, if it stands out and gives no one away."""
    if not (groups := [group for group in groups if group >= 0]) or place < 0:
        return None
    best = max(groups, key=lambda n: newcomers.counts[n, place] / max(1, newcomers.sizes[n]))
    both, size = int(newcomers.counts[best, place]), int(newcomers.sizes[best])
    total, group = int(newcomers.totals[place]), newcomers.groups[best]
    if min(both, size - both) < FEWEST or both / size < _LEAST_LIFT * total / newcomers.users:
        return None
    counts: dict[str, float] = {
        "both": both,
        "its_fans": size,
        "fans": total,
        "users": newcomers.users,
    }
    return Evidence(
        "group", 0, counts, type=group.attribute, value=str(group), value_name=str(group)
    )
