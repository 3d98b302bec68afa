"""How much memory this process may take, and the refusal of a job that needs more."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

import psutil

from kgrec.errors import KgrecError

SETTING = "KGREC_MEMORY_GB"
_LESS_DATA = "Use a machine with more memory, or ingest less, as with --min-user and --min-item."
_FEWER_ROWS = "Use a machine with more memory, or keep fewer rows, such as the latest year's."

# Measured peaks: as a multiple of the parsed text, and in bytes for an interaction.
_READING, _INGEST, _EXPORT, _TRAINING = 2.5, 70, 200, 190
_VECTORS, _SCORING = 8_000, 500_000_000  # for an item or a value, and for the blocks of ranking
_AUDIENCE, _ALL_AUDIENCES = 20_000, 2.7e9  # for an item on the next visit, and at most

_GB = 1e9
_OWN_GROUPS, _GROUPS = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")
# By controller, of which cgroup v2 names none: the files with the limit and the use, and the line
# of memory.stat with the cached files, which count as used but give way.
_FILES = {
    "": ("memory.max", "memory.current", r"^(?:in)?active_file (\d+)"),
    "memory": (
        "memory.limit_in_bytes",
        "memory.usage_in_bytes",
        r"^total_(?:in)?active_file (\d+)",
    ),
}


def total_bytes() -> int:
    """The machine's memory or, where it is lower, the container's limit."""
    return min([psutil.virtual_memory().total, *(limit for limit, _ in _control_groups())])


def available_bytes() -> int:
    """What this process may take on top of what it holds."""
    if given := os.environ.get(SETTING):
        if not re.fullmatch(r"\d{1,9}(\.\d*)?", given):
            raise KgrecError(f"{SETTING} is {given!r}. Give a number of gigabytes, such as 7.5.")
        return max(0, int(float(given) * _GB) - psutil.Process().memory_info().rss)
    left = (max(0, limit - used) for limit, used in _control_groups())
    return min([psutil.virtual_memory().available, *left])


def check_reading(name: str, parsed_bytes: float) -> None:
    """Before a file is read. `parsed_bytes` is what its cells will take as text columns."""
    _require(f"Reading {name}", _READING * parsed_bytes, _FEWER_ROWS)


def check_ingest(interactions: int) -> None:
    """Before tables that are in memory already are checked and written."""
    _require(f"Ingesting {interactions:,} interactions", _INGEST * interactions, _FEWER_ROWS)


def check_export(interactions: int) -> None:
    _require(f"Exporting {interactions:,} interactions", _EXPORT * interactions, _LESS_DATA)


def check_training(interactions: int, items_and_values: int, audiences: int, copies: int) -> None:
    """`audiences` is the number of items, where they are scored for the next visit."""
    needed = _SCORING + _TRAINING * interactions + _VECTORS * items_and_values
    needed += int(min(_AUDIENCE * audiences, _ALL_AUDIENCES))
    _require(f"Training on {interactions:,} interactions", copies * needed, _LESS_DATA)


def _require(job: str, needed: float, remedy: str) -> None:
    if needed > (free := available_bytes()):
        raise KgrecError(
            f"{job} needs about {needed / _GB:,.2f} GB more memory, and {free / _GB:,.2f} GB is "
            f"free. {remedy} To try all the same, set {SETTING} to the gigabytes that it may take."
        )


def _control_groups() -> Iterator[tuple[int, int]]:
    """The limit and the use of each Linux control group that holds this process."""
    for line in _read(_OWN_GROUPS).splitlines():
        _, controller, name = line.split(":", 2)
        if controller not in _FILES:
            continue
        limit_file, use_file, cached = _FILES[controller]
        # A container sees its own group at the root, whatever the group is named.
        own = Path(name.lstrip("/"))
        for folder in (_GROUPS / controller / group for group in (own, *own.parents)):
            limit, used = _read(folder / limit_file), _read(folder / use_file)
            if limit.isdigit() and used.isdigit():
                files = re.findall(cached, _read(folder / "memory.stat"), re.MULTILINE)
                yield int(limit), int(used) - sum(map(int, files))


def _read(path: Path) -> str:
    try:
        return path.read_text().strip()
    except OSError:
        return ""
