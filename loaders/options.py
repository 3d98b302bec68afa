"""The command-line options that several loaders share."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

# Callers in Python may pass more than Typer can parse, and Typer refuses unions.
if TYPE_CHECKING:
    import pandas as pd

    AnyPath = Path | str
    PathOrFrame = Path | str | pd.DataFrame
    Texts = str | list[str]
else:
    AnyPath = PathOrFrame = Path
    Texts = list[str]

SkipBadRows = Annotated[
    bool,
    typer.Option("--skip-bad-rows", help="Leave out rows that cannot be read, and count them."),
]
Encoding = Annotated[str, typer.Option(help="The encoding of text files, such as cp1252.")]
