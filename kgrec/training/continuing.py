"""A run that goes on from an earlier one, where the data has only gained a few rows.

All that has a closed form is fitted anew, so errors cannot pile up in it. The next action's weights
take a few steps, and the next visit's, which belong to no item, stay as they are.
"""

import time
from collections.abc import Sequence
from dataclasses import replace

import torch
from torch import Tensor

from kgrec.data.histories import Histories, scale_of
from kgrec.data.layout import INTERACTED, Graph
from kgrec.data.ragged import order_within, pointers
from kgrec.evaluation.holdout import Holdout, Split
from kgrec.evaluation.protocol import Protocol
from kgrec.evaluation.summary import summarize
from kgrec.models.growth import grow, positions
from kgrec.models.rcf.both import RcfWithVisits
from kgrec.models.registry import build_model
from kgrec.ratings import liked_from
from kgrec.training.limits import within_memory
from kgrec.training.loop import Fit, Stop, TrainingLoop
from kgrec.training.run import Run, baseline_metrics, new_run
from kgrec.training.trainer import seeded

_MOST_GROWTH = 1.5  # times the rows of the last whole training
_OTHERS = 2  # rows of other users for each new one, so that what they taught is kept


def obstacle(start: Run, data: Graph) -> str | None:
    """Why a training on this data cannot go on from that run."""
    info, known = start.info, start.catalogue
    if not isinstance(start.model, RcfWithVisits):
        return "only rcf can go on from a run"
    if info.lineage is None or info.next_seq is None:
        return f"{info.name} does not say which rows it has had"
    if info.lineage != data.lineage:
        return f"something was forgotten or replaced since {info.name}"
    same = ("ordered", "relation_types", "event_kinds", "rating_scale")
    if any(getattr(known, name, None) != getattr(data, name, None) for name in same):
        return f"the types, the kinds of event or the rating scale changed since {info.name}"
    if data[INTERACTED].num_edges > _MOST_GROWTH * info.whole_rows:
        return "the data has grown by half since the last whole training"
    return None


def without_latest(
    data: Graph, users: Sequence[str], items: Sequence[str], counts: Sequence[int]
) -> Histories:
    """The histories less that many of the latest events of each of these pairs."""
    rows = Histories.of(data)
    row, item = positions([*users], data["user"].ids), positions([*items], data["item"].ids)
    query, entry = rows.find(row, item)
    dropped = torch.zeros_like(rows.item).index_copy_(0, entry, torch.tensor(counts).long()[query])
    events, entry = rows.unmerged()
    place = torch.arange(len(entry))
    order = order_within(entry, place, descending=True)
    later = torch.empty_like(place).index_copy_(0, order, place) - pointers(entry.bincount())[entry]
    return events.where(later >= dropped[entry]).merged()


def continue_run(start: Run, data: Graph, older: Histories, name: str, seed: int) -> Run:
    """`older` holds the rows that `start` has had. It is tested on the others, and then fitted."""
    rows, began, device = Histories.of(data), time.perf_counter(), start.model.device
    is_new = ~older.has_taken(rows.row, rows.item)
    with within_memory(data, start.model.settings), seeded(seed, device):
        grown = grow(start.model, start.catalogue, data)
        metrics, details = {}, dict[str, object]()
        if len(test := _questions(older, rows.where(is_new), data)):
            split = Split(older, test, test)
            metrics["test"], details = summarize(grown, split)
            metrics["popular"] = baseline_metrics("popular", data, split, device)

        tested = time.perf_counter()
        # Built anew, as loading would: `grown` keeps the weights that the values had in training.
        model = build_model(start.info.model, data, grown.settings).to(device)
        assert isinstance(model, RcfWithVisits)
        model.load_state_dict(grown.state_dict())
        model.refresh(rows.to(device))
        if is_new.any():
            loop = TrainingLoop(model, test, Fit(), Stop())
            loop.adapt(_to_learn(rows, is_new, model.settings.window).to(device))
        model.eval().finish()
        run = new_run(data, name, start.info.model, model)
    record = {key: getattr(start.info, key) for key in ("given", "protocol", "whole_rows")}
    record |= {"start": start.info.name, "seed": seed, "metrics": metrics, "details": details}
    record["seconds"] = {"evaluate": tested - began, "final_fit": time.perf_counter() - tested}
    return replace(run, info=run.info.model_copy(update=record))


def _questions(older: Histories, new: Histories, data: Graph) -> Holdout:
    """What users who had a history went on to like."""
    liked = new.where(new.liked(liked_from(scale_of(data))))
    eligible = torch.ones(data["item"].num_nodes, dtype=torch.bool)
    asked = Holdout(replace(older, later=True), liked.item, liked.ptr, eligible, Protocol())
    return asked.select((older.lengths * liked.lengths).nonzero()[:, 0])


def _to_learn(rows: Histories, is_new: Tensor, window: int) -> Histories:
    """The new rows with those just before them, and some whole histories of other users."""
    new = torch.bincount(rows.row[is_new], minlength=len(rows))
    kept = rows.age < ((new + window // 2) * (new > 0))[rows.row]
    is_drawn = torch.rand(len(rows)) < _OTHERS * is_new.float().mean()
    return rows.where(kept | is_drawn[rows.row])
