"""RCF as published: Xin et al., "Relational Collaborative Filtering", SIGIR 2019.

Equations and names are the paper's. By its Eq. 15, MF, FISM and NAIS are this model with parts
left out, and so are its ablations.
"""

from collections.abc import Iterator
from functools import partial
from typing import ClassVar

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torch_geometric.utils import scatter

from kgrec.data.catalogue import NO_LINK, Catalogue, Incidence
from kgrec.data.histories import Histories
from kgrec.models.base import Decomposition, GradientModel, Loss
from kgrec.models.rcf_paper import pair_attention, pair_kernel
from kgrec.models.rcf_paper.pair_attention import Projections
from kgrec.models.settings import PaperSettings
from kgrec.models.shared.attention import embedding, first_level, smoothing
from kgrec.models.shared.noise import dropout
from kgrec.models.shared.relation_task import RelationTask

_TABLE_PAIRS = 1 << 20
_INITIAL_STD = 0.01


class PaperRcf(GradientModel):
    """With d the embedding size, a the attention factor and T types:

    p [users, d]   q [N, d]   x [T, d]   z [values + 1, d], the latent value last
    W2 [G, 3, d, a]   b2, h2 [G, a], where G is T, or 1 if the attention ignores types
    """

    ROWS: ClassVar = {"q": "item", "q_history": "item", "z": "vector"}
    settings: PaperSettings
    group: Tensor  # [K + 1], the attention group of each link and of the latent relation

    def __init__(self, catalogue: Catalogue, settings: PaperSettings) -> None:
        super().__init__(catalogue, settings)
        d, types = settings.dim, len(catalogue.types)
        a = settings.attention_dim if settings.second_level else 1
        self.groups = 1 if settings.relations == "value" else types
        group = F.pad(catalogue.link_type, (0, 1)).clamp(max=self.groups - 1)
        self.group = nn.Buffer(group, persistent=False)

        self.p = embedding(catalogue.users if self.knows_users else 0, d, std=_INITIAL_STD)
        self.q = embedding(catalogue.items, d, std=_INITIAL_STD)
        self.q_history = None if settings.tied else embedding(catalogue.items, d, std=_INITIAL_STD)
        self.x = embedding(types, d, std=_INITIAL_STD)
        self.z = embedding(catalogue.vectors + 1, d, std=_INITIAL_STD)
        self.alpha = first_level(settings)
        self.W2 = embedding(self.groups, 3, d, a, std=(3 * d) ** -0.5)
        self.b2 = embedding(self.groups, a, std=0)
        self.h2 = embedding(self.groups, a, std=settings.attention_dim**-0.5)
        self.W3 = nn.Linear(d, d)
        self.h3 = nn.Linear(d, 1, bias=False)
        self.relation_task = RelationTask(catalogue)

    @property
    def knows_users(self) -> bool:
        return self.settings.user_vector

    def score(self, histories: Histories) -> Tensor:
        """A path's weight does not depend on the user, so all histories share one table of them."""
        projections, p, alpha = self._projections(), self._p(histories), self._alpha(histories)
        sources, source = histories.item.unique(return_inverse=True)
        size = max(1, _TABLE_PAIRS // max(1, len(sources)))
        blocks = []
        for items in torch.arange(self.catalogue.items, device=self.device).split(size):
            table = self._table(projections, sources, items) if self.settings.history else None
            rows = []
            for h, own in enumerate(source.split(histories.lengths.tolist())):
                m = p[h]
                if table is not None:
                    weights = table.index_select(0, own)  # [L, G, C]
                    scale = alpha[h, :, None] * smoothing(weights.sum(0), self.settings.rho)
                    m = m + (weights * scale).sum(1).T @ projections.vectors[sources[own]]
                rows.append(self._predict(m, items))
            blocks.append(torch.stack(rows))
        return torch.cat(blocks, 1)

    def decompose(self, histories: Histories, row: Tensor, item: Tensor) -> Decomposition:
        """A ReLU network is linear around its input, so gradient times input is exact."""
        projections = self._projections()
        m = self._m(projections, histories, row, item)
        gradient = self._gradient(m, item)
        base = self._predict(m, item) - (gradient * (m - self._p(histories)[row])).sum(1)

        if not self.settings.history:
            histories = histories.where(histories.item < 0)
        paths = self.catalogue.paths(histories, row, item)
        t = self.group[paths.link]
        weight = pair_attention.path_weights(projections, self.group, paths, histories, item)
        bag = paths.query * self.groups + t
        beta = weight * smoothing(scatter(weight, bag)[bag], self.settings.rho)
        attention = self._alpha(histories)[row[paths.query], t] * beta
        q_j = projections.vectors[histories.item[paths.entry]]
        contribution = attention * (q_j * gradient[paths.query]).sum(1)
        share = attention / scatter(attention, paths.pair)[paths.pair].clamp(min=1e-30)
        affinity = contribution * (paths.link == NO_LINK)
        return Decomposition(base, paths, beta, contribution, affinity, share)

    def item_vectors(self) -> Tensor:
        return self.q

    def type_attention(self, histories: Histories) -> Tensor | None:
        return self._alpha(histories) if self.groups > 1 else None

    def optimizer(self) -> torch.optim.Optimizer:
        return torch.optim.Adagrad(
            self.parameters(),
            self.settings.lr,
            weight_decay=self.settings.weight_decay,
            fused=self.device.type == "cpu",
        )

    def losses(self, train: Histories) -> Iterator[tuple[Loss, float]]:
        seen = Incidence(train.row, train.item, len(train))
        entries = torch.randperm(len(train.item), device=self.device)
        # An item that no one had in training says nothing of taste, so it is no negative.
        used = self.counts.nonzero()[:, 0]
        negatives = used[torch.randint(len(used), entries.shape, device=self.device)]
        user = train.row[entries]
        columns = (user, train.item[entries], negatives, ~seen.has(user, negatives))
        for part in zip(*(c.split(self.settings.part_size) for c in columns), strict=True):
            yield partial(self._loss, train, *part), len(part[0]) / len(entries)

    def _loss(
        self,
        train: Histories,
        user: Tensor,
        positive: Tensor,
        negative: Tensor,
        valid: Tensor,
        generator: torch.Generator,
    ) -> Tensor:
        row, item = user.repeat_interleave(2), torch.stack([positive, negative], 1).flatten()
        m = self._m(self._projections(), train, row, item)
        y = self._predict(m, item, generator).view(-1, 2)
        loss = -(F.logsigmoid(y[:, 0] - y[:, 1]) * valid).mean()  # Eq. 8
        if not (self.settings.gamma and self.relation_task.triplets):
            return loss
        triplets = self.relation_task.sample(len(user), generator)
        q, z = F.embedding(triplets.item, self.q), partial(F.embedding, weight=self.z)
        relation_loss: Tensor = self.relation_task(triplets, q, self.x, z)
        return loss + self.settings.gamma * relation_loss  # Eq. 14

    @torch.no_grad()
    def forget(self, users: Tensor) -> None:
        self.p[users] = 0

    def constrain(self) -> None:
        if self.settings.max_norm:
            for table in (self.p, self.q, self.x, self.z):
                table.div_(table.norm(dim=1, keepdim=True).clamp(min=1))

    def _p(self, histories: Histories) -> Tensor:
        """[H, d], zero for someone whom the model has not met."""
        if not self.knows_users:
            return self.q.new_zeros(len(histories), self.settings.dim)
        return F.embedding(histories.user.clamp(min=0), self.p) * (histories.user >= 0)[:, None]

    def _alpha(self, histories: Histories) -> Tensor:
        alpha: Tensor = self.alpha(self._p(histories), self.x[: self.groups])
        return alpha

    def _projections(self) -> Projections:
        """The three parts of W2 [q_i; q_j; z_v] + b2 in Eq. 6."""
        q_j = self.q if self.q_history is None else self.q_history
        link = F.embedding(self.group, self.b2)
        if self.settings.relations in ("both", "value"):
            row = F.pad(self.catalogue.link_vector, (0, 1), value=self.catalogue.vectors)
            by_group = (self.z @ self.W2[:, 2]).flatten(0, 1)
            link = link + F.embedding(self.group * len(self.z) + row, by_group)
        h2 = self.h2 * self.settings.second_level
        return Projections(self.q @ self.W2[:, 0], q_j @ self.W2[:, 1], link, h2, q_j)

    def _m(
        self, projections: Projections, histories: Histories, row: Tensor, item: Tensor
    ) -> Tensor:
        """The target-aware user embedding m_ui [Q, d], Eq. 1."""
        p = F.embedding(row, self._p(histories))
        if not self.settings.history:
            return p
        sums, totals = self._pool(projections, histories, row, item)
        weight = F.embedding(row, self._alpha(histories)) * smoothing(totals, self.settings.rho)
        return p + (weight[:, :, None] * sums).sum(1)  # Eq. 4 and 5

    def _table(self, projections: Projections, sources: Tensor, items: Tensor) -> Tensor:
        """[J, G, C]: Σ exp(b) over the paths of each type from each source to each item."""
        number = torch.arange(len(sources) + 1, device=self.device)
        alone = Histories(number[:-1], number, sources, sources, sources)  # only the items are read
        row, item = torch.cartesian_prod(number[:-1], items).T
        narrow = projections._replace(vectors=projections.vectors[:, :1])
        totals = self._pool(narrow, alone, row, item)[1]
        return totals.view(len(sources), len(items), self.groups).mT.contiguous()

    def _pool(
        self, projections: Projections, histories: Histories, row: Tensor, item: Tensor
    ) -> tuple[Tensor, Tensor]:
        fused = self.device.type == "cpu" and len(row) > 0
        pool = pair_kernel.pool if fused else pair_attention.pool
        return pool(projections, self.group, self.catalogue, histories, row, item)

    def _predict(self, m: Tensor, item: Tensor, noise: torch.Generator | None = None) -> Tensor:
        """Eq. 7."""
        product = m * F.embedding(item, self.q)
        if self.settings.head == "dot":
            return product.sum(1)
        y: Tensor = self.h3(dropout(self.W3(product).relu(), self.settings.dropout, noise))
        return y[:, 0]

    def _gradient(self, m: Tensor, item: Tensor) -> Tensor:
        """[Q, d], of Eq. 7 by m. Written out, because autograd is off where a model serves."""
        q = F.embedding(item, self.q)
        if self.settings.head == "dot":
            return q
        gradient: Tensor = (self.h3.weight * (self.W3(m * q) > 0)) @ self.W3.weight * q
        return gradient
