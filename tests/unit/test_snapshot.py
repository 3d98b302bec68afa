import pytest
import torch
from safetensors.torch import save_file
from synthetic import small_tables

from kgrec import KgrecError, load_snapshot, save_snapshot
from kgrec.data.export import to_heterodata
from kgrec.data.layout import HAS, INTERACTED, RELATED
from kgrec.training.run import digest_of


@pytest.fixture(scope="module")
def data():
    return to_heterodata(small_tables())


def test_the_export_is_valid_and_leads_back_to_the_ids(data):
    assert data.validate()
    tables, items = small_tables(), data["item"].ids

    def ends(edges, left, right):
        return {(left[a], right[b]) for a, b in data[edges].edge_index.T.tolist()}

    def rows(frame, *columns):
        return set(map(tuple, frame[list(columns)].to_numpy()))

    assert ends(INTERACTED, data["user"].ids, items) == rows(tables.interactions, "user", "item")
    assert ends(HAS, items, data["value"].ids) == rows(tables.values, "item", "id")
    assert ends(RELATED, items, items) == rows(tables.relations, "source", "target")
    assert [data.relation_types[t] for t in data[RELATED].type] == ["director"] + ["sequel"] * 3


def test_a_snapshot_comes_back_whole(data, tmp_path):
    save_snapshot(data, tmp_path / "snapshot")
    before, after = data.to_dict(), load_snapshot(tmp_path / "snapshot").to_dict()
    assert before.keys() == after.keys()
    for store, attributes in before.items():
        assert attributes.keys() == after[store].keys()
        for name, value in attributes.items():
            if isinstance(value, torch.Tensor):
                torch.testing.assert_close(after[store][name], value, equal_nan=True)
            else:
                assert after[store][name] == value


def test_bad_snapshots_are_named(data, tmp_path):
    path = tmp_path / "snapshot"
    with pytest.raises(KgrecError, match="no snapshot at"):
        load_snapshot(path)
    save_snapshot(data, path)
    path.write_bytes(path.read_bytes()[:-9])
    with pytest.raises(KgrecError, match="cut short"):
        load_snapshot(path)
    save_file({"x": torch.zeros(1)}, path, metadata={"kgrec-snapshot": "99"})
    with pytest.raises(KgrecError, match=r"format 99.*Upgrade kgrec"):
        load_snapshot(path)


@pytest.mark.parametrize(
    ("table", "column", "value"),
    [
        ("interactions", "time", 1.0),
        ("interactions", "rating", 0.25),
        ("interactions", "test", True),
        ("items", "year", 1900),
        ("items", "text", "A plot."),
        ("relations", "value", "credited"),
        ("relations", "type", "genre"),
    ],
)
def test_the_digest_that_keys_checkpoints_covers_all_that_training_reads(table, column, value):
    tables, changed = small_tables(), small_tables()
    assert digest_of(to_heterodata(tables)) == digest_of(to_heterodata(changed))
    getattr(changed, table).loc[0, column] = value
    assert digest_of(to_heterodata(tables)) != digest_of(to_heterodata(changed))
