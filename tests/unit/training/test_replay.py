"""What lets a GPU record a step of rcf and replay it."""

import pytest
import torch
from synthetic import scrambled, small_tables
from torch._subclasses.fake_tensor import DynamicOutputShapeException, FakeTensorMode

from kgrec.data.export import to_heterodata
from kgrec.data.histories import Histories
from kgrec.models.rcf import model as rcf
from kgrec.models.rcf import relations
from kgrec.training import replay
from kgrec.training.devices import pick_device
from kgrec.training.gradients import Gradients

either_order = pytest.mark.parametrize("ordered", [True, False])


@pytest.fixture
def quiet_model(monkeypatch):
    """Makes a model whose loss draws nothing once it is planned, and its training rows."""
    monkeypatch.setattr(rcf, "_BLANKED", 1e-9)
    monkeypatch.setattr(relations, "_HUB_SHARE", 0.15)

    def make(ordered, **settings):
        data = to_heterodata(small_tables(ordered))
        settings = {"dropout": 0, "id_dropout": 0, "batch_size": 40, "parts": 1} | settings
        train = Histories.of(data)
        return scrambled("rcf", data, train, dim=8, window=12, **settings).train(), train

    return make


@either_order
@pytest.mark.parametrize("settings", [{}, {"relations": "none"}])
def test_padding_changes_neither_the_loss_nor_its_gradient(
    ordered, settings, quiet_model, monkeypatch
):
    monkeypatch.setattr(replay, "_HEADROOM", 1.9)
    model, train = quiet_model(ordered, **settings)
    weights, generator = list(model.parameters()), torch.Generator()
    for loss, _ in model.losses(train):
        plan = loss.plan(generator)
        buffers = replay.Buffers(plan)
        buffers.fill(replay.tensors_of(plan))
        assert len(buffers.plan.weight) > len(plan.weight)
        values = [loss.compute(each, generator) for each in (plan, buffers.plan)]
        torch.testing.assert_close(*values)
        gradients = (torch.autograd.grad(v, weights, materialize_grads=True) for v in values)
        torch.testing.assert_close(*gradients, atol=1e-4, rtol=1e-3)


@either_order
@pytest.mark.parametrize("device", ["cuda", "cpu"])
@pytest.mark.filterwarnings("ignore:Accessing the data pointer of FakeTensor")
def test_a_step_never_waits_for_the_device(ordered, device, quiet_model):
    """Fake tensors have shapes and no values, so reading one fails.

    Autograd would ask the real card for its streams, so the backward pass is on a fake CPU.
    """
    model, train = quiet_model(ordered, dropout=0.3, id_dropout=0.2)
    loss = next(model.losses(train))[0]
    plan = loss.plan(torch.Generator())
    assert plan.relations

    def fake(tensor):
        return torch.empty(tensor.shape, dtype=tensor.dtype, device=device)

    generator = type("Elsewhere", (torch.Generator,), {"device": torch.device(device)})()
    with FakeTensorMode(), torch.backends.cudnn.flags():
        for module in model.modules():
            for name, weight in list(module.named_parameters(recurse=False)):
                setattr(module, name, torch.nn.Parameter(fake(weight)))
            for name, buffer in list(module.named_buffers(recurse=False)):
                setattr(module, name, fake(buffer))
        plan = replay.rebuilt(plan, fake)
        value = loss.compute(plan, generator)
        assert (value.device.type, value.shape) == (device, ())
        if device == "cpu":
            value.backward()
            assert model.q.own.grad.shape == model.q.own.shape
        with pytest.raises(DynamicOutputShapeException):
            plan.weight.nonzero()


@pytest.mark.gpu
@either_order
def test_a_replayed_step_gives_the_gradient_of_a_plain_one(ordered, quiet_model):
    model, train = quiet_model(ordered)
    model, train = model.to(pick_device("cuda")), train.to(pick_device("cuda"))
    ways = Gradients(model), replay.ReplayedGradients(model)
    for seed, (loss, _) in enumerate([*model.losses(train), *model.losses(train)]):
        found = []
        for way in ways:
            torch.manual_seed(seed)
            value = way.compute([loss])
            found.append(torch.cat([value[None], *(each.flatten() for each in way.sums)]))
        assert (found[0] - found[1]).norm() < 0.02 * found[0].norm()
