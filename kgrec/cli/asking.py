"""The options of the commands that ask for lists."""

from typing import Annotated, Any

import typer

from kgrec.request import When

User = Annotated[str, typer.Argument(help="A user's id.")]
Item = Annotated[str, typer.Argument(help="An item's id or title.")]
K = Annotated[int, typer.Option("-k", help="How many.")]
Allow = Annotated[
    list[str] | None, typer.Option(metavar="ITEM,…", help="List only these. Can be repeated.")
]
Deny = Annotated[
    list[str] | None, typer.Option(metavar="ITEM,…", help="Never list these. Can be repeated.")
]
Where = Annotated[
    list[str] | None,
    typer.Option(
        metavar="CONDITION",
        help="Such as 'price<5', 'genre!=Horror' or 'genre=Comedy|Drama'. Repeated, all must hold.",
    ),
]
MaxPer = Annotated[
    list[str] | None,
    typer.Option(metavar="TYPE=N", help="At most N items with one value. Can be repeated."),
]
SkipUnknown = Annotated[
    bool, typer.Option("--skip-unknown", help="Pass over unknown ids, and name them.")
]
Basket = Annotated[
    str | None, typer.Option(metavar="ITEM,…", help="What is in the cart. Implies --when now.")
]
Seen = Annotated[bool, typer.Option("--seen", help="Repeats compete too.")]
Again = Annotated[bool, typer.Option("--again", help="Only repeats do.")]
More = Annotated[
    list[str] | None,
    typer.Option(
        metavar="X",
        help="Count these paths four times: a history item's, a TYPE=VALUE's or a type's. "
        "Can be repeated.",
    ),
]
Less = Annotated[list[str] | None, typer.Option(metavar="X", help="Count them a quarter.")]
Moment = Annotated[
    When, typer.Option(help="For the next visit, or for the next action in this one.")
]


def choice(
    k: int | None,
    allow: list[str] | None,
    deny: list[str] | None,
    where: list[str] | None,
    max_per: list[str] | None,
    skip_unknown: bool,
) -> dict[str, Any]:
    """As keywords."""
    lists = {"allow": ",".join(allow) if allow else None, "deny": ",".join(deny or ())}
    rules = {"where": where or (), "max_per": max_per or (), "skip_unknown": skip_unknown}
    return ({} if k is None else {"k": k}) | lists | rules
