"""myFM's Bayesian factorization machine, with implicit features for users and for items."""

from typing import Any

import myfm
import numpy as np
from scipy import sparse

from benchmarks.peers.workers.protocol import Predictions, serve_ratings

BURN_IN = 0.1  # of the sweeps


def fit(problem: Any, rank: int, sweeps: int, content: bool = False) -> Predictions:
    shape = problem.users, problem.items
    rated = sparse.csr_matrix((np.ones(len(problem.user)), (problem.user, problem.item)), shape)
    of_user = [sparse.identity(shape[0]), _unit_rows(rated)]
    of_item = [sparse.identity(shape[1]), _unit_rows(rated.T)]
    if content:
        item, kind, value = problem.values.T
        for among in (kind == k for k in np.unique(kind)):
            column = np.unique(value[among], return_inverse=True)[1]
            cells = np.ones(len(column)), (item[among], column)
            of_item.append(_unit_rows(sparse.csr_matrix(cells, (shape[1], column.max() + 1))))
        of_item += [sparse.csr_matrix(problem.era), sparse.csr_matrix(problem.text)]
    users, items = (sparse.hstack(parts, "csr", float) for parts in (of_user, of_item))

    def blocks(user: np.ndarray, item: np.ndarray) -> list[Any]:
        return [myfm.RelationBlock(user, users), myfm.RelationBlock(item, items)]

    model = myfm.MyFMRegressor(rank=rank, random_seed=0).fit(
        None,
        problem.rating,
        X_rel=blocks(problem.user, problem.item),
        n_iter=sweeps,
        n_kept_samples=round(sweeps * (1 - BURN_IN)),
        group_shapes=[part.shape[1] for part in of_user + of_item],
        callback=lambda *_: (False, None),
    )
    yield model.predict(None, blocks(problem.asked_user, problem.asked_item))


def _unit_rows(matrix: Any) -> Any:
    return sparse.diags(np.maximum(matrix.getnnz(1), 1) ** -0.5) @ matrix


if __name__ == "__main__":
    serve_ratings("myfm", fit)
