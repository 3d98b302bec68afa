"""Values' parents, from the file to the graph and to paths through them."""

import pytest
from graphs import content, frame, rows
from kgrec.loaders import table

import kgrec

EVENTS = frame("user item", *((f"u{u}", f"f{(u + n) % 6}") for u in range(12) for n in range(5)))
DIRECTORS = ["Varda", "Varda", "Demy", "Ozu", "Ozu", "Ray"]
ITEMS = frame("item director", *((f"f{n}", name) for n, name in enumerate(DIRECTORS)))
WIDE = "Director;Country\nvarda;France|Belgium\nDemy;france\nOzu;Japan\nRay;\nLang;Austria\n"
LONG = frame(
    "type value parent_type parent",
    ("director", "Varda", "country", "France"),
    ("director", "Demy", "country", "France"),
    ("director", "Ozu", "country", "Japan"),
    ("country", "France", "continent", "Europe"),
)
EDGES = (
    "MATCH (a:KgValue {load: $load})-[:PARENT]->(b) RETURN a.id, b.type, b.id ORDER BY a.id, b.id"
)


def values(database, name, type_):
    return [
        (item, id_) for item, kind, id_, _ in content(database, name)["values"] if kind == type_
    ]


def parents(database, name):
    load = kgrec.query("MATCH (d:KgDataset {name: $dataset}) RETURN d.load AS load", dataset=name)
    return rows(database, EDGES, **load[0])


def test_a_file_with_a_column_for_each_type(database, run_json, tmp_path):
    files = {
        "interactions": EVENTS.to_csv(index=False),
        "items": ITEMS.to_csv(index=False),
        "parents": WIDE,
    }
    for name, text in files.items():
        (tmp_path / f"{name}.csv").write_text(text)
    flags = [f"--{name}={tmp_path / name}.csv" for name in files]
    loaded = run_json("ingest", "table", *flags, "--dataset", "films")
    assert any("1, such as the director 'Lang'" in note for note in loaded["notes"])
    assert [item for item, id_ in values(database, "films", "country") if id_ == "France"] == [
        "f0",
        "f1",
        "f2",
    ]
    assert len(parents(database, "films")) == 4
    assert run_json("ingest", "table", *flags, "--dataset", "films")["outcome"] == "unchanged"

    kgrec.train(settings={"epochs": 1, "dim": 8})
    why = kgrec.why(None, "f2", history=["f0"], more="country=france")
    assert [(reason.type, reason.value) for reason in why.reasons] == [("country", "France")]
    assert {i.id for i in kgrec.recommend(history=["f0"], where="country=Japan").items} == {
        "f3",
        "f4",
    }
    kgrec.drop("films")
    assert rows(database, "MATCH (v:KgValue) RETURN v") == []


def test_an_append_equals_a_fresh_ingest(database):
    more = frame("user item", ("u0", "f6"))
    changed = frame("item director", ("f6", "Demy"), ("f0", "Ozu"))
    moved = frame("director country", ("Ozu", "France"))
    kgrec.ingest(table.load(EVENTS, ITEMS, parents=LONG), dataset="grown")
    kgrec.ingest(table.load(more, changed), dataset="grown", append=True)
    assert values(database, "grown", "continent") == [(f, "Europe") for f in ("f1", "f2", "f6")]
    kgrec.ingest(table.load(more, parents=moved), dataset="grown", append=True)

    items = frame("item director", *(dict(ITEMS.to_numpy()) | dict(changed.to_numpy())).items())
    events = frame("user item", *EVENTS.to_numpy(), *more.to_numpy())
    kgrec.ingest(
        table.load(events, items, parents=LONG.replace("Japan", "France")), dataset="fresh"
    )
    assert content(database, "grown") == content(database, "fresh")
    assert parents(database, "grown") == parents(database, "fresh")


@pytest.mark.parametrize(
    ("given", "message"),
    [
        (frame("actor country", ("Varda", "France")), "The items' types are: director"),
        (frame("value parent", ("Varda", "France")), "name them by their types"),
        (frame("director latent", ("Varda", "France")), "cannot be a relation type"),
    ],
)
def test_a_file_that_fits_nothing_is_refused(given, message):
    with pytest.raises(kgrec.KgrecError, match=message):
        kgrec.ingest(table.load(EVENTS, ITEMS, parents=given), dry_run=True)
