"""What a model that predicts ratings adds to `Model`."""

from abc import abstractmethod
from dataclasses import replace

import torch
from torch import Tensor, nn

from kgrec.data.catalogue import Catalogue
from kgrec.data.histories import Histories
from kgrec.models.base import Model
from kgrec.models.settings import Settings


class RatingScale(nn.Module):
    """The training ratings' scale. Models compute in standard deviations from their mean."""

    LEVELS = 10  # steps of the scale that get an embedding; one more stands for no rating

    numbers: Tensor  # lowest, highest, mean, standard deviation; NaN without ratings
    unrated: Tensor  # the usual good rating, as which an unrated history item is read

    def __init__(self) -> None:
        super().__init__()
        self.numbers = nn.Buffer(torch.full((4,), torch.nan))
        self.unrated = nn.Buffer(torch.tensor(torch.nan))

    def fit(self, rating: Tensor) -> None:
        rating = rating[rating.isfinite()].double()
        if len(rating):
            spread = rating.std(correction=0)
            numbers = [rating.min(), rating.max(), rating.mean(), spread + (spread == 0)]
            self.numbers.copy_(torch.stack(numbers))
            self.unrated.copy_(rating[rating >= rating.mean().clamp(max=rating.max())].mean())

    def filled(self, histories: Histories) -> Histories:
        rating = histories.rating
        return replace(histories, rating=torch.where(rating.isnan(), self.unrated, rating))

    def standardize(self, rating: Tensor) -> Tensor:
        low, high, mean, spread = self.numbers.unbind()
        return (rating.clamp(low, high) - mean) / spread

    def rated(self, histories: Histories) -> Histories:
        """The entries that have a rating, with it on the standard scale."""
        rated = histories.where(histories.rating.isfinite())
        return replace(rated, rating=self.standardize(rated.rating))

    def restore(self, standard: Tensor) -> Tensor:
        low, high, mean, spread = self.numbers.unbind()
        return (mean + spread * standard).clamp(low, high)

    def level(self, rating: Tensor) -> Tensor:
        low, high, _, _ = self.numbers.unbind()
        rating = torch.where(rating.isnan(), self.unrated, rating)
        share = ((rating - low) / (high - low)).clamp(0, 1)
        return (share * (self.LEVELS - 1)).round().nan_to_num(self.LEVELS).long()


class RatingModel(Model):
    steps_change_ratings = True  # False where the trainer's steps only change the ranking

    def __init__(self, catalogue: Catalogue, settings: Settings) -> None:
        super().__init__(catalogue, settings)
        self.scale = RatingScale()

    @property
    def rates(self) -> bool:
        """Whether `predict` means anything. It does not after training on unrated data."""
        return bool(self.scale.numbers.isfinite().all())

    def prepare(self, train: Histories) -> None:
        super().prepare(train)
        self.scale.fit(train.rating)

    @torch.no_grad()
    def predict(self, histories: Histories, row: Tensor, item: Tensor) -> Tensor:
        """[Q] ratings of `item[q]` by history `row[q]`, which does not hold it. On the CPU."""
        on = self.device
        return self.scale.restore(self.rate(histories.to(on), row.to(on), item.to(on))).cpu()

    @abstractmethod
    def rate(self, histories: Histories, row: Tensor, item: Tensor) -> Tensor:
        """`predict`, on the standard scale."""
