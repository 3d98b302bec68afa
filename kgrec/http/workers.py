"""The processes that answer. Each holds the model, since a request's work is bound to one core."""

import gc
import multiprocessing
import signal
import socket
from collections.abc import Callable, Iterator, MutableSequence
from contextlib import contextmanager, suppress
from ctypes import c_double, c_longlong
from dataclasses import dataclass, field, replace
from multiprocessing.connection import Connection
from threading import Event, Thread
from typing import cast

import uvicorn

from kgrec.errors import KgrecError
from kgrec.http.app import create_app
from kgrec.http.metrics import NUMBERS, Metrics
from kgrec.serving.following import ABSENT, Team
from kgrec.serving.recommender import Recommender
from kgrec.terminal import notify

_SHUTDOWN_SECONDS = 10
_RESTART_SECONDS, _RETRY_SECONDS = 0.5, 10  # for a worker that died, and one that did not start
_SPAWN = multiprocessing.get_context("spawn")


@dataclass(frozen=True)
class Job:
    """It reaches a worker through a pipe, so the token is in no process's arguments."""

    listener: socket.socket
    host: str
    token: str | None = field(repr=False)
    dataset: str | None
    run: str | None
    device: str
    counts: MutableSequence[float] = field(default_factory=list)  # the metrics of all workers


def work(job: Job, workers: int, announce: Callable[[Recommender], None]) -> None:
    """Answer in this process and in `workers - 1` more, until this one is told to stop."""
    ready = cast(MutableSequence[int], _SPAWN.RawArray(c_longlong, workers))
    counts = cast(MutableSequence[float], _SPAWN.RawArray(c_double, workers * NUMBERS))
    job = replace(job, counts=counts)
    with _helpers(job, ready) as settled, _ready(job, Team(ready)) as (held, server):
        for each in settled:
            each.wait()
        announce(held)
        server.run([job.listener])


@contextmanager
def _ready(job: Job, team: Team) -> Iterator[tuple[Recommender, uvicorn.Server]]:
    with Recommender(job.dataset, job.run, device=job.device) as recommender:
        recommender.watch(team)
        metrics = Metrics(recommender.run_age, job.counts, team.place)
        config = uvicorn.Config(
            create_app(recommender, job.token, host=job.host, metrics=metrics),
            access_log=False,  # addresses hold ids and histories
            log_level="warning",
            server_header=False,
            timeout_graceful_shutdown=_SHUTDOWN_SECONDS,
            ws="none",
        )
        gc.freeze()  # or else each full collection would hold up requests to visit torch's objects
        try:
            yield recommender, uvicorn.Server(config)
        finally:
            gc.unfreeze()


@contextmanager
def _helpers(job: Job, ready: MutableSequence[int]) -> Iterator[list[Event]]:
    """Keep the other workers running. Each one's event is set once it first answers or fails.

    They stop when their line to this process closes, as it does on a kill too.
    """
    theirs, ours = _SPAWN.Pipe(duplex=False)
    ended, settled = Event(), [Event() for _ in ready[1:]]

    def keep(place: int) -> None:
        while True:
            arguments = job, Team(ready, place), theirs
            process = _SPAWN.Process(target=_help, args=arguments, daemon=True)
            process.start()
            while process.is_alive() and ready[place] == ABSENT:
                process.join(0.05)
            settled[place - 1].set()
            process.join()
            pause = _RETRY_SECONDS if ready[place] == ABSENT else _RESTART_SECONDS
            ready[place] = ABSENT
            if ended.wait(pause):
                return
            notify(f"Warning: a worker ended with code {process.exitcode}. Starting another.")

    keepers = [Thread(target=keep, args=(n,), daemon=True) for n in range(1, len(ready))]
    for keeper in keepers:
        keeper.start()
    try:
        yield settled
    finally:
        ended.set()
        ours.close()
        for keeper in keepers:
            keeper.join(_SHUTDOWN_SECONDS)


def _help(job: Job, team: Team, line: Connection) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    # The first process meets the same error, and reports it.
    with suppress(KgrecError), _ready(job, team) as (_, server):

        def stop_when_closed() -> None:
            with suppress(OSError):  # which is how Windows says so
                line.poll(None)
            server.should_exit = True

        Thread(target=stop_when_closed, daemon=True).start()
        server.run([job.listener])
