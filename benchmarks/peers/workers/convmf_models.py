"""Cornac's ConvMF, on centred ratings since it has no biases, and with our vocabulary's words."""

from typing import Any

import numpy as np
from cornac.data import Dataset, TextModality
from cornac.models import ConvMF

from benchmarks.peers.workers.protocol import Predictions, serve_ratings


def fit(problem: Any, **settings: Any) -> Predictions:
    mean = problem.rating.mean() + 1e-6  # Cornac takes a zero for a missing rating
    rows = zip(problem.user.tolist(), problem.item.tolist(), problem.rating - mean, strict=True)
    train = Dataset.from_uir(list(rows), seed=0)
    texts = [str(problem.words[item]) or "none" for item in train.iid_map]
    train.add_modalities(item_text=TextModality(texts, max_vocab=8000).build())
    model = ConvMF(seed=0, **settings).fit(train)
    user = [train.uid_map.get(user, -1) for user in problem.asked_user.tolist()]
    item = [train.iid_map.get(item, -1) for item in problem.asked_item.tolist()]
    U, V = (np.pad(factors, ((0, 1), (0, 0))) for factors in (model.U, model.V))
    yield (U[user] * V[item]).sum(1) + mean


if __name__ == "__main__":
    serve_ratings("cornac", fit)
