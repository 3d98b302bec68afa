"""Write a backup with a run of every model, and what each run answers, into the folder named.

`released/` was written by commit c254ec7. To add a later release, run this with that one installed.
"""

import json
import os
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import kgrec
from kgrec.models.registry import MODELS
from kgrec.server import managed


def write(folder):
    sys.path.insert(0, str(Path(__file__).parents[1]))
    from synthetic import quick_settings, small_tables

    kgrec.ingest(small_tables(users=8, items=16))
    answers = {}
    for model in MODELS:
        quick = quick_settings(model) | ({"text": "none"} if "hybrid" in model else {})
        trained = kgrec.train(model, run=model, settings=quick, publish=model == "rcf")
        answers[model] = {"lists": kgrec.recommend_all(k=3, run=model).to_dict("list")}
        if trained.info.rates:
            answers[model]["rating"] = kgrec.predict("u0", "i15", run=model)
    folder.mkdir()
    kgrec.backup(folder / "backup")
    (folder / "answers.json").write_text(json.dumps(answers) + "\n")


if __name__ == "__main__":
    with TemporaryDirectory() as home:
        os.environ.pop("NEO4J_URI", None)
        os.environ["KGREC_HOME"] = home
        try:
            write(Path(sys.argv[1]))
        finally:
            managed.stop()
