"""A dataset's own sentences."""

from pathlib import Path

from kgrec.errors import KgrecError
from kgrec.graph.connection.database import connect
from kgrec.graph.connection.locking import locked
from kgrec.graph.datasets import find_dataset, save_dataset
from kgrec.graph.publish.recommendations import retell
from kgrec.results.wording import LONGEST_FILE, checked_wording, default_wording


def wording(
    file: Path | str | None = None, *, reset: bool = False, dataset: str | None = None
) -> str:
    """A dataset's wording, as TOML. A `file` replaces it, in the stored lists too."""
    if file is not None and reset:
        raise KgrecError("Give a file or --reset, not both.")
    own = "" if reset else None if file is None else _read(Path(file))
    with connect() as db:
        current = find_dataset(db, dataset)
        if own is not None:
            with locked(db, current.name) as lock:
                current = save_dataset(lock.db, find_dataset(db, current.name), wording=own)
                retell(lock.db, current)
    return current.wording or default_wording()


def _read(file: Path) -> str:
    with file.open("rb") as opened:
        content = opened.read(LONGEST_FILE + 1)
    if len(content) > LONGEST_FILE:
        raise KgrecError(
            f"{file.name} is over {LONGEST_FILE:,} bytes. Check that it is the wording."
        )
    try:
        return checked_wording(content.decode("utf-8-sig"), file.name)
    except UnicodeDecodeError:
        raise KgrecError(f"{file.name} is not in UTF-8. Save it in that encoding.") from None
