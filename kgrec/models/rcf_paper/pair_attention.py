"""The second-level attention of the RCF paper (Eq. 4 and 6), in plain torch.

The first layer of Eq. 6 splits into one projection each for the candidate, the history item and
the value, so a path costs two additions, a ReLU and a dot product. `pair_kernel` fuses `pool`.
"""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional as F
from torch_geometric.utils import scatter

from kgrec.data.catalogue import Catalogue, Paths
from kgrec.data.histories import Histories

LOGIT_CAP = 8.0  # keeps exp() finite
_BLOCK_PAIRS = 1 << 20


class Projections(NamedTuple):
    """For G groups of relations, attention width a, and K links followed by the latent one."""

    target: Tensor  # [G, N, a]
    source: Tensor  # [G, N, a]
    link: Tensor  # [K + 1, a], with the bias b2
    h2: Tensor  # [G, a]
    vectors: Tensor  # [N, d], what is summed


def path_weights(
    projections: Projections, group: Tensor, paths: Paths, histories: Histories, item: Tensor
) -> Tensor:
    """exp(b_t(q_i, q_j, z_v)) for each path. `group` [K + 1] holds each link's t."""
    t = group[paths.link]
    hidden = (
        projections.target[t, item[paths.query]]
        + projections.source[t, histories.item[paths.entry]]
        + projections.link[paths.link]
    )
    return (hidden.relu() * projections.h2[t]).sum(1).clamp(max=LOGIT_CAP).exp()


def pool(
    projections: Projections,
    group: Tensor,
    catalogue: Catalogue,
    histories: Histories,
    row: Tensor,
    item: Tensor,
) -> tuple[Tensor, Tensor]:
    """Σ exp(b) q_j [Q, G, d] and Σ exp(b) [Q, G] over the paths from `row[q]` to `item[q]`."""
    groups = len(projections.h2)
    size = max(1, _BLOCK_PAIRS // max(1, len(histories.item) // max(1, len(histories))))
    sums, totals = [], []
    for rows, items in zip(row.split(size), item.split(size), strict=True):
        paths = catalogue.paths(histories, rows, items)
        weight = path_weights(projections, group, paths, histories, items)
        bag, bags = paths.query * groups + group[paths.link], len(rows) * groups
        vectors = F.embedding(histories.item[paths.entry], projections.vectors)
        sums.append(scatter(weight[:, None] * vectors, bag, dim_size=bags))
        totals.append(scatter(weight, bag, dim_size=bags))
    return torch.cat(sums).unflatten(0, (len(row), groups)), torch.cat(totals).view(
        len(row), groups
    )
