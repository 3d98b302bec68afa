"""Options that several commands share."""

import re
from typing import Annotated, Any

import typer
from typer.core import TyperCommand

Dataset = Annotated[
    str | None, typer.Option("--dataset", help="Needed only where there are several.")
]
Run = Annotated[str | None, typer.Option("--run", help="Default: the published run.")]
Json = Annotated[bool, typer.Option("--json", help="Print one JSON value.")]


class TakesNegativeIds(TyperCommand):
    """Reads -81 as an argument. Any other unknown option is still a mistake."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        known = {name for each in self.get_params(ctx) for name in each.opts + each.secondary_opts}
        dashed = [arg for arg in args if arg.startswith("-")]
        unknown = [arg for arg in dashed if known.isdisjoint([arg[:2], arg.partition("=")[0]])]
        ctx.ignore_unknown_options = all(re.fullmatch(r"-[\d.]+", arg) for arg in unknown)
        return super().parse_args(ctx, args)
