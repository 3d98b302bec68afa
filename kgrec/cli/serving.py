"""The commands that ask a run something, `kgrec observe` and `kgrec serve`."""

import os
from collections.abc import Callable, Iterable
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any

import typer

from kgrec.cli import options, results
from kgrec.cli.asking import (
    Again,
    Allow,
    Basket,
    Deny,
    Item,
    K,
    Less,
    MaxPer,
    Moment,
    More,
    Seen,
    SkipUnknown,
    User,
    Where,
    choice,
)
from kgrec.cli.output import print_json, print_table, print_text
from kgrec.errors import KgrecError
from kgrec.request import Likeness, split_lists
from kgrec.terminal import notify


def register(app: typer.Typer) -> None:
    asking = recommend, why, similar, audience, vectors, predict
    for command in (*asking, observe, serve, faithfulness, report):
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
    reasons: Annotated[
        bool, typer.Option("--reasons", help="With --all: the sentence and the top paths too.")
    ] = False,
    basket: Basket = None,
    k: Annotated[
        int | None, typer.Option("-k", help="How many. Default: 10, or all candidates.")
    ] = None,
    allow: Allow = None,
    deny: Deny = None,
    where: Where = None,
    max_per: MaxPer = None,
    candidates: Annotated[
        str | None, typer.Option(metavar="ITEM,…", help="Put these in order, seen ones too.")
    ] = None,
    skip_unknown: SkipUnknown = False,
    seen: Seen = False,
    again: Again = False,
    more: More = None,
    less: Less = None,
    when: Moment = "later",
    dataset: options.Dataset = None,
    run: options.Run = None,
    as_json: options.Json = False,
) -> None:
    """The top items for a user, for a history or for everyone, with their reasons."""
    from kgrec.api import serving

    if (user is not None) + (history is not None) + everyone not in (1, basket is None):
        raise KgrecError("Give one of: a user, --history ID,ID,… or --all.")
    if everyone != (out is not None) or (reasons and not everyone):
        raise KgrecError("--all and --out FILE.csv go together, and --reasons goes with them.")
    if ratings is not None and history is None:
        raise KgrecError("--ratings goes with --history.")
    if everyone and (more or less or basket):
        raise KgrecError("--more, --less and --basket are for one list, and do not go with --all.")
    asked = choice(k, allow, deny, where, max_per, skip_unknown)
    asked.update(candidates=candidates, seen=seen, again=again, when=when, dataset=dataset, run=run)
    if out is not None:
        lists = serving.recommend_batches(reasons=reasons, **asked)
        _save(lambda: lists, out, "recommendations", as_json)
        return
    asked.update(history=history, ratings=None if ratings is None else split_lists([ratings]))
    asked.update(basket=basket, more=more or (), less=less or ())
    _show(serving.recommend(user, **asked), results.print_recommendations, as_json)


def _save(parts: Callable[[], Iterable[Any]], out: Path, what: str, as_json: bool) -> None:
    from kgrec.saving import check_table_name, save_table

    check_table_name(out)
    rows = save_table(parts(), out)
    if as_json:
        print_json({"out": out, "rows": rows})
    else:
        print_text(f"Wrote {rows:,} {what} to {out}")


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
    basket: Basket = None,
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
    scope.update(basket=basket, more=more or (), less=less or ())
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
    kind: Annotated[
        Likeness, typer.Option(help="Substitutes stand in for it, and complements go with it.")
    ] = "alike",
    k: K = 10,
    allow: Allow = None,
    deny: Deny = None,
    where: Where = None,
    max_per: MaxPer = None,
    skip_unknown: SkipUnknown = False,
    dataset: options.Dataset = None,
    run: options.Run = None,
    as_json: options.Json = False,
) -> None:
    """The items most like this one, each with the values that the two share."""
    from kgrec.api import serving

    asked = choice(k, allow, deny, where, max_per, skip_unknown)
    result = serving.similar(item, kind=kind, dataset=dataset, run=run, **asked)
    _show(result, results.print_similar, as_json)


def audience(
    item: Item,
    k: K = 10,
    seen: Seen = False,
    again: Again = False,
    dataset: options.Dataset = None,
    run: options.Run = None,
    as_json: options.Json = False,
) -> None:
    """The best users for an item, with their reasons."""
    from kgrec.api import serving

    result = serving.audience(item, k=k, seen=seen, again=again, dataset=dataset, run=run)
    _show(result, results.print_audience, as_json)


def vectors(
    out: Annotated[Path, typer.Option(help="The .csv or .parquet file to write.")],
    dataset: options.Dataset = None,
    run: options.Run = None,
    as_json: options.Json = False,
) -> None:
    """Write the items' vectors, by id."""
    from kgrec.api import serving

    _save(lambda: [serving.vectors(dataset=dataset, run=run)], out, "vectors", as_json)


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
    kind: Annotated[str | None, typer.Option(help="Of event. Default: the goal.")] = None,
    time: Annotated[
        str | None, typer.Option(help="ISO 8601 or Unix seconds. Default: now.")
    ] = None,
    amount: Annotated[float, typer.Option(help="Such as the pieces bought.")] = 1,
    id_: Annotated[str | None, typer.Option("--id", help="Makes a retry count once.")] = None,
    dataset: options.Dataset = None,
    as_json: options.Json = False,
) -> None:
    """Record an interaction, and renew that user's published recommendations."""
    from kgrec.api import serving

    result = serving.observe(
        user, item, rating, kind=kind, time=time, amount=amount, id=id_, dataset=dataset
    )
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
    """Answer over HTTP, and take events and items."""
    from kgrec.http.running import serve

    serve(
        host=host,
        port=port,
        token_file=token_file,
        workers=workers,
        dataset=dataset,
        run=run,
        device=device,
    )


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
