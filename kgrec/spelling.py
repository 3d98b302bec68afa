"""What someone may have meant to type."""

from collections.abc import Sequence

_COMPARED_CHARACTERS = 200
_CLOSE = 70  # of 100


def closest(text: str, names: Sequence[str]) -> list[int]:
    """The places of up to five names that are close to the text, closest first."""
    from rapidfuzz import process, utils

    found = process.extract(
        text[:_COMPARED_CHARACTERS], names, processor=utils.default_process, score_cutoff=_CLOSE
    )
    return [place for _, _, place in found]
