"""Where a run's files are. This is known without torch."""

from pathlib import Path

from kgrec.errors import KgrecError
from kgrec.graph.datasets import Dataset
from kgrec.graph.publish.runs import RunNode
from kgrec.training import store


def folder_of(dataset: Dataset, published: RunNode | None, name: str | None) -> Path:
    """Where the run of this name is saved or, without a name, the published run."""
    if name is not None:
        return store.find_run(dataset.name, name)
    if published is None:
        raise KgrecError(
            f"{dataset.name} has no published run. Make one with `kgrec train`, or pass --run."
        )
    folder = store.run_folder(dataset.name, published.name)
    if not folder.is_dir() or store.read_info(folder).created != published.config.get("created"):
        raise KgrecError(
            f"The files of the published run {published.name} are not on this machine. Copy its "
            "folder here and run `kgrec publish FOLDER`, or run `kgrec train`."
        )
    return folder
