"""A trained model with its catalogue and its record, in memory and on disk."""

import hashlib
import json
import math
import time
from collections.abc import Collection
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from pathlib import Path

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file, save_file
from torch import Tensor

from kgrec.data.catalogue import without_histories
from kgrec.data.histories import Histories, scale_of
from kgrec.data.layout import GLOBAL, INTERACTED, RELATED, Graph
from kgrec.data.likes import Likes
from kgrec.data.newcomers import Newcomers
from kgrec.data.snapshot import read_stores, save_snapshot
from kgrec.errors import KgrecError
from kgrec.evaluation.holdout import Split
from kgrec.evaluation.next_visit import has_visits
from kgrec.evaluation.protocol import Protocol, SplitKind
from kgrec.evaluation.splits import make_split
from kgrec.evaluation.summary import summarize
from kgrec.evaluation.validation import measure, measure_lists
from kgrec.files import replacing
from kgrec.models.base import Model
from kgrec.models.rating import RatingModel
from kgrec.models.registry import build_model, protocol_for, recipe_of, settings_for
from kgrec.models.settings import Settings
from kgrec.ratings import liked_from
from kgrec.training.limits import within_memory
from kgrec.training.loop import Stop
from kgrec.training.migrations import migrated_settings, migrated_weights
from kgrec.training.rivals import against_rivals, fit_baseline
from kgrec.training.store import FORMAT, INFO_FILE, RunInfo, read_info, run_folder, writing
from kgrec.training.trainer import Trainer, new_model, seeded

_CATALOGUE_FILE = "catalogue.safetensors"
_WEIGHTS_FILE = "weights.safetensors"
_LIKES_FILE = "likes.safetensors"
_NEWCOMERS_FILE = "newcomers.safetensors"


@dataclass(frozen=True)
class Run:
    info: RunInfo
    model: Model
    catalogue: Graph  # the export without anyone's history
    likes: Likes | None = None  # format 1 has none
    newcomers: Newcomers | None = None  # only for data with kinds of event or users' attributes

    def save(self) -> Path:
        """Under the home."""
        folder = run_folder(self.info.dataset, self.info.name)
        folder.parent.mkdir(parents=True, exist_ok=True)
        with writing(), replacing(folder) as draft:
            self.write(draft)
        return folder

    def write(self, folder: Path) -> None:
        folder.mkdir()
        save_snapshot(self.catalogue, folder / _CATALOGUE_FILE)
        _save_weights(self.model, folder / _WEIGHTS_FILE)
        for totals, name in ((self.likes, _LIKES_FILE), (self.newcomers, _NEWCOMERS_FILE)):
            if totals:
                totals.save(folder / name)
        (folder / INFO_FILE).write_text(self.info.model_dump_json(indent=1), encoding="utf-8")

    def forget(self, users: Collection[str]) -> bool:
        """Erase these users' ids and vectors, in memory. Says whether it had any."""
        ids = self.catalogue["user"].ids
        if places := [place for place, user in enumerate(ids) if user in users]:
            self.model.forget(torch.tensor(places))
            # Their places stay, so that the other users' vectors need not move.
            self.catalogue["user"].ids = ["" if user in users else user for user in ids]
        return bool(places)


def forget_in(folder: Path, users: Collection[str]) -> None:
    """Erase users from a saved run. Their ids go last, so that a second try still finds them."""
    with writing():
        run = load_run(folder, torch.device("cpu"))
        if run.forget(users):
            with replacing(folder / _WEIGHTS_FILE) as draft:
                _save_weights(run.model, draft)
            save_snapshot(run.catalogue, folder / _CATALOGUE_FILE)


def users_in(folder: Path) -> list[str]:
    return list(read_stores(folder / _CATALOGUE_FILE)["user"].ids)


def load_run(folder: Path, device: torch.device) -> Run:
    info = read_info(folder)
    recipe_of(info.model)  # its package may be missing, which is no damage
    try:
        catalogue = read_stores(folder / _CATALOGUE_FILE)
        info.settings = migrated_settings(info.settings)
        with torch.random.fork_rng(devices=[]):
            model = build_model(info.model, catalogue, settings_for(info.model, info.settings))
        weights = load_file(folder / _WEIGHTS_FILE)
        model.load_state_dict(migrated_weights(weights, model) if info.format < 2 else weights)
        info.format = FORMAT
        ids, of_likes, of_newcomers = (
            catalogue["item"].ids,
            folder / _LIKES_FILE,
            folder / _NEWCOMERS_FILE,
        )
        likes = Likes.load(of_likes, ids) if of_likes.exists() else None
        newcomers = Newcomers.load(of_newcomers, ids) if of_newcomers.exists() else None
    except (KgrecError, SafetensorError, FileNotFoundError, RuntimeError, KeyError) as error:
        raise KgrecError(
            f"The run in {folder} is incomplete or damaged. Copy it again, or train a new one."
        ) from error
    return Run(info, model.to(device).eval(), catalogue, likes, newcomers)


def train_run(
    data: Graph,
    name: str,
    model_name: str,
    settings: Settings,
    protocol: Protocol | None,
    seed: int,
    device: torch.device,
    *,
    deadline: float = math.inf,
    checkpoint: Path | None = None,
) -> Run:
    """Split, fit and evaluate, and then fit on all rows."""
    protocol = protocol_for([model_name], data, protocol)
    with within_memory(data, settings), seeded(seed, device):
        split = make_split(data, protocol)
        model = new_model(model_name, settings, data, split.train, split.validation, device)
        trainer = Trainer(model)
        fit = trainer.fit(split.train, split.validation, Stop(deadline), checkpoint)

        fitted = time.perf_counter()
        test, details = summarize(model, split)
        metrics = {
            "validation": measure(model, split.validation),
            "test": test,
            protocol.baseline: baseline_metrics(protocol.baseline, data, split, device),
        }
        if protocol.rates:
            metrics["lists"] = measure_lists(model, split.validation)
        else:
            more_metrics, more_details = against_rivals(model, data, split, device)
            metrics, details = metrics | more_metrics, details | more_details
        if protocol.split is SplitKind.LAST and split.train.time.isfinite().any():
            details["too_few_visits"] = not has_visits(
                Histories.of(data), liked_from(scale_of(data))
            )
        del split

        evaluated = time.perf_counter()
        trainer.fit_all(Histories.of(data))
        run = new_run(data, name, model_name, model)
    seconds = {"evaluate": evaluated - fitted, "final_fit": time.perf_counter() - evaluated}
    record = {
        "given": settings.model_dump(exclude_unset=True),
        "seed": seed,
        "protocol": protocol,
        "metrics": metrics,
        "details": details,
        "curve": fit.curve,
        "epochs": fit.epochs,
        "seconds": {"fit": fit.seconds} | seconds,
        "setup_seconds": fit.setup,
    }
    return replace(run, info=run.info.model_copy(update=record))


def new_run(data: Graph, name: str, model_name: str, model: Model) -> Run:
    """Of a model that has had all rows, and with no record of a training."""
    info = RunInfo(
        name=name,
        dataset=data.dataset,
        created=datetime.now(UTC).isoformat(),
        model=model_name,
        settings=model.settings.model_dump(),
        rates=isinstance(model, RatingModel) and model.rates,
        device=str(model.device),
        digest=digest_of(data),
        fingerprints=getattr(data, "fingerprints", []),
        next_seq=getattr(data, "next_seq", None),
        lineage=getattr(data, "lineage", None),
        item_changes=getattr(data, "item_changes", None),
        whole_rows=data[INTERACTED].num_edges,
        rating_scale=scale_of(data),
        disliked_up_to=model.disliked_up_to if math.isfinite(model.disliked_up_to) else None,
    )
    rows, has_groups = (
        Histories.of(data).goals(),
        hasattr(data, "event_kinds") or hasattr(data, "user_attributes"),
    )
    return Run(
        info,
        model,
        without_histories(data, keep_users=model.knows_users),
        Likes.of(rows, scale_of(data), data["item"].ids),
        Newcomers.of(data, rows) if has_groups else None,
    )


def baseline_metrics(
    name: str, data: Graph, split: Split, device: torch.device
) -> dict[str, float]:
    return summarize(fit_baseline(name, data, split, device), split)[0]


def digest_of(data: Graph) -> str:
    """The same for two exports only if all that a training can read of them is."""
    digest, given = hashlib.sha256(), data.to_dict()
    whole, edges = given.pop(GLOBAL), given.pop(RELATED)
    kept, labels = ~edges["derived"], [*whole["relation_values"], None]
    # Derived edges are not read, and their labels would shift the numbers of the others'.
    given[RELATED] = {
        "edge_index": edges["edge_index"][:, kept],
        "type": edges["type"][kept],
        "value": [labels[label] for label in edges["value"][kept].tolist()],
    }
    given["whole"] = {key: whole.get(key) for key in ("ordered", "relation_types", "rating_scale")}
    given["whole"] |= {
        key: whole[key] for key in ("event_kinds", "user_attributes") if key in whole
    }
    for store in sorted(given, key=str):
        for _, value in sorted(given[store].items()):
            if isinstance(value, Tensor):
                digest.update(value.nan_to_num(torch.inf).contiguous().numpy().tobytes())
            else:
                digest.update(json.dumps(value).encode())
    return digest.hexdigest()


def _save_weights(model: Model, path: Path) -> None:
    save_file({key: value.cpu().contiguous() for key, value in model.state_dict().items()}, path)
