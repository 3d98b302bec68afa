"""`kgrec datasets`, `runs`, `drop`, `forget` and `wording`."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any

import typer

from kgrec.cli import options
from kgrec.cli.confirmation import Yes, confirmation
from kgrec.cli.output import print_json, print_table, print_text
from kgrec.errors import KgrecError

_HEADLINE_METRICS = ("ndcg@10", "rmse")


def register(app: typer.Typer) -> None:
    for command in (datasets, runs, drop, forget, wording):
        app.command()(command)


def datasets(as_json: options.Json = False) -> None:
    """List the datasets in the database."""
    from kgrec.api import datasets as api

    found = api.datasets()
    if as_json:
        print_json([asdict(dataset) for dataset in found])
    elif not found:
        print_text("There are no datasets. Load one with `kgrec ingest`, or try `kgrec demo`.")
    else:
        rows = (
            [each.name, each.domain or f"needs a newer kgrec (format {each.format})"]
            + [count and f"{count:,}" for count in (each.users, each.items, each.interactions)]
            + [each.published]
            for each in found
        )
        print_table(["dataset", "domain", "users", "items", "interactions", "published run"], rows)


def runs(dataset: options.Dataset = None, as_json: options.Json = False) -> None:
    """List a dataset's runs."""
    from kgrec.api import datasets as api

    found = api.runs(dataset)
    if as_json:
        print_json([asdict(run) for run in found])
    elif not found:
        print_text("There are no runs. Make one with `kgrec train`.")
    else:
        rows = (
            [
                run.name,
                run.model,
                _headline(run.metrics.get("validation")),
                _headline(run.metrics.get("test")),
                "published" if run.published else "kept" if run.in_graph else "",
                "here" if run.saved else "elsewhere",
            ]
            for run in found
        )
        print_table(["run", "model", "validation", "test", "graph", "files"], rows)


def drop(
    name: Annotated[str | None, typer.Argument(help="The dataset, as with --dataset.")] = None,
    dataset: options.Dataset = None,
    run: Annotated[str | None, typer.Option(help="Drop only this run.")] = None,
    yes: Yes = False,
    as_json: options.Json = False,
) -> None:
    """Remove a dataset with its runs, or one run."""
    from kgrec.api import datasets as api

    if None not in (name, dataset) and name != dataset:
        raise KgrecError(f"Both {name} and {dataset} are named. To drop a run, pass --run.")
    dropped = api.drop(dataset if name is None else name, run=run, confirm=confirmation(yes))
    if as_json:
        print_json(asdict(dropped))
    else:
        print_text(f"Dropped {f'the run {run} of ' if run else ''}{dropped.dataset}.")


def forget(
    user: Annotated[list[str] | None, typer.Option(help="A user to erase. Repeatable.")] = None,
    item: Annotated[
        list[str] | None, typer.Option(help="An item to retire, by id or title. Repeatable.")
    ] = None,
    interaction: Annotated[
        tuple[str, str] | None, typer.Option(metavar="USER ITEM", help="Remove this pair's events.")
    ] = None,
    dataset: options.Dataset = None,
    yes: Yes = False,
    as_json: options.Json = False,
) -> None:
    """Erase a user or an interaction, or retire an item, in the graph and in what is served."""
    from kgrec.api import datasets as api

    forgotten = api.forget(
        users=user or (),
        items=item or (),
        interactions=[interaction] if interaction else (),
        dataset=dataset,
        confirm=confirmation(yes),
    )
    if as_json:
        print_json(asdict(forgotten))
        return
    lines = [f"Erased the user {each}." for each in forgotten.users]
    lines += [f"Retired the item {each}." for each in forgotten.items]
    lines += [
        f"The user {u} has no event with the item {i} now." for u, i in forgotten.interactions
    ]
    print_text("\n".join(lines + forgotten.notes))


def wording(
    file: Annotated[
        Path | None,
        typer.Argument(help="Your own, as TOML. Without it, the present one is printed."),
    ] = None,
    reset: Annotated[bool, typer.Option("--reset", help="Go back to kgrec's own.")] = False,
    dataset: options.Dataset = None,
    as_json: options.Json = False,
) -> None:
    """Show or replace the wording of the customers' sentences, in any language."""
    from kgrec.api.wording import wording

    text = wording(file, reset=reset, dataset=dataset)
    if as_json:
        print_json({"wording": text})
    else:
        print_text("The sentences now have that wording." if file or reset else text)


def _headline(metrics: dict[str, Any] | None) -> str:
    named = (name for name in _HEADLINE_METRICS if metrics and name in metrics)
    return next((f"{name} {metrics[name]:.4f}" for name in named if metrics), "")
