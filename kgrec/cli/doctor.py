"""`kgrec doctor`."""

from dataclasses import asdict

import typer

from kgrec.cli.options import Json
from kgrec.cli.output import print_json, print_text


def register(app: typer.Typer) -> None:
    app.command()(doctor)


def doctor(json: Json = False) -> None:
    """Check Java, the server, memory, disk and the GPU, and say how to mend what is wrong."""
    from kgrec.diagnostics import doctor as examine

    checks = examine()
    if json:
        print_json([asdict(check) for check in checks])
    else:
        for check in checks:
            print_text(f"{check.status:<9}{check.name:<8}{check.found}")
            if check.remedy:
                print_text(f"{'':<17}{check.remedy}")
    if any(check.status == "problem" for check in checks):
        raise typer.Exit(1)
