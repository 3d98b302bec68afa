from dataclasses import replace
from itertools import combinations
from threading import Barrier

import numpy as np
import pandas as pd
import pytest
from graphs import (
    content,
    everything,
    films,
    frame,
    joined,
    publish_unseen,
    random_tables,
    rows,
    scalar,
)
from kgrec.loaders import rcf

from kgrec.api.datasets import datasets, ingest
from kgrec.api.queries import query
from kgrec.errors import KgrecError
from kgrec.graph.connection.database import Database
from kgrec.graph.connection.pipeline import pipelined
from kgrec.graph.datasets import find_dataset
from kgrec.graph.read import edges
from kgrec.graph.read.export import read_tables
from kgrec.graph.write import budget, edge_batches, writer
from kgrec.publishing import upkeep
from kgrec.tables import FileAccount, Tables

DERIVED = "MATCH ()-[r:RELATED {derived: true}]->() RETURN r.value, count(*) ORDER BY r.value"


def test_the_export_equals_what_went_in(database):
    ingest(films())
    given, back = films().tidy(), read_tables(database, find_dataset(database), derived=False)
    for table in ("interactions", "items", "relations"):
        pd.testing.assert_frame_equal(getattr(back, table), getattr(given, table))
    assert sorted(map(tuple, back.values.values)) == sorted(map(tuple, given.values.values))
    assert back.values["item"].unique().tolist() == given.items["id"].tolist()
    assert (back.name, back.ordered, back.domain) == ("films", True, "movie")


def test_histories_go_by_time_then_row_order(database):
    ingest(films())
    stored = dict(rows(database, "MATCH (u:User) RETURN u.id, u.history"))
    assert stored == {"ann": ["2", "3", "1"], "bob": ["007", "1"], "196": ["4"]}


def test_the_budget_takes_whole_values_rarest_first_and_spares_other_edges(database, monkeypatch):
    monkeypatch.setattr(budget, "_EDGES_PER_BATCH", 2)
    assert ingest(films()).related == {"director": 3, "genre": 7, "remake": 1}
    published = publish_unseen(database)
    rows(database, "MATCH (a:Movie {id: '2'}), (b:Movie {id: '5'}) CREATE (a)-[:RELATED]->(b)")
    full = content(database, "films")
    for max_edges, expected in [(9, [("horror", 1), ("scott", 3)]), (3, [("horror", 1)]), (0, [])]:
        result = ingest(films(), max_edges=max_edges)
        assert (result.outcome, result.beyond_budget) == ("adjusted", 3 - len(expected))
        assert rows(database, DERIVED) == expected
        assert ingest(films(), max_edges=max_edges, dry_run=True).related == result.related
    assert ingest(films()).outcome == "unchanged"
    ingest(films(), max_edges=10)
    assert content(database, "films") == full
    assert find_dataset(database) == replace(published, max_edges=10)


@pytest.mark.parametrize("seed", range(2))
def test_any_budget_joins_the_rarest_values_and_changes_nothing_else(database, monkeypatch, seed):
    monkeypatch.setattr(budget, "_EDGES_PER_BATCH", 5)
    monkeypatch.setattr(upkeep, "_EDGES_AT_ONCE", 20)
    rng = np.random.default_rng(seed)
    tables = joined(*(random_tables(rng, 10) for _ in range(3))).tidy()
    members = tables.values.groupby(["type", "id"])["item"].agg(list)
    rarest = sorted(members.items(), key=lambda value: (len(value[1]), value[0]))
    rest = []
    for max_edges in (1000, *rng.integers(60, size=3).tolist(), 0):
        ingest(tables, max_edges=max_edges)
        expected = []
        for (type_, id_), items in rarest:
            pairs = [[*pair, type_, id_, "True"] for pair in combinations(sorted(items), 2)]
            if len(expected) + len(pairs) > max_edges:
                break
            expected += pairs
        stored = content(database, "random")
        assert [row for row in stored["relations"] if row[4] == "True"] == sorted(expected)
        assert scalar(database, "RETURN COUNT { ()-[{derived: true}]->() }") == len(expected)
        rest.append(
            stored | {"relations": [row for row in stored["relations"] if row[4] != "True"]}
        )
    assert all(each == rest[0] for each in rest)


def test_batches_that_deadlock_are_run_again_alone(database, monkeypatch):
    rows(database, "CREATE (:Hub {id: 0, n: 0}), (:Hub {id: 1, n: 0})")
    both_began, run_text = Barrier(2), Database.run_text
    touch = "MATCH (hub:Hub {id: $id}) SET hub.n = hub.n + 1"
    attempts = []

    def crosswise(db, _, first):
        attempts.append(first)
        with db.transaction() as transaction:
            run_text(transaction, touch, {"id": first})
            if len(attempts) <= 2:
                both_began.wait()
            return run_text(transaction, touch, {"id": 1 - first})

    monkeypatch.setattr(Database, "run", crosswise)
    list(pipelined(database, "crosswise", [{"first": 0}, {"first": 1}]))
    assert len(attempts) == 3
    assert rows(database, "MATCH (hub:Hub) RETURN hub.n") == [(2,), (2,)]


def test_a_rating_that_was_set_to_text_by_hand_is_named(database):
    ingest(films())
    rows(database, "MATCH (:KgUser {id: '196'})-[r:INTERACTED]->() SET r.rating = 'good'")
    with pytest.raises(KgrecError, match=r"wrong kind of rating.*'good'"):
        read_tables(database, find_dataset(database), derived=False)


def test_edges_added_by_hand_are_exported_whatever_they_lack(database):
    ingest(films())
    ingest(films("other"))
    dataset = find_dataset(database, "films")
    rows(
        database,
        """MATCH (a:KgItem {load: $load, id: '1'}), (b:KgItem {load: $load, id: '5'})
           MATCH (elsewhere:KgItem {id: '2'}) WHERE elsewhere.load <> $load
           CREATE (a)-[:RELATED]->(b), (b)-[:RELATED {type: 'sequel', value: 2}]->(a),
                  (a)-[:RELATED]->(elsewhere), (a)-[:RELATED]->(:Foreign {id: '3'})""",
        load=dataset.load,
    )
    relations = read_tables(database, dataset, derived=False).relations
    assert relations.fillna("").to_numpy().tolist() == [
        ["1", "5", "related", "", False],
        ["4", "007", "remake", "", False],
        ["5", "1", "sequel", "2", False],
    ]


def test_the_same_data_twice_changes_nothing(database):
    ingest(films())
    publish_unseen(database)
    before = everything(database)
    assert ingest(films()).outcome == ingest(films(), replace=True).outcome == "unchanged"
    assert everything(database) == before


def test_different_data_needs_replace_and_leaves_other_datasets_alone(database):
    ingest(films("other"))
    other = everything(database)
    ingest(films())
    publish_unseen(database, dataset="films")
    before = everything(database)
    changed = replace(films(), interactions=films().interactions.iloc[:-1])
    with pytest.raises(KgrecError, match="--replace"):
        ingest(changed)
    assert everything(database) == before

    assert ingest(changed, replace=True).interactions == 5
    assert find_dataset(database, "films").published is None
    assert scalar(database, "MATCH (u:KgUser) RETURN count(u)") == 6
    assert other.items() <= everything(database).items()
    with pytest.raises(KgrecError, match=r"several datasets.*films, other"):
        find_dataset(database)


def test_batches_do_not_show_in_the_result(database, monkeypatch):
    ingest(films())
    whole = content(database, "films")
    for module in (budget, edges, edge_batches, writer):
        for size in [name for name in vars(module) if name.endswith("_PER_BATCH")]:
            monkeypatch.setattr(module, size, 2)
    ingest(films("pieces"))
    assert content(database, "pieces") == whole


def test_type_names_become_safe_and_distinct(database):
    types = [
        "release country",
        "Release-Country",
        "user",
        "kg item",
        "`]->() DELETE n //",
        "国",
        "!",
    ]
    values = frame("item type id", *[("a", type_, "x") for type_ in types])
    ingest(Tables("odd/name", frame("user item", ("u", "a")), values=values))
    stored = rows(
        database, "MATCH ()-[has]->(v:KgValue) RETURN v.type, type(has), labels(v) ORDER BY has.seq"
    )
    assert [(type_, edge, *set(labels) - {"KgValue"}) for type_, edge, labels in stored] == [
        (types[0], "HAS_RELEASE_COUNTRY", "ReleaseCountry"),
        (types[1], "HAS_RELEASE_COUNTRY_2", "ReleaseCountry2"),
        (types[2], "HAS_USER", "User2"),
        (types[3], "HAS_KG_ITEM", "ValueKgItem"),
        (types[4], "HAS_DELETE_N", "DELETEN"),
        (types[5], "HAS_国", "国"),
        (types[6], "HAS_VALUE", "Value"),
    ]
    assert find_dataset(database).name == "odd-name"


def test_sparse_rows_are_filtered_until_none_is_left_and_accounted_for():
    pairs = ["ax", "ay", "bx", "by", "cy", "cz"]  # without z, c has too few
    tables = Tables("t", frame("user item", *map(tuple, pairs)), accounts=[FileAccount("f", 6, 6)])
    result = ingest(tables, min_user=2, min_item=2, dry_run=True)
    assert (result.users, result.items, result.interactions) == (2, 2, 4)
    assert (result.accounts[0].loaded, result.accounts[0].skipped[0].rows) == (4, 2)
    assert tables.accounts == [FileAccount("f", 6, 6)]


def test_a_dry_run_predicts_the_ingest_and_writes_nothing(database):
    predicted = ingest(films(), dry_run=True)
    assert everything(database) == {}
    ingest(films())
    assert replace(ingest(films()), outcome="dry run") == predicted


@pytest.mark.parametrize(
    ("changes", "options", "message"),
    [
        ({}, {"dataset": "../up"}, "cannot name a dataset"),
        ({}, {"dataset": "NUL"}, "cannot name a dataset"),
        ({}, {"min_user": 9}, "No interaction is left"),
        ({}, {"append": True, "replace": True}, "--append goes with none"),
        ({"interactions": frame("user item")}, {}, "no interactions"),
        ({"interactions": frame("user item", (None, "a"))}, {}, "'user' .* is empty"),
        ({"interactions": frame("user item", ("u" * 9000, "a"))}, {}, "longer than the limit"),
        ({"interactions": frame("user item rating", ("u", "a", "good"))}, {}, "wrong kind"),
        ({"values": frame("item type id", ("1", "latent", "x"))}, {}, "model's own"),
    ],
)
def test_what_cannot_be_stored_is_refused(changes, options, message):
    with pytest.raises(KgrecError, match=message):
        ingest(replace(films(), **changes), dry_run=True, **options)


def test_a_newer_format_is_refused_by_name(database):
    ingest(films())
    rows(database, "MATCH (d:KgDataset) SET d.format = 9, d.novelty = true")
    for attempt in (lambda: ingest(films(), replace=True), lambda: query("RETURN $dataset")):
        with pytest.raises(KgrecError, match="'films' has format 9"):
            attempt()
    assert [(each.name, each.format) for each in datasets()] == [("films", 9)]


def test_the_rcf_release_has_the_papers_pairs_within_the_default_budget(real_data):
    tables = rcf.load(real_data / "rcf-ml100k")
    assert tables.interactions["test"].sum() == 943
    result = ingest(tables, dry_run=True)
    assert result.related == {"actor": 6_560, "director": 1_507, "genre": 916_692}
