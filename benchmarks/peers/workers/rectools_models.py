"""SASRec and HSTU from RecTools, with its networks, loss, optimizer and trainer.

Departures from its defaults, each meant to help it:
- RecTools trains on the end of each history only. Here windows cover the whole history and are cut
  anew in each epoch. Histories without an order are also shuffled anew.
- Scores come from a moving average of the weights.
- The softmax loss is the same function, computed in blocks and without the padding, for speed.
- HSTU trains on gaps measured from the time of the item to be predicted, and wants that time as
  context. It gets the last known time instead, in training too, so that it is asked what it was
  taught.
"""

from __future__ import annotations

import logging
import warnings
from collections.abc import Iterator
from copy import deepcopy
from typing import Any

import numpy as np
import pandas as pd
import torch
from pytorch_lightning import seed_everything
from rectools import Columns
from rectools.dataset import Dataset
from rectools.models import HSTUModel, SASRecModel
from rectools.models.nn.transformers.hstu import RelativeAttentionBias, STULayers
from rectools.models.nn.transformers.lightning import TransformerLightningModule
from rectools.models.nn.transformers.sasrec import SASRecDataPreparator
from rectools.models.rank import Distance
from torch import Tensor
from torch.nn.functional import normalize
from torch.optim.swa_utils import get_ema_multi_avg_fn

from benchmarks.peers.workers.protocol import SEED, Problem, Sequences, Settings, serve
from benchmarks.peers.workers.softmax_loss import softmax_loss
from benchmarks.peers.workers.windows import PADDING, covering_windows, last_windows

Batch = dict[str, Tensor]

AVERAGED_EPOCHS = 2  # the moving average's reach, once training has gone on for long enough
SCORING_BATCH = 128
DEVICE = "cuda" if torch.cuda.is_available() else "cpu"  # as Lightning chooses for training


class WholeHistories(SASRecDataPreparator):
    """Feeds windows from all of each history. `problem` is set before fitting."""

    problem: Problem
    random: np.random.Generator

    def process_dataset_train(self, dataset: Dataset) -> None:
        if not hasattr(self, "train_dataset"):  # `fit_partial` asks again in each epoch
            super().process_dataset_train(dataset)
            self.token = np.zeros(self.problem.items, np.int64)  # 0: not in the training data
            self.token[self.get_known_item_ids().astype(int)] = (
                self.get_known_items_sorted_internal_ids()
            )

    def _filter_train_interactions(self, train_interactions: pd.DataFrame) -> pd.DataFrame:
        return train_interactions

    def get_dataloader_train(self) -> Any:
        train = self.problem.train
        item = train.item
        if not self.problem.ordered:
            item = item[np.lexsort((self.random.random(len(item)), train.row))]
        windows = self.random.permutation(
            covering_windows(train.ptr, self.session_max_len, self.random)
        )
        tokens, times = self.look_up(windows, item, train.time)
        inputs = tokens[:, :-1]
        columns = {"x": inputs, "y": tokens[:, 1:] * (inputs != 0), "unix_ts": times}
        return Batches(columns, self.batch_size)

    def look_up(self, windows: np.ndarray, item: np.ndarray, time: np.ndarray) -> list[Tensor]:
        tokens = np.where(windows == PADDING, 0, self.token[item[windows]])
        times = np.nan_to_num(time[windows]).astype(np.int64)
        return [torch.from_numpy(tokens), torch.from_numpy(times)]


class Batches:
    def __init__(self, columns: Batch, size: int) -> None:
        self.columns = {name: column.split(size) for name, column in columns.items()}

    def __len__(self) -> int:
        return len(self.columns["x"])

    def __iter__(self) -> Iterator[Batch]:
        for number in range(len(self)):
            yield {name: parts[number] for name, parts in self.columns.items()}


class AveragedTraining(TransformerLightningModule):
    def on_train_start(self) -> None:
        super().on_train_start()
        if not self.is_fitted:
            self.average = deepcopy(self.torch_model).requires_grad_(False)

    def training_step(self, batch: Batch, batch_idx: int) -> Tensor:
        net, real = self.torch_model, batch["y"] != 0
        items = net.item_model.get_all_embeddings()
        queries = net.encode_sessions(batch, items)[real]
        if net.similarity_module.distance == Distance.COSINE:
            queries, items = normalize(queries), normalize(items)
        return softmax_loss(queries / self.logits_t, items, batch["y"][real])

    def on_train_batch_end(self, *_: Any) -> None:
        reach = min(AVERAGED_EPOCHS * self.trainer.num_training_batches, 1 + self.global_step / 8)
        get_ema_multi_avg_fn(1 - 1 / reach)(
            list(self.average.parameters()), list(self.torch_model.parameters()), None
        )


class KnownTimeBias(RelativeAttentionBias):
    def forward_time_attention(self, all_timestamps: Tensor) -> Tensor:
        known = all_timestamps[:, :-1]
        buckets = self._quantization_func(known[:, :, None] - known[:, None, :])
        flat = buckets.clamp(max=self.num_buckets).view(-1)
        return self.time_weights.index_select(0, flat).view(buckets.shape)


class KnownTimeLayers(STULayers):
    def __init__(self, **arguments: Any) -> None:
        super().__init__(**arguments)
        for block in self.stu_blocks:
            block.rel_attn = KnownTimeBias(
                block.session_max_len, True, arguments["relative_pos_attention"]
            )


class Transformer:
    def __init__(self, problem: Problem, settings: Settings) -> None:
        seed_everything(SEED, verbose=False)
        settings = dict(settings)
        self.dataset = _dataset(problem, settings.pop("values"))
        model_class = {"sasrec": SASRecModel, "hstu": HSTUModel}[settings.pop("model")]
        if settings.get("relative_time_attention"):
            settings["transformer_layers_type"] = KnownTimeLayers
        self.model = model_class(
            data_preparator_type=WholeHistories, lightning_module_type=AveragedTraining, **settings
        )
        self.data = self.model.data_preparator
        self.data.problem, self.data.random = problem, np.random.default_rng(SEED)

    def train_epoch(self) -> None:
        self.model.fit_partial(self.dataset, min_epochs=1, max_epochs=1)

    @torch.no_grad()
    def scores(self, histories: Sequences) -> np.ndarray:
        # Like `recommend`, which builds a data frame with a row for every score.
        net = self.model.lightning_model.average.eval().to(DEVICE)
        known = self.data.token[histories.item] != 0
        ptr = np.concatenate([[0], known.cumsum()])[histories.ptr]
        windows = last_windows(ptr, self.model.session_max_len)
        tokens, times = self.data.look_up(windows, histories.item[known], histories.time[known])
        times = torch.cat([times, times[:, -1:]], dim=1)
        items = net.item_model.get_all_embeddings()
        batches = Batches({"x": tokens.to(DEVICE), "unix_ts": times.to(DEVICE)}, SCORING_BATCH)
        users = torch.cat([net.encode_sessions(batch, items)[:, -1] for batch in batches])
        scores = net.similarity_module(users, items[self.data.token]).cpu().numpy()
        scores[:, self.data.token == 0] = -np.inf
        return scores

    def snapshot(self) -> Any:
        return deepcopy(self.model.lightning_model.average)

    def restore(self, snapshot: Any) -> None:
        self.model.lightning_model.average = snapshot


def _dataset(problem: Problem, with_values: bool) -> Dataset:
    """RecTools takes its vocabulary and the item features from this."""
    train = problem.train
    interactions = pd.DataFrame(
        {Columns.User: train.row, Columns.Item: train.item, Columns.Weight: 1.0}
    ).assign(**{Columns.Datetime: pd.Timestamp(0)})
    if not with_values or not len(problem.triples):
        return Dataset.construct(interactions)
    values = pd.DataFrame(problem.triples, columns=["id", "feature", "value"])
    values = values.astype({"feature": str, "value": str})
    shared = values[values.duplicated("value", keep=False)]
    return Dataset.construct(
        interactions, item_features_df=shared, cat_item_features=shared["feature"].unique()
    )


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    logging.disable(logging.WARNING)
    torch.set_flush_denormal(True)  # tiny probabilities slow the products down
    serve("rectools", Transformer)
