"""One way to time a step, and one to print a table."""

import math
import os
import statistics
import sys
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from itertools import cycle, islice
from typing import Any
from unittest.mock import patch

import psutil

from kgrec import KgrecError
from kgrec.evaluation.comparison import markdown
from kgrec.server import managed

Figures = dict[str, Any]

_SAMPLE_SECONDS = 0.02


def timed(step: Callable[..., Any], *arguments: Any, **keywords: Any) -> tuple[Any, float]:
    started = time.perf_counter()
    return step(*arguments, **keywords), time.perf_counter() - started


def timed_process(*arguments: object) -> tuple[str, Figures]:
    """What `python ARGUMENTS` prints, its seconds, and its sampled peak of resident memory."""
    started, peak = time.perf_counter(), 0
    with tempfile.TemporaryFile("w+") as out, tempfile.TemporaryFile("w+") as errors:
        process = psutil.Popen([sys.executable, *map(str, arguments)], stdout=out, stderr=errors)
        while process.poll() is None:
            with suppress(psutil.Error):
                peak = max(peak, process.memory_info().rss)
            time.sleep(_SAMPLE_SECONDS)
        out.seek(0)
        errors.seek(0)
        if process.returncode:
            raise KgrecError(errors.read())
        return out.read(), {"seconds": time.perf_counter() - started, "GB": peak / 1e9}


def latency(call: Callable[[Any], object], inputs: Iterable[object], seconds: float) -> Figures:
    """Of one call after another, after ten to warm up."""
    upcoming, times = cycle(inputs), []
    for given in islice(upcoming, 10):
        call(given)
    while sum(times) < seconds or len(times) < 2:
        times.append(timed(call, next(upcoming))[1])
    return percentiles(times)


def percentiles(times: list[float]) -> Figures:
    cuts = statistics.quantiles(times, n=100, method="inclusive")
    return {"median ms": 1000 * cuts[49], "95th percentile ms": 1000 * cuts[94]}


@contextmanager
def scratch_home() -> Iterator[None]:
    """Keeps this process and its children away from the user's own home and server."""
    kept = {k: v for k, v in os.environ.items() if not k.startswith(("NEO4J_", "KGREC_TOKEN"))}
    with (
        tempfile.TemporaryDirectory() as home,
        patch.dict(os.environ, kept | {"KGREC_HOME": home}, clear=True),
    ):
        try:
            yield
        finally:
            managed.stop()


def print_table(title: str, rows: Mapping[str, Figures]) -> None:
    """As Markdown, with a column for each key that any row has."""
    columns = list(dict.fromkeys(column for row in rows.values() for column in row))
    cells = [[name, *(_cell(row.get(key, "")) for key in columns)] for name, row in rows.items()]
    print(f"\n{title}\n\n{markdown(['', *columns], cells)}", flush=True)


def _cell(value: object) -> str:
    """A measurement has three significant digits, or is given to the unit."""
    if not isinstance(value, float) or value <= 0:
        return str(value)
    return f"{value:,.{max(0, 2 - math.floor(math.log10(value)))}f}"
