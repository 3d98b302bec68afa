"""Starts and stops of servers in homes of their own. A start takes seconds, so they are few."""

import json
import os
import shlex
import shutil
import socket
import subprocess
import sys
import time
from types import SimpleNamespace

import psutil
import pytest
from doc_blocks import blocks
from neo4j import GraphDatabase
from synthetic import small_tables

import kgrec
from kgrec.errors import KgrecError
from kgrec.home import runs_dir
from kgrec.server import jars, managed, settings
from kgrec.server.instance import HOST, Instance, Record
from kgrec.training.store import list_runs

START = "from kgrec.server.managed import *; ensure_running(); print(status().pid)"
(BACKUP,) = (block for block in blocks("server.md", "sh") if "db backup" in block)


@pytest.fixture
def instance(tmp_path, monkeypatch):
    monkeypatch.setenv("KGREC_HOME", str(tmp_path / "my home é"))
    yield Instance()
    managed.stop()


@pytest.fixture
def bystander():
    """Starts processes that are not a server, with the given arguments."""
    started = []

    def start(*arguments):
        waiting = [sys.executable, "-c", "print(flush=True); input()", *arguments]
        started.append(subprocess.Popen(waiting, stdin=subprocess.PIPE, stdout=subprocess.PIPE))
        started[-1].stdout.readline()
        return started[-1]

    yield start
    for process in started:
        process.kill()
        process.communicate()


def run(endpoint, cypher):
    auth = (endpoint.username, endpoint.password)
    with GraphDatabase.driver(endpoint.bolt_uri, auth=auth) as driver:
        return [record.value() for record in driver.execute_query(cypher).records]


def test_a_life_with_mishaps(instance, server, monkeypatch, cli, tmp_path):
    # Two first starts at once share one server, beside that of another home.
    starts = [
        subprocess.Popen([sys.executable, "-c", START], stdout=subprocess.PIPE) for _ in range(2)
    ]
    (pid,) = {int(start.communicate()[0]) for start in starts}
    first = managed.ensure_running()
    assert first.bolt_uri != server.bolt_uri
    assert first.password != server.password
    run(first, "CREATE (:Kept {n: 1})")
    kgrec.ingest(small_tables())
    assert cli("train", "--model", "popular").exit_code == 0
    recommended = cli("recommend", small_tables().interactions["user"][0], "--json")
    assert json.loads(recommended.stdout)["items"]
    held = kgrec.Recommender()

    # It is killed, so a backup has to start it first, and another program takes that start's port
    # after it was found free.
    psutil.Process(pid).kill()
    while managed.status().running:
        time.sleep(0.01)
    monkeypatch.chdir(tmp_path)
    backup, restore = (shlex.split(line, comments=True)[1:] for line in BACKUP.splitlines())
    with socket.create_server((HOST, 0)) as rival:
        taken = [rival.getsockname()[1]]
        free_port = settings.free_port
        monkeypatch.setattr(settings, "free_port", lambda p: taken.pop() if taken else free_port(p))
        assert "the graph and 1 saved run" in cli(*backup).stdout
    assert not taken

    # The graph and the runs are lost, and come back.
    for folder in (instance.data / "databases" / "neo4j", runs_dir()):
        shutil.rmtree(folder)
    assert cli(*restore).exit_code == 0
    managed.stop()
    monkeypatch.setattr(settings, "USUAL_PORTS", settings.ANY_PORTS)
    second = managed.ensure_running()
    assert second.password == first.password
    assert run(second, "MATCH (k:Kept) RETURN k.n") == [1]
    again = cli("recommend", small_tables().interactions["user"][0], "--json")
    assert again.stdout == recommended.stdout
    with held:  # it was opened on another port
        assert second.bolt_uri != first.bolt_uri
        assert held.recommend("u0").to_dict() == json.loads(recommended.stdout)
    assert [info.model for info in list_runs(small_tables().name)] == ["popular"]

    assert json.loads(cli("db", "stop", "--json").stdout) == {"running": False, "stopped": True}
    assert "Stopped." in instance.log.read_text(encoding="utf-8") or os.name != "posix"
    assert "not running" in cli("db", "status").stdout
    assert run(server, "RETURN 1") == [1]


def test_a_store_is_copied_before_a_newer_neo4j_opens_it_and_refused_by_an_older(
    instance, monkeypatch, cli
):
    monkeypatch.setenv("JDK_JAVA_OPTIONS", "-Xmx1k")  # the start itself need not succeed
    store = instance.data / "databases" / "neo4j"
    store.mkdir(parents=True)
    (store / "nodes").write_text("old")
    instance.version_file.write_text("2099.01.0\n")
    assert "written by Neo4j 2099.01.0" in cli("db", "start").stderr
    assert not instance.log.exists()

    instance.version_file.write_text("5.26.0\n")
    cli("db", "start")
    copy = instance.folder / "data-5.26.0"
    assert (copy / "databases" / "neo4j" / "nodes").read_text() == "old"
    assert (copy / instance.version_file.name).read_text() == "5.26.0\n"
    assert instance.version_file.read_text().strip() == jars.neo4j_version()
    assert "Keeping" not in cli("db", "start").stderr


def test_a_reused_process_id_is_not_taken_for_the_server(instance, bystander):
    other_home = [argument.replace("my home", "their home") for argument in instance.signature]
    for process in (bystander(), bystander(*other_home)):
        instance.folder.mkdir(parents=True, exist_ok=True)
        instance.save(Record(process.pid, 1, 2, "0"))
        assert not managed.status().running
        assert managed.stop() is False
        assert process.poll() is None


def test_what_an_interrupted_start_left_running_is_stopped(instance, bystander):
    unrecorded = bystander(*instance.signature)
    assert not managed.status().running
    assert managed.stop() is True
    assert unrecorded.poll() is not None


@pytest.mark.parametrize("text", ["", "{", "[]", '{"server": {"pid": "x"}}'])
def test_a_damaged_record_means_stopped(instance, text):
    instance.folder.mkdir(parents=True)
    instance.record_file.write_text(text)
    assert not managed.status().running


def test_a_lost_password_is_reported_and_the_data_kept(instance):
    databases = instance.data / "databases" / "system"
    databases.mkdir(parents=True)
    with pytest.raises(KgrecError, match=r"password file .* is gone"):
        managed.ensure_running()
    assert databases.exists()


def test_a_failed_start_gives_javas_reason(instance, monkeypatch, cli):
    monkeypatch.setenv("JDK_JAVA_OPTIONS", "-Xmx1k")
    exit_code, stdout, stderr = cli("db", "start")
    assert (exit_code, stdout) == (1, "")
    assert "heap" in stderr
    assert str(instance.log) in stderr
    assert not instance.password_file.exists()


def test_a_full_disk_is_named_before_the_start(instance, monkeypatch, cli):
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=4096))
    assert "is full" in cli("db", "start").stderr
