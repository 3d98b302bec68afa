import shutil
from types import SimpleNamespace

from kgrec.diagnostics import doctor


def by_name():
    return {check.name: check for check in doctor()}


def test_a_new_machine_is_well_and_is_left_as_it_was(instance, tmp_path, monkeypatch):
    monkeypatch.setenv("KGREC_CACHE", str(tmp_path / "cache"))
    checks = by_name()
    assert {checks[name].status for name in ("java", "jars", "server")} == {"ok"}
    assert not list(tmp_path.iterdir())


def test_each_problem_comes_with_its_remedy(instance, tmp_path, monkeypatch):
    (instance.data / "databases" / "system").mkdir(parents=True)
    (tmp_path / "file").touch()
    monkeypatch.setenv("KGREC_CACHE", str(tmp_path / "file" / "cache"))
    monkeypatch.setenv("JDK_JAVA_OPTIONS", "-XX:NoSuchOption")
    monkeypatch.setenv("KGREC_MEMORY_GB", "0.1")
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=1000))
    remedies = {name: each.remedy for name, each in by_name().items() if each.status == "problem"}
    expected = {
        "java": "JDK_JAVA_OPTIONS",
        "server": "kgrec db stop",
        "memory": "Close other programs",
        "home": "KGREC_HOME",
        "cache": "KGREC_CACHE",
    }
    assert remedies.keys() == expected.keys()
    assert all(expected[name] in remedy for name, remedy in remedies.items())
