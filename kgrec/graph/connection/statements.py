"""The Cypher files that ship with kgrec."""

import re
from functools import cache
from importlib.resources import files

_ROOT = files("kgrec.cypher")
_SUFFIX = ".cypher"


@cache
def statement(name: str) -> str:
    """The text of `cypher/<name>.cypher`."""
    text = _ROOT.joinpath(name + _SUFFIX).read_text(encoding="utf-8")
    return re.sub(r"<<(\w+)>>", lambda part: statement(part[1]).splitlines()[-1], text)


def statement_names(folder: str) -> list[str]:
    names = (file.name for file in _ROOT.joinpath(folder).iterdir())
    return sorted(name.removesuffix(_SUFFIX) for name in names if name.endswith(_SUFFIX))
