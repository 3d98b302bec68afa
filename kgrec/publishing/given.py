"""Another model's lists as a run."""

import pandas as pd
import torch

from kgrec.data.histories import Histories
from kgrec.errors import KgrecError
from kgrec.exporting import export_dataset
from kgrec.graph.connection.database import Database
from kgrec.graph.datasets import Dataset
from kgrec.graph.read.export import list_users
from kgrec.models.given import GIVEN, Given, GivenSettings
from kgrec.models.registry import build_model
from kgrec.training.run import Run, new_run


def given_run(db: Database, dataset: Dataset, name: str, lists: pd.DataFrame) -> Run:
    """`lists` has the columns user, item and score."""
    score = torch.tensor(lists["score"].to_numpy("float32"))
    if not score.isfinite().all():
        raise KgrecError("Every row of the lists needs a score that is a finite number.")
    data = export_dataset(db, dataset, derived=False)
    users = pd.Index([*data["user"].ids, *list_users(db, dataset)]).unique()
    numbers = []
    for column, known in (("user", users), ("item", pd.Index(data["item"].ids))):
        numbers.append(places := known.get_indexer(pd.Index(lists[column])))
        if len(unknown := lists[column][places < 0].unique()):
            raise KgrecError(
                f"The lists name {column}s that are not in {dataset.name} ({len(unknown):,}), such "
                f"as {unknown[0]!r}. Use the dataset's own ids, or leave those rows out."
            )
    model = build_model(GIVEN, data, GivenSettings())
    assert isinstance(model, Given)
    user, item = map(torch.from_numpy, numbers)
    model.take(Histories.of(data), user, item, score)
    run = new_run(data, name, GIVEN, model.eval())
    run.catalogue["user"].ids, run.catalogue["user"].num_nodes = users.tolist(), len(users)
    return run
