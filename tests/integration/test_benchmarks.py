"""The benchmark of the commands, on the demo's data. Its figures are not judged here."""

import re
import subprocess
import sys
from pathlib import Path


def test_each_command_is_timed_in_a_home_of_its_own(database):
    arguments = ["commands", "demo", "--model", "popular", "--serving", "0"]
    command = [sys.executable, "-m", "benchmarks", *arguments]
    table = subprocess.check_output(command, cwd=Path(__file__).parents[2], text=True)
    for step in ("ingest", "ingest: materialize", "publish", "why", "ingest --append"):
        assert re.search(rf"^\| {step} \| [\d.]+ \|", table, re.MULTILINE)
    assert not database.run_text("MATCH (n) RETURN n LIMIT 1", {})
