"""One HTML file about a run, which needs no network."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from random import Random

import torch
from torch_geometric.data import HeteroData

from kgrec.api.serving import faithfulness
from kgrec.errors import KgrecError
from kgrec.evaluation.ranking import blocks
from kgrec.evaluation.splits import make_split
from kgrec.exporting import training_data
from kgrec.files import replacing
from kgrec.graph.connection.database import Database, connect
from kgrec.graph.datasets import Dataset, find_dataset, reading
from kgrec.graph.read.export import list_users
from kgrec.graph.read.lookup import require_user, user_id
from kgrec.results.pages import render
from kgrec.serving.loading import histories_of, ranker_for
from kgrec.serving.ranker import Ranker
from kgrec.training import store
from kgrec.training.devices import pick_device
from kgrec.training.run import baseline_metrics, digest_of
from kgrec.training.store import RunInfo
from kgrec.training.verdict import verdict

_ITEMS_SHOWN = 5
_FAITHFULNESS_USERS = 100


def report(
    out: Path | str,
    *,
    users: Sequence[str] = (),
    sample: int = 3,
    dataset: str | None = None,
    run: str | None = None,
) -> Path:
    """Write the report, with the explanations of `users` or else of a seeded sample."""
    with (
        replacing(Path(out)) as draft,
        connect() as db,
        reading(db, current := find_dataset(db, dataset)),
    ):
        everyone = sorted(list_users(db, current))
        shown = list(dict.fromkeys(user_id(db, current, user) for user in users))
        for user in shown:
            require_user(db, current, user)
        shown = shown or Random(0).sample(everyone, min(sample, len(everyone)))
        ranker = ranker_for(db, current, run)
        info, faithful = ranker.run.info, None
        if not info.metrics:
            cause = "no newer rows could give one" if info.start else "its lists were given"
            raise KgrecError(f"{info.name} has no test to report: {cause}.")
        with suppress(KgrecError):  # every history is too short to remove items from
            faithful = faithfulness(users=_FAITHFULNESS_USERS, dataset=current.name, run=info.name)
        page = render(
            "report.html",
            info=info,
            verdict=verdict(info),
            basis=ranker.model.basis,
            metrics=_beside_baselines(info, training_data(current.name, None)),
            attention=_mean_attention(db, current, ranker, everyone),
            faithfulness=faithful,
            users=[
                result
                for batch, histories in histories_of(db, current, ranker, shown)
                for result in ranker.recommend(batch, histories, _ITEMS_SHOWN)
            ],
        )
        draft.write_text(page, encoding="utf-8")
    return Path(out)


def _beside_baselines(info: RunInfo, data: HeteroData) -> dict[str, dict[str, float]]:
    """The run's test metrics, then those of other runs on its split, and the baselines'."""
    metrics, protocol = {info.name: info.metrics["test"]}, info.protocol
    recorded = {f"{protocol.baseline} (baseline)": info.metrics[protocol.baseline]}
    if info.start:  # no other run has had its test
        return metrics | recorded
    for other in store.list_runs(info.dataset):
        if (other.digest, other.protocol, other.start) == (info.digest, protocol, None):
            metrics[other.name] = other.metrics["test"]
    name = "pmf" if protocol.rates else "ease-recent" if data.ordered else "ease"
    if info.details.get("rival") == "trending":
        recorded["trending (baseline)"] = info.metrics["rival"]
    if digest_of(data) == info.digest:
        split = make_split(data, protocol)
        metrics[f"{name} (baseline)"] = baseline_metrics(name, data, split, pick_device())
        return metrics | recorded
    # The run's split is gone. The simple baseline stands twice, to show what that changes.
    metrics |= recorded
    with suppress(KgrecError):  # too little is left to split
        split = make_split(data, protocol)
        for model in (name, protocol.baseline):
            found = baseline_metrics(model, data, split, pick_device())
            metrics[f"{model} (baseline, on the data as it is now)"] = found
    return metrics


@torch.no_grad()
def _mean_attention(
    db: Database, dataset: Dataset, ranker: Ranker, users: Sequence[str]
) -> dict[str, float]:
    model, parts = ranker.model, []
    for _, histories in histories_of(db, dataset, ranker, users):
        for rows in blocks(len(histories), model.catalogue.items):
            alpha = model.type_attention(histories.select(rows).to(model.device))
            if alpha is None:
                return {}
            parts.append(alpha)
    return dict(zip(model.catalogue.types, torch.cat(parts).mean(0).tolist(), strict=True))
