"""The commands that ask a run something, `kgrec observe` and `kgrec serve`."""

import os
from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any

import typer

from kgrec.cli import options, results
from kgrec.cli.output import print_json, print_table, print_text
from kgrec.errors import KgrecError
from kgrec.request import When, split_lists
from kgrec.terminal import notify

User = Annotated[str, typer.Argument(help="A user's id.")]
Item = Annotated[str, typer.Argument(help="An item's id or title.")]
K = Annotated[int, typer.Option("-k", help="How many items.")]
Allow = Annotated[
    list[str] | None, typer.Option(metavar="ITEM,…", help="List only these. Can be repeated.")
]
Deny = Annotated[
    list[str] | None, typer.Option(metavar="ITEM,…", help="Never list these. Can be repeated.")
]
Where = Annotated[
    list[str] | None,
    typer.Option(
        metavar="TYPE=VALUE",
        help="Such as genre=Comedy, or 'genre=Comedy|Drama' for either. Repeated, all must hold.",
    ),
]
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


def register(app: typer.Typer) -> None:
    for command in (recommend, why, similar, predict, observe, serve, faithfulness, report):
        app.command(cls=options.TakesNegativeIds)(command)


def recommend(
    user: Annotated[str | None, typer.Argument(help="A user's id.")] = None,
    history: Annotated[
        str | None,
        typer.Option(help="""Ids or titles, oldest first: 50,Alien. '' is none."""),
    ] = None,
    ratings: Annotated[str | None, typer.Option(help="One for each history item: 5,3.5.")] = None,
    everyone: Annotated[bool, typer.Option("--all", help="Every user, into --out.")] = False,
    out: Annotated[Path | None, typer.Option(help="The .csv or .parquet file for --all.")] = None,
    k: K = 10,
    allow: Allow = None,
    deny: Deny = None,
    where: Where = None,
    seen: Annotated[bool, typer.Option("--seen", help="List history items too.")] = False,
    again: Annotated[bool, typer.Option("--again", help="List only history items.")] = False,
    more: More = None,
    less: Less = None,
    when: Moment = "later",
    dataset: options.Dataset = None,
    run: options.Run = None,
    as_json: options.Json = False,
) -> None:
    """The top items for a user, for a history or for everyone, with their reasons."""
    from kgrec.api import serving

    if (user is not None) + (history is not None) + everyone != 1:
        raise KgrecError("Give one of: a user, --history ID,ID,… or --all.")
    if everyone != (out is not None):
        raise KgrecError("--all and --out FILE.csv go together.")
    if ratings is not None and history is None:
        raise KgrecError("--ratings goes with --history.")
    if everyone and (more or less):
        raise KgrecError("--more and --less steer one list, so they do not go with --all.")
    asked = _choice(k, allow, deny, where)
    asked.update(seen=seen, again=again, when=when, dataset=dataset, run=run)
    if out is not None:
        _save_all(out, asked, as_json)
        return
    asked.update(history=history, ratings=None if ratings is None else split_lists([ratings]))
    asked.update(more=more or (), less=less or ())
    _show(serving.recommend(user, **asked), results.print_recommendations, as_json)


def _save_all(out: Path, asked: dict[str, Any], as_json: bool) -> None:
    from kgrec.api.serving import recommend_all
    from kgrec.saving import check_table_name, save_table

    check_table_name(out)
    rows = recommend_all(**asked)
    save_table(rows, out)
    if as_json:
        print_json({"out": out, "rows": len(rows)})
    else:
        print_text(f"Wrote {len(rows):,} recommendations to {out}")


def why(
    user: User,
    item: Item,
    instead_of: Annotated[
        str | None, typer.Option(metavar="OTHER", help="Explain the gap to another item.")
    ] = None,
    without: Annotated[
        list[str] | None, typer.Option(metavar="ITEM", help="Score without this history item.")
    ] = None,
    top: Annotated[int, typer.Option(min=1, help="Rows to print. --json has all.")] = 10,
    out: Annotated[Path | None, typer.Option(help="Also write an .svg or .graphml file.")] = None,
    more: More = None,
    less: Less = None,
    when: Moment = "later",
    dataset: options.Dataset = None,
    run: options.Run = None,
    as_json: options.Json = False,
) -> None:
    """The paths that make up a user's score for any item, recommended or not."""
    from kgrec.api import serving

    scope: dict[str, Any] = {"without": without or (), "when": when, "dataset": dataset, "run": run}
    scope.update(more=more or (), less=less or ())
    contrast = None if instead_of is None else serving.contrast(user, item, instead_of, **scope)
    told = [contrast.chosen, contrast.other] if contrast else [serving.why(user, item, **scope)]
    for seen in (explanation.id for explanation in told if explanation.seen):
        notify(f"User {user} already has item {seen}.")
    if out is not None:
        told[0].save(out)
    printer = results.print_contrast if contrast else results.print_explanation
    _show(contrast or told[0], lambda result: printer(result, top), as_json)


def similar(
    item: Item,
    k: K = 10,
    allow: Allow = None,
    deny: Deny = None,
    where: Where = None,
    dataset: options.Dataset = None,
    run: options.Run = None,
    as_json: options.Json = False,
) -> None:
    """The items most like this one, each with the values that the two share."""
    from kgrec.api import serving

    result = serving.similar(item, dataset=dataset, run=run, **_choice(k, allow, deny, where))
    _show(result, results.print_similar, as_json)


def predict(
    user: User,
    item: Item,
    dataset: options.Dataset = None,
    run: Annotated[
        str | None,
        typer.Option(help="Default: the published run if it rates, else the newest that does."),
    ] = None,
    as_json: options.Json = False,
) -> None:
    """The rating that a user would give an item, on the data's own scale."""
    from kgrec.api import serving

    rating = serving.predict(user, item, dataset=dataset, run=run)
    if as_json:
        print_json({"rating": rating})
    else:
        print_text(f"{rating:.2f}")


def observe(
    user: Annotated[str, typer.Argument(help="A user's id. A new one is added.")],
    item: Item,
    rating: Annotated[float | None, typer.Option(help="On the data's own scale.")] = None,
    dataset: options.Dataset = None,
    as_json: options.Json = False,
) -> None:
    """Record an interaction, and renew that user's published recommendations."""
    from kgrec.api import serving

    result = serving.observe(user, item, rating, dataset=dataset)
    if result.note:
        notify(result.note)
    _show(result, results.print_observed, as_json)


def serve(
    host: Annotated[str, typer.Option(help="Any but loopback needs a token.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 picks a free one.")] = 8765,
    token_file: Annotated[
        Path | None, typer.Option(help="Holds the token. Default: the variable KGREC_TOKEN.")
    ] = None,
    workers: Annotated[
        int, typer.Option(min=1, max=64, help="Processes, each with the model in memory.")
    ] = min(2, os.cpu_count() or 1),
    device: Annotated[str, typer.Option(help="Where each worker keeps its model.")] = "cpu",
    dataset: options.Dataset = None,
    run: options.Run = None,
) -> None:
    """Answer recommend, why, similar, predict and observe over HTTP."""
    from kgrec.serving.http.running import serve

    serve(
        host=host,
        port=port,
        token_file=token_file,
        workers=workers,
        dataset=dataset,
        run=run,
        device=device,
    )


def _choice(
    k: int, allow: list[str] | None, deny: list[str] | None, where: list[str] | None
) -> dict[str, Any]:
    allowed = ",".join(allow) if allow else None
    return {"k": k, "allow": allowed, "deny": ",".join(deny or ()), "where": where or ()}


def _show(result: Any, as_text: Callable[[Any], None], as_json: bool) -> None:
    if as_json:
        print_json(result.to_dict())
    else:
        as_text(result)


def faithfulness(
    users: Annotated[int, typer.Option(min=1, help="How many users to sample.")] = 200,
    k: K = 10,
    dataset: options.Dataset = None,
    run: options.Run = None,
    as_json: options.Json = False,
) -> None:
    """Remove the top reasons from the histories, and see how far the recommendations fall."""
    from kgrec.api import serving

    result = serving.faithfulness(users=users, k=k, dataset=dataset, run=run)
    if as_json:
        print_json(asdict(result))
        return
    print_text(f"{result.recommendations:,} recommendations for {result.users:,} users\n")
    print_table(
        ["Removed", "Items", "Mean fall in score", "Mean fall in rank", "Median"],
        (
            [fall.removed, fall.items, fall.score, f"{fall.rank:.1f}", f"{fall.median_rank:.0f}"]
            for fall in sorted(result.falls, key=lambda fall: fall.items)
        ),
    )
    print_text(f"\n{result.variety}")


def report(
    out: Annotated[Path, typer.Option(help="The HTML file to write.")] = Path("report.html"),
    users: Annotated[
        list[str] | None, typer.Option("--user", help="A user to show. Can be repeated.")
    ] = None,
    sample: Annotated[int, typer.Option(min=0, max=100, help="Users to show otherwise.")] = 3,
    dataset: options.Dataset = None,
    run: options.Run = None,
    as_json: options.Json = False,
) -> None:
    """Write one self-contained HTML page about a run."""
    from kgrec.api.report import report

    report(out, users=users or (), sample=sample, dataset=dataset, run=run)
    if as_json:
        print_json({"out": out})
    else:
        print_text(f"Wrote {out}")
