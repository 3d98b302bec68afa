"""The memory that is free, and the refusal of a job that needs more."""

import psutil
import pytest
import torch
from synthetic import small_tables, trained

from kgrec import memory
from kgrec.data.export import to_heterodata
from kgrec.errors import KgrecError
from kgrec.models.settings import Settings
from kgrec.training.limits import within_memory


@pytest.fixture
def control_group(tmp_path, monkeypatch):
    def write(membership, files):
        for name, text in {"own": membership, **files}.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(f"{text}\n")

    monkeypatch.delenv(memory.SETTING, raising=False)
    monkeypatch.setattr(memory, "_OWN_GROUPS", tmp_path / "own")
    monkeypatch.setattr(memory, "_GROUPS", tmp_path)
    return write


def test_the_tightest_group_above_the_process_counts_and_cached_files_do_not(control_group):
    files = {"jobs/one/memory.max": "max", "jobs/one/memory.current": 100}
    files |= {"jobs/memory.max": 9000, "jobs/memory.current": 5000}
    files |= {"jobs/memory.stat": "anon 2000\nfile 3000\ninactive_file 2000\nactive_file 1000"}
    control_group("0::/jobs/one", files)
    assert (memory.total_bytes(), memory.available_bytes()) == (9000, 7000)


def test_a_container_under_cgroup_v1_finds_its_limit_at_the_root(control_group):
    files = {"memory/memory.limit_in_bytes": 9000, "memory/memory.usage_in_bytes": 5000}
    files |= {"memory/memory.stat": "inactive_file 1\ntotal_inactive_file 1000"}
    control_group("4:memory:/docker/abc\n1:cpu,cpuacct:/docker/abc", files)
    assert (memory.total_bytes(), memory.available_bytes()) == (9000, 5000)


def test_without_control_groups_the_machine_counts(control_group):
    assert memory.total_bytes() == psutil.virtual_memory().total


@pytest.mark.parametrize("given", ["lots", "-1", "8GB", "nan"])
def test_the_override_must_be_a_number(monkeypatch, given):
    monkeypatch.setenv(memory.SETTING, given)
    with pytest.raises(KgrecError, match="number of gigabytes"):
        memory.available_bytes()


def test_running_out_of_memory_names_the_remedy():
    data = to_heterodata(small_tables())
    with pytest.raises(KgrecError, match="Lower --set batch_size"), within_memory(data, Settings()):
        torch.empty(10**15)


def test_training_is_refused_before_it_starts(monkeypatch, capsys):
    monkeypatch.setenv(memory.SETTING, "0.1")
    with pytest.raises(KgrecError, match=f"Training on .* needs about .*{memory.SETTING}"):
        trained(small_tables())
    assert "Epoch" not in capsys.readouterr().err
