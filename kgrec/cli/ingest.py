"""`kgrec ingest`: one command for each installed loader, built from its signature."""

import inspect
import time
from collections.abc import Callable
from dataclasses import asdict
from importlib.metadata import EntryPoint, entry_points
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer.core import TyperCommand, TyperGroup

from kgrec.cli import options
from kgrec.cli.confirmation import Yes, confirmation
from kgrec.cli.output import print_json, print_table, print_text
from kgrec.errors import KgrecError

if TYPE_CHECKING:
    from kgrec.api.datasets import Ingested
    from kgrec.tables import FileAccount, Tables

_GROUP = "kgrec.loaders"
# Not under loaders/, which know nothing of Neo4j.
_FROM_NEO4J = EntryPoint("neo4j", "kgrec.ingestion.neo4j_source:load", _GROUP)
_HEADLINES = {
    "created": "Loaded {}",
    "replaced": "Replaced {}",
    "appended": "Appended to {}, which now holds",
    "unchanged": "Nothing changed. {} already holds this data",
    "adjusted": "Applied the new settings to {}",
    "dry run": "Nothing was written. This would load, as {}",
}


def register(app: typer.Typer) -> None:
    group = typer.Typer(cls=_Loaders, no_args_is_help=True, help="Load data into the graph.")
    app.add_typer(group, name="ingest")


class _Loaders(TyperGroup):
    """Imports a loader only once it is asked for."""

    def list_commands(self, ctx: Any) -> list[str]:
        return sorted(_sources())

    def get_command(self, ctx: Any, cmd_name: str) -> Any:
        if cmd_name not in (sources := _sources()):
            return None
        try:
            return _command(cmd_name, sources[cmd_name].load())
        except ImportError as error:
            problem = f"The loader {cmd_name} cannot be imported: {error}. Reinstall its package."

        # One broken package must not take the list of all the others with it.
        def fail() -> None:
            raise KgrecError(problem)

        settings = {"ignore_unknown_options": True, "allow_extra_args": True}
        return TyperCommand(cmd_name, context_settings=settings, callback=fail, help=problem)


def _sources() -> dict[str, EntryPoint]:
    return {source.name: source for source in (*entry_points(group=_GROUP), _FROM_NEO4J)}


def _command(name: str, load: Callable[..., "Tables"]) -> Any:
    own = inspect.signature(load, eval_str=True).parameters
    common = list(inspect.signature(_ingest).parameters.values())[2:]

    def run(**given: Any) -> None:
        started = time.perf_counter()
        tables = load(**{key: given.pop(key) for key in own})
        _ingest(tables, time.perf_counter() - started, **given)

    parameters = [each.replace(kind=each.KEYWORD_ONLY) for each in (*own.values(), *common)]
    vars(run)["__signature__"] = inspect.Signature(parameters)
    app = typer.Typer(add_completion=False)
    app.command(name, help=inspect.getdoc(load))(run)
    return typer.main.get_command(app)


def _ingest(
    tables: "Tables",
    parse_seconds: float,
    dataset: Annotated[
        str | None, typer.Option(help="The dataset's name. Default: taken from the source.")
    ] = None,
    max_edges: Annotated[
        int | None, typer.Option(min=0, help="Budget for derived RELATED edges. Default: 1000000.")
    ] = None,
    append: Annotated[bool, typer.Option("--append", help="Add to an existing dataset.")] = False,
    replace: Annotated[
        bool, typer.Option("--replace", help="Replace a dataset that holds different data.")
    ] = False,
    yes: Yes = False,
    min_user: Annotated[
        int, typer.Option(min=0, help="Leave out users with fewer interactions.")
    ] = 0,
    min_item: Annotated[
        int, typer.Option(min=0, help="Leave out items with fewer interactions.")
    ] = 0,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Show what would be loaded, and write nothing.")
    ] = False,
    labels: Annotated[
        bool | None,
        typer.Option(
            "--labels/--no-labels",
            help="Add plain labels such as User and Movie. Default: on the managed server only.",
        ),
    ] = None,
    rating_scale: Annotated[
        str | None,
        typer.Option(
            metavar="LOW-HIGH", help="Such as 1-5, where the data does not show all of it."
        ),
    ] = None,
    as_json: options.Json = False,
) -> None:
    from kgrec.api.datasets import ingest

    result = ingest(
        tables,
        dataset=dataset,
        max_edges=max_edges,
        append=append,
        replace=replace,
        min_user=min_user,
        min_item=min_item,
        labels=labels,
        rating_scale=rating_scale,
        dry_run=dry_run,
        confirm=confirmation(yes),
    )
    result.seconds["parse"] = parse_seconds
    if as_json:
        print_json(asdict(result))
    else:
        print_ingested(result)


def print_ingested(result: "Ingested") -> None:
    print_text(
        f"{_HEADLINES[result.outcome].format(result.dataset)}: {result.users:,} users, "
        f"{result.items:,} items, {result.interactions:,} interactions."
        + f" Those hold {result.events:,} events."
        * (result.events > result.interactions)
    )
    if types := sorted(result.values | result.related):
        print_text()
        counts = (result.values, result.related)
        rows = ([type_, *(f"{count.get(type_, 0):,}" for count in counts)] for type_ in types)
        print_table(["relation", "values", "RELATED edges"], rows)
    if result.accounts:
        print_text()
        _print_accounts(result.accounts)
    notes = list(result.notes)
    if result.beyond_budget:
        notes.append(
            f"Values beyond --max-edges: {result.beyond_budget:,}. They stay as paths through "
            "their value node, and scores do not change."
        )
    if notes:
        print_text("\n".join(["", *notes]))


def _print_accounts(accounts: "list[FileAccount]") -> None:
    rows = []
    for account in accounts:
        skipped = sum(skip.rows for skip in account.skipped)
        counts = (account.read, account.loaded, account.merged, skipped)
        rows.append([account.file, *(f"{count:,}" for count in counts)])
    print_table(["file", "rows read", "loaded", "merged as repeats", "skipped"], rows)
    for account in accounts:
        for skip in account.skipped:
            lines = ", ".join(map(str, skip.first_lines))
            where = f" (first at line {lines})" if lines else ""
            print_text(f"{account.file}: {skip.rows:,} skipped: {skip.reason}{where}")
