"""docs/tutorial.md, run as it is written."""

import json
import shlex
import webbrowser

import numpy as np
from doc_blocks import blocks

from kgrec.training.store import list_runs

PAGE = "tutorial.md"
STORED = "MATCH (:User {id: $user})-[r:RECOMMENDED]->(i) RETURN i.id AS item ORDER BY r.rank"


def write_files(folder):
    """The page's first rows, and enough of their kind to train on."""
    ratings, films = (block.splitlines() for block in blocks(PAGE, "csv"))
    films.append("m3,Blade Runner,1982,Ridley Scott,Sci-Fi")
    films += [f"m{n},Film {n},1990,Director {n // 10},Genre {n % 3}" for n in range(4, 40)]
    rng = np.random.default_rng(0)
    for user in range(60):
        liked = rng.choice(9, 6, replace=False) + 10 * (user % 4) + 1
        ratings += [f"u{user},m{n},4,2024-04-{day} 20:00" for day, n in enumerate(liked, 10)]
    (folder / "ratings.csv").write_text("\n".join(ratings))
    (folder / "films.csv").write_text("\n".join(films))


def test_the_commands_lead_from_two_files_to_the_picture(database, cli, tmp_path, monkeypatch):
    write_files(tmp_path)
    monkeypatch.chdir(tmp_path)
    opened = []
    monkeypatch.setattr(webbrowser, "open", lambda url, *_, **__: opened.append(url) or True)
    printed = {}
    for command in "".join(blocks(PAGE, "sh")).splitlines():
        arguments = shlex.split(command)[1:]
        exit_code, printed[arguments[0]], errors = cli(*arguments)
        assert exit_code == 0, f"{command}\n{errors}"
    assert "Ridley Scott" in printed["why"]
    exec(blocks("../README.md", "python")[0], {})
    assert "Alien" in printed["query"] or "Gladiator" in printed["query"]
    assert "/browser/" in "".join([*opened, printed["db"]])

    def recommended(user):
        output = cli("query", STORED, "--param", f"user={user}", "--json").stdout
        return [row["item"] for row in json.loads(output)]

    # With the trained model in place, the graph follows appended rows and retired items.
    first, second, *_ = recommended("ann")
    (tmp_path / "new.csv").write_text(f"user,item,time\nann,{first},2024-05-01\nzoe,m1,2024-05-01")
    assert cli("ingest", "table", "--interactions", "new.csv", "--append").exit_code == 0
    assert cli("forget", "--item", second, "--yes").exit_code == 0
    assert len(recommended("ann")) == len(recommended("zoe")) >= 10
    assert not {first, second} & set(recommended("ann"))
    assert cli("drop", "--yes").exit_code == 0
    assert list_runs("ratings") == []
