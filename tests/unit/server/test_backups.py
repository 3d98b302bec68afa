"""What is refused before Java runs. The round trip is in integration/server/test_lifecycle.py."""

import hashlib

import pytest

from kgrec.home import runs_dir
from kgrec.server.backups import Backup


@pytest.fixture
def saved(instance, tmp_path):
    (instance.data / "databases" / "neo4j").mkdir(parents=True)
    (runs_dir() / "films" / "rcf-1").mkdir(parents=True)
    folder = tmp_path / "backup"
    folder.mkdir()
    (folder / "neo4j.dump").write_bytes(b"dump")
    files = {"neo4j.dump": hashlib.sha256(b"dump").hexdigest()}
    manifest = Backup(created="2026-01-01", neo4j="2026.08.1", runs=0, files=files)
    (folder / "backup.json").write_text(manifest.model_dump_json())
    yield folder
    assert instance.has_database("neo4j")
    assert (runs_dir() / "films" / "rcf-1").is_dir()


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("neo4j.dump", "du", "neo4j.dump in"),
        ("backup.json", "{", "no readable backup.json"),
        ("backup.json", '{"format": 99}', "has format 99"),
    ],
)
def test_a_bad_backup_restores_nothing(saved, cli, name, content, message):
    (saved / name).write_text(content)
    exit_code, _, stderr = cli("db", "restore", saved, "--yes")
    assert exit_code == 1
    assert message in stderr


def test_restoring_says_what_would_go_and_asks(saved, cli, monkeypatch):
    monkeypatch.setattr("builtins.input", lambda: "n")
    exit_code, _, stderr = cli("db", "restore", saved)
    assert exit_code == 1
    assert "whole graph" in stderr
    assert "1 saved run" in stderr


def test_a_backup_replaces_nothing_and_is_of_the_managed_server(saved, cli, monkeypatch):
    assert "Name a new folder" in cli("db", "backup", saved).stderr
    monkeypatch.setenv("NEO4J_URI", "bolt://graph.invalid")
    assert "NEO4J_URI names another" in cli("db", "restore", saved, "--yes").stderr


def test_what_a_newer_neo4j_wrote_is_refused(saved, instance, cli):
    manifest = saved / "backup.json"
    manifest.write_text(manifest.read_text().replace("2026.08.1", "2099.01.0"))
    assert "written by Neo4j 2099.01.0" in cli("db", "restore", saved, "--yes").stderr
    instance.version_file.write_text("2099.01.0\n")
    assert "written by Neo4j 2099.01.0" in cli("db", "backup", saved.parent / "new").stderr
