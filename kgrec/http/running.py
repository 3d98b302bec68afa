"""Starting the service: where it may listen, and with what token."""

import os
import re
import socket
from ipaddress import ip_address
from pathlib import Path

from kgrec.errors import KgrecError
from kgrec.serving.recommender import Recommender
from kgrec.terminal import notify

TOKEN_VARIABLE = "KGREC_TOKEN"


def serve(
    *,
    host: str = "127.0.0.1",
    port: int = 8765,
    token_file: Path | str | None = None,
    workers: int = 1,
    dataset: str | None = None,
    run: str | None = None,
    device: str = "cpu",
) -> None:
    """Answer HTTP requests until interrupted. Any address but loopback needs a token.

    More `workers` are spawned, so a script that asks for them needs `if __name__ == "__main__"`.
    """
    token = _token(token_file)
    if token is None and not _is_loopback(host):
        raise KgrecError(
            f"Anyone who reaches {host or 'this machine'} could read and change users' histories. "
            f"Put a token in {TOKEN_VARIABLE} or --token-file, or leave out --host."
        )
    try:
        from kgrec.http.workers import Job, work
    except ImportError as error:
        raise KgrecError(
            "Serving needs FastAPI. Install kgrec with its extra `[serve]`."
        ) from error
    name = f"[{host}]" if ":" in host else host

    def announce(recommender: Recommender) -> None:
        health, port = recommender.health(), listener.getsockname()[1]
        notify(f"Serving {health.run} of {health.dataset} at http://{name}:{port}")

    with _listening(host, port) as listener:
        work(Job(listener, name, token, dataset, run, device), workers, announce)


def _token(file: Path | str | None) -> str | None:
    if file is None and not os.environ.get(TOKEN_VARIABLE):
        return None
    text = Path(file).read_text("utf-8-sig", "replace") if file else os.environ[TOKEN_VARIABLE]
    if not re.fullmatch(r"[!-~]+", token := text.strip()):
        raise KgrecError(
            f"{file or TOKEN_VARIABLE} holds no token that can be sent in a header. "
            "Give one word of ASCII characters, such as `openssl rand -hex 32` prints."
        )
    return token


def _is_loopback(host: str) -> bool:
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


def _listening(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family)
    except (OSError, OverflowError) as error:
        raise KgrecError(
            f"Cannot listen on port {port} of {host}: {error}. Choose another --port or --host."
        ) from error
    # Connections inherit this. Without it an answer's body waits 40 ms behind its head.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
