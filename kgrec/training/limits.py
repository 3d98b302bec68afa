"""Refuse a training that cannot fit in memory, and say what to do if one runs out all the same."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

import torch

from kgrec import memory
from kgrec.data.layout import INTERACTED, Graph
from kgrec.errors import KgrecError
from kgrec.models.settings import Settings


@contextmanager
def within_memory(data: Graph, settings: Settings) -> Iterator[None]:
    copies = int(os.environ.get("LOCAL_WORLD_SIZE", 1))  # each process of `torchrun` holds all
    items, rows = data["item"].num_nodes, data[INTERACTED]
    has_visits = getattr(settings, "visit_steps", 0) and rows.time.isfinite().any()
    audiences = items if has_visits else 0
    memory.check_training(rows.num_edges, items + data["value"].num_nodes, audiences, copies)
    try:
        yield
    except (MemoryError, RuntimeError) as error:
        on_gpu = isinstance(error, torch.OutOfMemoryError)
        if isinstance(error, RuntimeError) and not on_gpu and "allocate memory" not in str(error):
            raise
        remedy = "use --device cpu" if on_gpu else "ingest less, as with --min-user and --min-item"
        raise KgrecError(
            f"Training ran out of memory. Lower --set batch_size, dim or ease_rank, or {remedy}."
        ) from error
