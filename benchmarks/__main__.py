"""The benchmarks: `python -m benchmarks --help`. docs/results.md has their figures."""

import os
import sys

os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")  # as the `kgrec` command does

import typer

from benchmarks import (
    accuracy,
    database_rates,
    funnel,
    hybrid_paper,
    next_visit,
    nightly,
    race,
    rcf_paper,
    reasons,
    shop,
    shortlist,
    speed,
    terms,
)
from kgrec import KgrecError

app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False)
for benchmark in (
    next_visit.next_visit,
    terms.terms,
    reasons.reasons,
    funnel.kinds,
    accuracy.accuracy,
    accuracy.relations,
    accuracy.new_users,
    rcf_paper.rcf_paper,
    hybrid_paper.hybrid_paper,
    race.race,
    nightly.nightly,
    speed.commands,
    speed.model_alone,
    shop.shop,
    shop.audiences,
    shortlist.shortlist,
    speed.gpu,
    database_rates.database,
):
    app.command()(benchmark)

if __name__ == "__main__":
    try:
        app()
    except KgrecError as error:
        sys.exit(f"Error: {error}")
