"""The fast forms must match the slow ones, in scores and in gradients."""

import pytest
import torch
from reference import Links, paper_score, rcf_scores
from synthetic import scrambled, small_tables

from kgrec.data.export import to_heterodata
from kgrec.data.histories import Histories
from kgrec.models.rcf import relations, windows
from kgrec.models.rcf.next_item import Targets, softmax_loss
from kgrec.models.rcf_paper import pair_attention, pair_kernel
from kgrec.models.shared.cooccurrence import Cooccurrence
from kgrec.models.shared.ease import ItemWeights

USERS = torch.arange(6)


def assert_same(model, fast, slow):
    torch.testing.assert_close(fast, slow, atol=2e-4, rtol=1e-4)
    direction = torch.randn_like(fast)
    parameters = list(model.parameters())
    gradients = (
        torch.autograd.grad((scores * direction).sum(), parameters, materialize_grads=True)
        for scores in (fast, slow)
    )
    dense = ([gradient.to_dense() for gradient in each] for each in gradients)
    torch.testing.assert_close(*dense, atol=2e-3, rtol=2e-3)


def rows_of(histories):
    for row in range(len(histories)):
        one = histories.select(torch.tensor([row]))
        yield row, one.item.tolist(), one.rating.tolist(), one.time.tolist()


@pytest.mark.parametrize(
    ("name", "settings"),
    [
        ("rcf-paper", {}),
        ("rcf-paper", {"first_level": False, "second_level": False, "rho": 1}),
        ("rcf-paper", {"relations": "type"}),
        ("rcf-paper", {"relations": "value"}),
        ("rcf-paper", {"relations": "none"}),
        ("nais", {}),
        ("fism", {}),
        ("mf", {}),
    ],
)
@pytest.mark.parametrize("fused", [True, False])
def test_the_papers_model(name, settings, fused, monkeypatch):
    if not fused:
        monkeypatch.setattr(pair_kernel, "pool", pair_attention.pool)
    tables = small_tables(items=16)
    data = to_heterodata(tables)
    model = scrambled(name, data, Histories.of(data), dim=8, **settings)
    links, histories = Links(tables, data, model.catalogue), Histories.of(data).select(USERS[:3])
    slow = [
        paper_score(model, links, row, items, i)
        for row, items, _, _ in rows_of(histories)
        for i in range(16)
    ]
    assert_same(model, model(histories).flatten(), torch.stack(slow))


@pytest.mark.parametrize(
    ("ordered", "settings"),
    [
        (True, {}),
        (False, {}),
        (True, {"relations": "none"}),
        (True, {"first_level": False, "second_level": False, "rho": 0.8}),
    ],
)
def test_rcf(ordered, settings, monkeypatch):
    monkeypatch.setattr(relations, "_HUB_SHARE", 0.15)  # so that there are hubs and rare links
    tables = small_tables(ordered, items=20)
    data = to_heterodata(tables)
    model = scrambled("rcf", data, Histories.of(data), dim=8, window=7, **settings)
    model.ease_weight.fill_(2)
    model.ease.configure(10, 0.75 if ordered else 1)
    links, histories = Links(tables, data, model.catalogue), Histories.of(data).select(USERS[:4])
    scores, fast, slow = model(histories), [], []
    for row, items, ratings, times in rows_of(histories):
        candidates = [i for i in range(20) if i not in items]
        fast.append(scores[row, candidates])
        slow.append(rcf_scores(model, links, items, ratings, times, candidates))
    assert_same(model, torch.cat(fast), torch.cat(slow))


@pytest.mark.parametrize("ordered", [True, False])
def test_training_scores_a_target_as_serving_would_without_it(ordered):
    data = to_heterodata(small_tables(ordered))
    train = Histories.of(data)
    model = scrambled("rcf", data, train, dim=8, window=5)
    everything, asked = model._everything(), 0
    for make_batch, _ in windows.epoch(train, 5, 40, ordered=ordered):
        batch = make_batch()
        shown = batch.windows
        sources = relations.Sources.of(model.catalogue, shown)
        encoding = model._encode(shown, sources, everything.q[shown.item], None)
        routes = relations.Routes.of(sources, everything.by_link)
        scores = model._sum_terms(encoding, everything, routes).view(40, *shown.item.shape)
        visible = shown.visible.expand(len(shown.item), -1, -1)
        for b, p in batch.asked.nonzero().tolist():
            columns = [c[b, visible[b, p]] for c in (shown.item, shown.rating, shown.time)]
            assert batch.target[b, p] not in columns[0]
            history = Histories(torch.tensor([-1]), torch.tensor([0, len(columns[0])]), *columns)
            torch.testing.assert_close(scores[:, b, p], model(history)[0], atol=1e-4, rtol=1e-4)
            asked += 1
    lengths = train.lengths
    assert asked == ((lengths - 1).sum() if ordered else lengths[lengths > 1].sum())


@pytest.mark.parametrize("ordered", [True, False])
def test_the_loss_is_a_softmax_over_the_unseen_items(ordered):
    train = Histories.of(to_heterodata(small_tables(ordered)))
    for make_batch, _ in windows.epoch(train, 5, 40, ordered=ordered):
        batch = make_batch()
        holder = torch.nn.ParameterList([torch.randn(40, *batch.target.shape)])
        slow = 0 * holder[0].sum()
        for b, p in batch.asked.nonzero().tolist():
            seen = batch.seen.item[(batch.seen.row == b) & (batch.seen.since <= p)].tolist()
            target = int(batch.target[b, p])
            assert {*batch.windows.item[b, : p + ordered].tolist()} <= {*seen}
            assert (target in seen) != ordered
            among = [item for item in range(40) if item == target or item not in seen]
            slow = slow + holder[0][among, b, p].logsumexp(0) - holder[0][target, b, p]
        assert_same(
            holder,
            softmax_loss(holder[0].flatten(1) + 0, Targets.of(batch, torch.arange(40))),
            slow,
        )


@pytest.mark.parametrize(("users", "items"), [(24, 40), (60, 16)])
def test_ease_equals_its_closed_form(users, items):
    train = Histories.of(to_heterodata(small_tables(users=users, items=items)))
    X = torch.zeros(users, items).index_put((train.row, train.item), torch.tensor(1.0))
    P = torch.linalg.inv(X.T @ X + 20 * torch.eye(items))
    B = (-P / P.diag()).fill_diagonal_(0)
    weights = ItemWeights(items)
    weights.fit(Cooccurrence(train, items, nearby=False), rank=4096)
    weights.configure(20, 1)
    torch.testing.assert_close(weights(train)[X == 0], (X @ B)[X == 0], atol=1e-5, rtol=1e-4)


def test_relation_triplets_hold_and_their_negatives_do_not():
    tables = small_tables()
    data = to_heterodata(tables)
    model = scrambled("rcf-paper", data, Histories.of(data), dim=8)
    links = Links(tables, data, model.catalogue)
    items, through, weight = model.relation_task.sample(300, torch.Generator())
    valid = weight > 0
    assert valid.sum() > 150
    for link, i, j, negative in torch.stack([through, *items.view(-1, 3).T], 1)[valid].tolist():
        row = model.catalogue.link_vector[link]
        assert row in [links.row[shared] for shared in links.between(i, j)]
        assert row not in [links.row[shared] for shared in links.between(i, negative)]


def test_the_kernel_gives_the_same_on_several_threads(monkeypatch):
    data = to_heterodata(small_tables(items=16))
    histories = Histories.of(data)
    model = scrambled("rcf-paper", data, histories, dim=8)
    on_one = model(histories)
    monkeypatch.setattr(torch, "get_num_threads", lambda: 3)
    assert_same(model, model(histories), on_one)


def test_the_papers_model_trains_on_the_scores_that_it_ranks_by():
    data = to_heterodata(small_tables(items=16))
    histories = Histories.of(data)
    model = scrambled("rcf-paper", data, histories, dim=8)
    row, item = torch.cartesian_prod(torch.arange(len(histories)), torch.arange(16)).T
    in_training = model._predict(model._m(model._projections(), histories, row, item), item)
    assert_same(model, in_training, model(histories).flatten())
