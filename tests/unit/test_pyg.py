"""PyG's own operations accept the export."""

import runpy
from collections import Counter
from pathlib import Path

import pytest
import torch
from synthetic import planted_tables, trained
from torch_geometric.loader import LinkLoader
from torch_geometric.sampler import BaseSampler, HeteroSamplerOutput
from torch_geometric.transforms import RandomLinkSplit, ToUndirected
from visits import shop

import kgrec
from kgrec.data.export import to_heterodata
from kgrec.data.layout import INTERACTED, RELATED
from kgrec.tables import Tables


@pytest.fixture(params=["fresh", "snapshot"])
def data(request, tmp_path):
    tables = shop()
    pairs = [("i1", "i2", "brand", "x"), ("i1", "i2", "brand", "y"), ("i2", "i1", "sequel", None)]
    tables.relations = tables.relations.from_records(
        pairs, columns=["source", "target", "type", "value"]
    )
    export = to_heterodata(Tables.tidy(tables))
    kgrec.save_snapshot(export, tmp_path / "s")
    return export if request.param == "fresh" else kgrec.load_snapshot(tmp_path / "s")


def edges(store):
    columns = *store.edge_index, store.type, store.value
    return Counter(zip(*(column.tolist() for column in columns), strict=True))


@pytest.mark.parametrize("as_mask", [False, True])
def test_a_subgraph_has_its_nodes_ids(data, as_mask):
    subset = torch.arange(120) % 2 == 0 if as_mask else torch.tensor([7, 2, 1])
    part = data.clone().to("cpu").subgraph({"item": subset, "user": torch.tensor([3])})
    assert part.validate()
    assert part["item"].ids == [f"i{n}" for n in torch.arange(120)[subset].tolist()]
    assert part["user"].ids == ["u3"]
    assert len(data["item"].ids) == 120


def test_undirected_edges_keep_their_codes(data):
    before = edges(data[RELATED])
    both = ToUndirected()(data)
    assert edges(both[RELATED]) == before
    assert edges(both["rev_related"]) == Counter(
        (b, a, *codes) for a, b, *codes in before.elements()
    )
    assert both.is_undirected()
    assert both.to_homogeneous().num_edges == both.num_edges


class OnlyTheLinks(BaseSampler):
    """PyG's neighbour sampler needs a compiled package. What it hands on is cut like this."""

    edge_permutation = sample_from_nodes = None

    def sample_from_edges(self, index, neg_sampling=None):
        places = torch.arange(len(index.row))
        nodes, ends = {"user": index.row, "item": index.col}, {INTERACTED: places}
        metadata = index.input_id, torch.stack([places, places]), index.label, None
        return HeteroSamplerOutput(nodes, ends, ends, {INTERACTED: places}, metadata=metadata)


def test_links_can_be_split_and_loaded(data):
    reverse = ("item", "rev_interacted", "user")
    split = RandomLinkSplit(edge_types=INTERACTED, rev_edge_types=reverse)
    train, validation, test = split(ToUndirected()(data))
    held_out = sum(int(part[INTERACTED].edge_label.sum()) for part in (validation, test))
    assert train[INTERACTED].num_edges + held_out == data[INTERACTED].num_edges
    links = INTERACTED, train[INTERACTED].edge_label_index
    batch = next(iter(LinkLoader(train, OnlyTheLinks(), links, batch_size=5)))
    assert batch["item"].n_id.tolist() == links[1][1, :5].tolist()
    assert batch["item"].year.shape == (5,)


def test_the_example_learns_a_planted_taste(tmp_path):
    tables = planted_tables()[0]
    kgrec.save_snapshot(to_heterodata(tables), tmp_path / "s")
    example = runpy.run_path(str(Path(__file__).parents[2] / "examples" / "lightgcn.py"))
    popular = trained(tables, "popular").info.metrics["test"]
    assert example["main"](tmp_path / "s", steps=30)["ndcg@10"] > 3 * popular["ndcg@10"]
