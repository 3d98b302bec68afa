import pytest

from kgrec import KgrecError
from kgrec.models.registry import parse_variant
from kgrec.training.devices import pick_device


def test_a_variant_overrides_the_presets():
    name, settings = parse_variant("fism:rho=1, dim=16")
    assert (name, settings.rho, settings.dim, settings.second_level) == ("fism", 1, 16, False)


@pytest.mark.parametrize(
    ("variant", "message"),
    [
        ("svd", "no model svd. .* choose from: rcf, "),
        ("rcf:depth=3", "no setting depth. It has: dim, "),
        ("rcf:dropout=2", "dropout=2: Input should be less than 1"),
        ("rcf:lr=nan", "lr=nan"),
        ("rcf:dim", "KEY=VALUE"),
    ],
)
def test_mistakes_are_named(variant, message):
    with pytest.raises(KgrecError, match=message):
        parse_variant(variant)


@pytest.mark.parametrize("device", ["cuda:99", "abacus"])
def test_a_missing_device_is_named(device):
    with pytest.raises(KgrecError, match=f"Device {device} is not available"):
        pick_device(device)


@pytest.mark.parametrize(
    ("variant", "rows", "step"),
    [
        ("rcf", 10**4, (768, 0.004)),
        ("rcf", 10**5, (1536, 0.005)),
        ("rcf", 10**6, (6144, 0.012)),
        ("rcf:batch_size=100", 10**6, (100, 0.005)),
    ],
)
def test_a_gpu_takes_larger_steps_only_through_enough_rows(variant, rows, step):
    settings = parse_variant(variant)[1].for_gpu(rows).for_size(rows)
    assert (settings.batch_size, settings.lr) == pytest.approx(step)
