"""`kgrec export`, `train`, `publish`, `compare` and `tune`."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from kgrec.cli import options
from kgrec.cli.output import print_json, print_table, print_text
from kgrec.cli.trained import label, print_trained
from kgrec.evaluation.protocol import Protocol, SplitKind

_MODELS = (
    "rcf, rcf-paper, hybrid, hybrid-paper, ease, ease-recent, mf, fism, nais, popular, trending, "
    "repeat, pmf, biases, or one from another package."
)
Model = Annotated[str, typer.Option("--model", help=_MODELS)]
Set = Annotated[
    list[str] | None, typer.Option("--set", metavar="KEY=VALUE", help="A setting of the model.")
]
Seed = Annotated[int, typer.Option("--seed", min=0, max=2**32 - 1, help="The model's seed.")]
Device = Annotated[str | None, typer.Option("--device", help="Default: cuda if there is one.")]
Snapshot = Annotated[
    Path | None, typer.Option("--snapshot", help="A file from `kgrec export`. Needs no database.")
]
Split = Annotated[
    SplitKind | None,
    typer.Option(
        "--split",
        help="What is held out. Default: what suits the data, such as visit where it has times.",
    ),
]
Negatives = Annotated[
    int | None,
    typer.Option("--negatives", min=1, max=100_000, help="Rank against a sample, such as 99."),
]
SplitSeed = Annotated[
    int, typer.Option("--split-seed", min=0, max=2**32 - 1, help="For the split and the sample.")
]


def register(app: typer.Typer) -> None:
    for command in (train, export, publish, compare, tune):
        app.command()(command)


def train(
    model: Model = "rcf",
    settings: Set = None,
    seed: Seed = 0,
    run: Annotated[str | None, typer.Option("--run", help="A name for the new run.")] = None,
    dataset: options.Dataset = None,
    snapshot: Snapshot = None,
    device: Device = None,
    split: Split = None,
    negatives: Negatives = None,
    split_seed: SplitSeed = 0,
    publish: Annotated[bool, typer.Option(help="Write the results into the graph.")] = True,
    from_published: Annotated[
        bool, typer.Option("--from-published", help="Go on from that run, as in a nightly job.")
    ] = False,
    details: Annotated[
        bool, typer.Option("--details", help="Results by history length and popularity too.")
    ] = False,
    as_json: options.Json = False,
) -> None:
    """Export, fit, evaluate, save and publish a model."""
    from kgrec import processes
    from kgrec.api import training
    from kgrec.models.settings import parse_pairs

    with processes.joined():
        trained = training.train(
            model,
            settings=parse_pairs(settings or ()),
            dataset=dataset,
            snapshot=snapshot,
            run=run,
            seed=seed,
            protocol=Protocol(split, negatives, split_seed),
            device=device,
            publish=publish,
            from_published=from_published,
        )
        if not processes.is_first():
            return
    if not as_json:
        print_trained(trained, details=details)
        return
    info = trained.info
    print_json(
        {"run": info.name, **info.metrics}
        | info.model_dump(mode="json", exclude={"name", "metrics", "digest", "fingerprints"})
        | {"seconds": trained.seconds, "published": trained.published, "folder": trained.folder}
    )


def export(
    out: Annotated[Path, typer.Option("--out", help="The snapshot to write.")],
    dataset: options.Dataset = None,
    as_json: options.Json = False,
) -> None:
    """Save a dataset as a snapshot, for training where there is no database."""
    from kgrec.api import training

    data = training.export(dataset, out=out)
    if as_json:
        print_json({"dataset": data.dataset, "out": out})
    else:
        print_text(f"Wrote {data.dataset} to {out}")


def publish(
    source: Annotated[
        str,
        typer.Argument(
            metavar="RUN", help="A run's name or folder, or a file of user, item and score."
        ),
    ],
    run: Annotated[str | None, typer.Option("--run", help="A name for the new run.")] = None,
    dataset: options.Dataset = None,
    as_json: options.Json = False,
) -> None:
    """Write a saved run or another model's lists into the graph, as the published ones."""
    from kgrec.api import training

    info = training.publish(source, run=run, dataset=dataset)
    if as_json:
        print_json({"run": info.name, "dataset": info.dataset, "published": True})
    else:
        print_text(f"Published {info.name} to {info.dataset}.")


def compare(
    models: Annotated[
        list[str] | None,
        typer.Argument(help="Names, with settings if you like: rcf rcf:relations=none ease."),
    ] = None,
    more: Annotated[
        list[str] | None, typer.Option("--model", help="The same, as an option.")
    ] = None,
    seeds: Annotated[int, typer.Option(min=1, max=100, help="Runs to average for each.")] = 1,
    dataset: options.Dataset = None,
    snapshot: Snapshot = None,
    device: Device = None,
    split: Split = None,
    negatives: Negatives = None,
    split_seed: SplitSeed = 0,
    as_markdown: Annotated[bool, typer.Option("--markdown", help="Print Markdown.")] = False,
    as_json: options.Json = False,
) -> None:
    """Train several models on one split, and compare each with the first."""
    from kgrec.api import experiments
    from kgrec.evaluation.comparison import as_rows, markdown

    result = experiments.compare(
        [*(models or ()), *(more or ())] or None,
        dataset=dataset,
        snapshot=snapshot,
        seeds=seeds,
        protocol=Protocol(split, negatives, split_seed),
        device=device,
    )
    if as_json:
        print_json(asdict(result))
        return
    print_text(f"{result.dataset}: {result.protocol.describe()}, {result.users:,} users\n")
    if as_markdown:
        print_text(markdown(*as_rows(result.models)))
    else:
        print_table(*as_rows(result.models))


def tune(
    model: Model = "rcf",
    budget: Annotated[float, typer.Option(min=0, help="Seconds to search for.")] = 600,
    settings: Set = None,
    seed: Seed = 0,
    dataset: options.Dataset = None,
    snapshot: Snapshot = None,
    device: Device = None,
    split: Split = None,
    negatives: Negatives = None,
    split_seed: SplitSeed = 0,
    as_json: options.Json = False,
) -> None:
    """Search a model's settings on validation data. Those given with --set stay fixed."""
    from kgrec.api import experiments
    from kgrec.models.settings import parse_pairs

    trials = experiments.tune(
        model,
        budget=budget,
        settings=parse_pairs(settings or ()),
        dataset=dataset,
        snapshot=snapshot,
        seed=seed,
        protocol=Protocol(split, negatives, split_seed),
        device=device,
    )
    if as_json:
        print_json({"model": model, **asdict(trials[0]), "trials": list(map(asdict, trials))})
        return
    metric = "rmse" if "rmse" in trials[0].validation else "ndcg@10"
    print_table(
        [f"Validation {label(metric)}", *trials[0].settings],
        ([trial.validation[metric], *map(str, trial.settings.values())] for trial in trials),
    )
    flags = " ".join(f"--set {key}={value}" for key, value in trials[0].settings.items())
    print_text(f"\nTrain the best with: kgrec train --model {model} {flags}")
