"""The examples in the manual run as they are written."""

import shlex

from doc_blocks import blocks
from fastapi.testclient import TestClient

import kgrec
from kgrec.serving.http.app import create_app


def curl(client, address, *options):
    if not options:
        return client.get(address)
    flag, body = options
    assert flag == "--json"
    return client.post(address, content=body, headers={"Content-Type": "application/json"})


def test_the_pages_on_python_explanations_and_serving(database, cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    exec("".join(blocks("serving.md", "python")), {})
    lines = "".join(blocks("explanations.md", "sh") + blocks("serving.md", "sh")).splitlines()
    with kgrec.Recommender() as recommender, TestClient(create_app(recommender)) as client:
        for program, *arguments in map(shlex.split, lines):
            if program == "kgrec":
                outcome = cli(*arguments)
                assert outcome.exit_code == 0, outcome.stderr
            else:
                response = curl(client, *arguments)
                assert response.status_code == 200, response.text
    assert {path.name for path in tmp_path.iterdir()} == {"why.svg", "report.html"}
