"""Starting the server: its password, its settings, and the wait until it answers."""

import secrets
import shutil
import socket
import subprocess
import time

from kgrec.errors import KgrecError
from kgrec.files import FREE_SPACE
from kgrec.server import jars, settings, sizing
from kgrec.server.instance import HOST, Instance, Record, write_private
from kgrec.server.java import Java
from kgrec.server.upgrades import claim_store
from kgrec.terminal import notify

_COLLECTOR = ["-XX:+UseG1GC", "-XX:G1PeriodicGCInterval=60000"]  # an idle server gives heap back
_START_SECONDS = 300
_LEAST_FREE_BYTES = 10_000_000


def launch(instance: Instance) -> Record:
    """Start the server and wait until it answers. The caller holds the home's lock."""
    instance.terminate()
    java = Java(instance)
    # With no room for its log, the server could say neither that it is up nor why it is not.
    if shutil.disk_usage(instance.folder).free < _LEAST_FREE_BYTES:
        raise KgrecError(f"Neo4j cannot start: the disk of {instance.folder} is full. {FREE_SPACE}")
    claim_store(instance)
    notify("Starting Neo4j")
    memory = sizing.planned(instance)
    instance.conf.mkdir(exist_ok=True)
    options = [*_COLLECTOR, *memory.java_options(), _without_dns(instance)]
    # Seconds pass before Java binds a port that was free, so another program can still take it.
    for preferred in (settings.USUAL_PORTS, settings.ANY_PORTS, settings.ANY_PORTS):
        bolt_port, http_port = map(settings.free_port, preferred)
        text = settings.configuration(bolt_port, http_port, memory.page_cache)
        write_private(instance.conf / "neo4j.conf", text)
        _ensure_password(instance, java)
        server = java.spawn(*options, *instance.signature)
        if _comes_up(instance, java, server):
            version = jars.neo4j_version()
            record = Record(
                server.pid, bolt_port, http_port, version, memory.heap, memory.page_cache
            )
            instance.save(record)
            return record
        if "already in use" not in java.log():
            break
    raise java.failure("Neo4j did not start")


def _without_dns(instance: Instance) -> str:
    """The block list is asked after a name is looked up, and the name itself could carry data."""
    hosts = instance.conf / "hosts"
    write_private(hosts, f"{HOST} localhost {socket.gethostname()}\n")
    return f"-Djdk.net.hosts.file={hosts}"


def _ensure_password(instance: Instance, java: Java) -> None:
    # Logins live in the system database. Without one, Neo4j would take its factory password.
    if instance.has_database("system"):
        instance.password()  # a lost one is reported before the start, not after
        return
    password = instance.password() if instance.password_file.exists() else secrets.token_hex(16)
    java.admin("dbms", "set-initial-password", "--", password, purpose="set Neo4j's password")
    write_private(instance.password_file, password + "\n")


def _comes_up(instance: Instance, java: Java, server: subprocess.Popen[bytes]) -> bool:
    # The log is asked and not the port, where another server might answer.
    deadline = time.monotonic() + _START_SECONDS
    ready = False
    try:
        while not ready and server.poll() is None and time.monotonic() < deadline:
            time.sleep(0.05)
            ready = " Started." in java.log()
    finally:
        if not ready:
            instance.terminate()
    return ready
