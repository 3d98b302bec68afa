"""The managed server's neo4j.conf, and the ports that it names."""

import os
import socket

from kgrec.server.browser_setup import login_commands
from kgrec.server.instance import HOST

USUAL_PORTS = (7687, 7474)  # Bolt, HTTP
ANY_PORTS = (0, 0)

_FIXED = {
    "server.default_listen_address": HOST,
    "server.default_advertised_address": HOST,
    "server.bolt.enabled": "true",
    "server.http.enabled": "true",
    "server.https.enabled": "false",
    "server.http.x_forward.enabled": "false",  # there is no proxy in front
    "dbms.security.auth_enabled": "true",
    # Nothing leaves the machine. Discovery would broadcast on the local network.
    "dbms.usage_report.enabled": "false",
    "dbms.fleet_manager.enabled": "false",
    "server.fleet_discovery.enabled": "false",
    "client.allow_telemetry": "false",
    # LOAD CSV reads this folder only: not the whole disk, and no address.
    "server.directories.import": "import",
    "internal.dbms.cypher_ip_blocklist": "0.0.0.0/0,::/0",
    # Only a checkpoint deletes logs, and by default one comes every 15 minutes.
    "db.checkpoint": "VOLUME",
    "db.checkpoint.interval.volume": "128MiB",
    "db.tx_log.rotation.size": "32MiB",
    "db.tx_log.preallocate": "false",
    "db.tx_log.rotation.retention_policy": "keep_none",
    # Without it a stop takes ten seconds longer.
    "internal.dbms.bolt.netty_server_shutdown_quiet_period_duration": "100ms",
}


def configuration(bolt_port: int, http_port: int, page_cache: int) -> str:
    settings = {
        **_FIXED,
        "server.memory.pagecache.size": f"{page_cache >> 20}m",
        "browser.post_connect_cmd": login_commands(),
        "dbms.security.http_static_content_security_policy_header": _browser_policy(bolt_port),
    }
    for connector, port in (("bolt", bolt_port), ("http", http_port)):
        settings[f"server.{connector}.listen_address"] = f"{HOST}:{port}"
        settings[f"server.{connector}.advertised_address"] = f"{HOST}:{port}"
    lines = [f"{name}={value}\n" for name, value in settings.items()]
    return "# kgrec writes this file anew at every start.\n" + "".join(lines)


def _browser_policy(bolt_port: int) -> str:
    """Neo4j's own lets Browser call analytics, feedback, error-reporting and font hosts."""
    return (
        "default-src 'self'; img-src 'self' data:; style-src 'self' 'unsafe-inline'; "
        "base-uri 'none'; object-src 'none'; frame-ancestors 'none'; form-action 'self'; "
        f"connect-src 'self' ws://{HOST}:{bolt_port} ws://localhost:{bolt_port}"
    )


def free_port(preferred: int) -> int:
    """The preferred port, or one of the system's choice where that is taken or 0."""
    try:
        # macOS and Windows let a loopback socket shadow another program's wildcard one.
        _bind("", preferred)
        return _bind(HOST, preferred)
    except OSError:
        return _bind(HOST, 0)


def _bind(host: str, port: int) -> int:
    with socket.socket() as probe:
        # As Java does, so that the closed connections of the last run do not count.
        probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, os.name == "posix")
        probe.bind((host, port))
        return int(probe.getsockname()[1])
