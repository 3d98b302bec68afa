"""The one rule for ids, whether they come from a file, a command, Python or HTTP."""

from kgrec.errors import KgrecError

# An index entry holds just over 8,000 bytes: a value's type and id, at up to four for a character.
LONGEST_ID = 1_000


def clean_id(given: object, kind: str) -> str:
    """As text, without the spaces around it. A data frame may hold the id 7 as 7.0."""
    if isinstance(given, float) and given.is_integer():
        given = int(given)
    text = "" if given is None or given != given else str(given).strip()
    if not 0 < len(text) <= LONGEST_ID or not is_text(text):
        raise KgrecError(
            f"{str(given)[:40]!r} cannot be {kind}'s id. Give from 1 to {LONGEST_ID:,} characters "
            "of text, with no NUL."
        )
    return text


def is_text(text: str) -> bool:
    return "\0" not in text and text.encode(errors="replace").decode() == text
