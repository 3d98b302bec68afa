"""Train PyG's own LightGCN on a snapshot, and test it as kgrec tests its models.

kgrec export --out data.safetensors
python examples/lightgcn.py data.safetensors
"""

import sys

import torch
from torch_geometric.nn import LightGCN

import kgrec


def main(snapshot: str, steps: int = 200) -> dict[str, float]:
    torch.manual_seed(0)
    data = kgrec.load_snapshot(snapshot)
    split = kgrec.make_split(data)
    users, items = data["user"].num_nodes, data["item"].num_nodes

    # Only the training rows make the graph. Items are numbered after the users.
    had = torch.stack([split.train.row, users + split.train.item])
    graph = torch.cat([had, had.flip(0)], 1)
    model = LightGCN(users + items, embedding_dim=64, num_layers=2)
    optimizer = torch.optim.Adam(model.parameters(), lr=0.02)
    for _ in range(steps):
        others = torch.stack([had[0], users + torch.randint(items, had[0].shape)])
        loss = model.recommendation_loss(*model(graph, torch.cat([had, others], 1)).chunk(2))
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()

    user, item = model.get_embedding(graph).detach().split([users, items])
    return kgrec.measure(lambda histories: user[histories.user] @ item.T, split.test)


if __name__ == "__main__":
    print(main(sys.argv[1]))
