"""The examples in the manual run as they are written."""

import shlex

import pandas as pd
from doc_blocks import blocks
from fastapi.testclient import TestClient
from visits import shop_events

import kgrec
from kgrec.http.app import create_app


def curl(client, address, *options):
    if not options:
        return client.get(address)
    flag, body = options
    assert flag == "--json"
    return client.post(address, content=body, headers={"Content-Type": "application/json"})


def run(script, cli, client=None):
    for program, *arguments in map(shlex.split, script.splitlines()):
        if program == "kgrec":
            outcome = cli(*arguments)
            assert outcome.exit_code == 0, outcome.stderr
        else:
            response = curl(client, *arguments)
            assert response.status_code == 200, response.text


def test_the_pages_on_python_explanations_and_serving(database, cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    exec("".join(blocks("serving.md", "python")), {})
    script = "".join(blocks("explanations.md", "sh") + blocks("serving.md", "sh"))
    with kgrec.Recommender() as recommender, TestClient(create_app(recommender)) as client:
        run(script, cli, client)
    assert {path.name for path in tmp_path.iterdir()} == {"why.svg", "report.html"}


def test_the_shops_guide(database, cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    events = shop_events(users=60).replace({"u0": "17850", "i11": "22423", "i21": "85123A"})
    lines = pd.DataFrame(
        {
            "InvoiceNo": events["time"],
            "StockCode": events["item"],
            "Description": "GIFT " + events["item"],
            "Quantity": 6,
            "InvoiceDate": pd.to_datetime(events["time"], unit="s"),
            "UnitPrice": events["item"].str.len() / 2,
            "CustomerID": events["user"],
        }
    ).sort_values("InvoiceDate")
    lines[:-20].to_csv("online_retail.csv.gz", index=False)
    lines[-20:].to_csv("yesterday.csv", index=False)
    (tmp_path / "stock.csv").write_text(blocks("shop.md", "csv")[0])
    load, stock, pages, changes, night = blocks("shop.md", "sh")
    run(load + stock, cli)
    with kgrec.Recommender() as recommender, TestClient(create_app(recommender)) as client:
        run(pages + changes + night, cli, client)
    mail = pd.read_csv("mail.csv")
    assert len(mail) == 3 * 60
    assert mail["sentence"].str.endswith(".").all()
    assert "85123A" not in set(mail["item"])


def test_the_page_for_researchers(database, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    exec("".join(blocks("research.md", "python")), {})
    assert [run.name for run in kgrec.runs() if run.published] == ["mine"]
