"""Surprise's SVD++."""

from typing import Any

import numpy as np
import pandas as pd
from surprise import Dataset, Reader, SVDpp

from benchmarks.peers.workers.protocol import Predictions, serve_ratings


def fit(problem: Any, **settings: Any) -> Predictions:
    rows = pd.DataFrame({name: getattr(problem, name) for name in ("user", "item", "rating")})
    reader = Reader(rating_scale=(problem.rating.min(), problem.rating.max()))
    model = SVDpp(random_state=0, cache_ratings=True, **settings)
    model.fit(Dataset.load_from_df(rows, reader).build_full_trainset())
    pairs = zip(problem.asked_user.tolist(), problem.asked_item.tolist(), strict=True)
    yield np.array([model.predict(*pair).est for pair in pairs])


if __name__ == "__main__":
    serve_ratings("scikit-surprise", fit)
