"""What can be shown of other devices without one."""

import pytest
import torch
from synthetic import small_tables

from kgrec.data.export import to_heterodata
from kgrec.data.histories import Histories
from kgrec.errors import KgrecError
from kgrec.models.hybrid.taste import Chain, Taste
from kgrec.models.rating import RatingScale
from kgrec.training.devices import pick_device


@pytest.mark.skipif(torch.cuda.is_available(), reason="needs a GPU that does not work")
def test_a_gpu_that_cannot_compute_gives_way_to_the_cpu(monkeypatch, capsys):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    assert pick_device() == torch.device("cpu")
    assert "Using the CPU" in capsys.readouterr().err


def test_mps_is_refused_with_its_cause():
    with pytest.raises(KgrecError, match="no float64"):
        pick_device("mps")


def test_the_sampler_makes_its_tensors_where_its_data_is():
    histories, scale, taste = Histories.of(to_heterodata(small_tables())), RatingScale(), Taste()
    scale.fit(histories.rating)
    features = [torch.ones(len(histories), 1)], [torch.ones(40, 1)]
    with torch.device("meta"):  # where any other would be made, and could not be mixed in
        chain = Chain(len(histories), 40, 2, torch.device("cpu"))
        chain.read(scale.rated(histories), *features)
        taste.fit(chain, 4, lambda _: None)
        users, _ = taste(scale.rated(histories), features[0][0])
    assert users.isfinite().all()


@pytest.mark.gpu
def test_cudnn_computes_in_full_precision():
    pick_device("cuda")
    assert not torch.backends.cudnn.allow_tf32
