"""The histories' side of the next-visit terms, which is the same for any candidates."""

from functools import cached_property

import torch
from torch import Tensor
from torch.nn import functional as F

from kgrec.data.catalogue import Catalogue
from kgrec.models.rcf.next_visit.audiences import KINDS, Audiences
from kgrec.models.rcf.next_visit.features import Features
from kgrec.models.rcf.next_visit.network import AXIS_HEADS, Network
from kgrec.models.retrieval import Leads


class Encoding:
    """For H histories with E entries."""

    def __init__(
        self,
        network: Network,
        audiences: Audiences,
        catalogue: Catalogue,
        features: Features,
        disliked: float,
    ) -> None:
        self.network, self.audiences, self.catalogue = network, audiences, catalogue
        self.features, self.histories = features, features.histories
        self.attention = network.attend(features, ~(self.histories.rating <= disliked))
        self.mass = network.value_mass(features, self.attention, catalogue)
        self.filters = network.filters(audiences)

    @cached_property
    def profiles(self) -> Tensor:
        """[AXIS_HEADS, H, rank]: a head's term is this times the candidate's axes of its kind."""
        histories, axes = self.histories, self.audiences.axes
        heads = torch.arange(AXIS_HEADS, device=axes.device)[:, None]
        summed = F.embedding_bag(
            (histories.item * KINDS + heads * KINDS // AXIS_HEADS).flatten(),
            axes.flatten(0, 1),
            (histories.ptr[:-1] + heads * len(histories.item)).flatten(),
            mode="sum",
            per_sample_weights=self.attention.w[:, :AXIS_HEADS].T.flatten(),
        )
        return summed.view(AXIS_HEADS, len(histories), -1) * self.filters[:, None]

    def leads(self) -> Leads:
        """As if every gate and the trust were 1."""
        attention, key, H = self.attention, self.features.tastes.key, len(self.histories)
        gained = self.profiles * attention.gain[:, :AXIS_HEADS].T[:, :, None]
        query = gained.unflatten(0, (KINDS, -1)).sum(1).transpose(0, 1).flatten(1)
        item, weight = self.histories.item, self.mass.term + self.mass.odds.log1p()
        closeness = self.audiences.cosine[item] * attention.w[:, AXIS_HEADS, None]
        taste = F.pad(attention.taste, (1, 0), value=1)
        return Leads(
            taste, query, key % H, key // H, weight, self.audiences.neighbour[item], closeness
        )
