"""`kgrec demo`."""

from importlib.metadata import entry_points

import typer

from kgrec.cli.ingest import print_ingested
from kgrec.cli.output import print_text
from kgrec.cli.results import print_recommendations
from kgrec.cli.trained import print_trained

_VIEWER = "viewer-1"


def register(app: typer.Typer) -> None:
    app.command()(demo)


def demo() -> None:
    """Run the whole pipeline on well-known films and simulated viewers."""
    from kgrec.api.datasets import ingest
    from kgrec.api.serving import recommend
    from kgrec.api.training import train

    ingested = ingest(entry_points(group="kgrec.loaders")["demo"].load()())
    print_ingested(ingested)
    print_text()
    print_trained(train(dataset=ingested.dataset))
    print_text()
    print_recommendations(recommend(_VIEWER, k=5, dataset=ingested.dataset))
    print_text("\nTo see these paths in Neo4j Browser:")
    print_text(f"  kgrec db browser {_VIEWER} --dataset {ingested.dataset}")
