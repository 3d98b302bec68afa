import json
import re
import shlex
import sys
import tomllib
from pathlib import Path

import typer
from typer.testing import CliRunner

from kgrec.cli import ingest

PAGE = Path(__file__).parents[3] / "docs" / "loading.md"


def test_the_example_of_a_custom_loader_becomes_a_command(write, tmp_path, monkeypatch):
    blocks = dict(re.findall(r"```(\w+)\n(.*?)```", PAGE.read_text(encoding="utf-8"), re.DOTALL))
    write("bookclub.py", blocks["python"])
    book = {"member": "m1", "author": "Jane Austen"}
    log = [book | {"isbn": "01", "finished": True}, book | {"isbn": "2", "finished": False}]
    write("club.json", json.dumps(log))
    # What an installer writes for the page's pyproject.toml.
    project = tomllib.loads(blocks["toml"])["project"]
    ((group, points),) = project["entry-points"].items()
    entries = "".join(f"{name} = {target}\n" for name, target in points.items())
    write("kgrec_bookclub-1.0.dist-info/METADATA", "Name: kgrec-bookclub\n")
    write("kgrec_bookclub-1.0.dist-info/entry_points.txt", f"[{group}]\n{entries}")
    monkeypatch.setattr(sys, "path", [str(tmp_path), *sys.path])
    monkeypatch.chdir(tmp_path)
    app = typer.Typer()
    ingest.register(app)

    outcome = CliRunner().invoke(app, [*shlex.split(blocks["sh"])[1:], "--json"])

    assert outcome.exit_code == 0, outcome.stderr
    result = json.loads(outcome.stdout)
    assert (result["dataset"], result["items"], result["interactions"]) == ("bookclub", 2, 1)
    assert result["values"] == {"author": 1}
