"""Cornac's NeuMF network, with a squared loss in place of its own, as the paper ran it."""

from typing import Any

import torch
from cornac.models.ncf.backend_pt import NeuMF

from benchmarks.peers.workers.protocol import Predictions, serve_ratings

BATCH = 1024


def fit(problem: Any, factors: int, lr: float, decay: float, epochs: int) -> Predictions:
    torch.manual_seed(0)
    torch.set_flush_denormal(True)
    layers = [4 * factors, 2 * factors, factors]
    model = NeuMF(int(problem.users), int(problem.items), factors, layers)
    model.Sigmoid = torch.nn.Identity()
    optimizer = torch.optim.Adam(model.parameters(), lr, weight_decay=decay)
    user, item, asked_user, asked_item = (
        torch.from_numpy(getattr(problem, name))
        for name in ("user", "item", "asked_user", "asked_item")
    )
    mean = problem.rating.mean()
    rating = torch.from_numpy(problem.rating - mean).float()
    for _ in range(epochs):
        for batch in torch.randperm(len(user)).split(BATCH):
            optimizer.zero_grad()
            (model(user[batch], item[batch]) - rating[batch]).square().mean().backward()
            optimizer.step()
        yield model(asked_user, asked_item).detach().numpy() + mean


if __name__ == "__main__":
    serve_ratings("cornac", fit)
