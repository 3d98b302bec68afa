from dataclasses import replace

import numpy as np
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
    unseen_items,
)
from kgrec.loaders import table
from synthetic import small_tables

import kgrec
from kgrec.api.datasets import forget, ingest
from kgrec.errors import KgrecError
from kgrec.graph.datasets import find_dataset
from kgrec.graph.publish.recommendations import read_recommendations
from kgrec.ingestion.filters import without_items
from kgrec.publishing import upkeep
from kgrec.tables import FileAccount, Tables

EDGES_OF = (
    "MATCH (:KgUser {id: $user})-[r:RECOMMENDED|ATTENDS|BECAUSE|ADDS]->() RETURN elementId(r)"
)


@pytest.fixture
def recommender(monkeypatch):
    """Puts a function in the place of the published run's model."""

    def use(function):
        monkeypatch.setattr("kgrec.api.datasets.renewal", lambda dataset: function)

    use(unseen_items)
    return use


@pytest.fixture(params=["in the transaction", "after it"])
def either_upkeep(request, monkeypatch):
    if request.param == "after it":
        monkeypatch.setattr(upkeep, "_EDGES_AT_ONCE", 0)
        monkeypatch.setattr(upkeep, "_USERS_AT_ONCE", 0)


def more(*interactions):
    return Tables("more", frame("user item time", *interactions), ordered=True)


def recommended(db, user):
    return [item.id for item in read_recommendations(db, find_dataset(db), user, 10).items]


@pytest.mark.parametrize("seed", range(4))
def test_appending_equals_a_fresh_ingest(database, seed, either_upkeep):
    rng = np.random.default_rng(seed)
    parts = [random_tables(rng, size) for size in (25, 12, 1)]
    max_edges = [8, 15, 30, 1000][seed]
    ingest(parts[0], max_edges=max_edges)
    for part in parts[1:]:
        ingest(part, append=True)
    ingest(joined(*parts), dataset="fresh", max_edges=max_edges)
    assert content(database, "random") == content(database, "fresh")
    assert ingest(joined(*parts)).outcome == "unchanged"


@pytest.mark.parametrize("seed", range(2))
def test_forgetting_equals_a_fresh_ingest_without_them(database, seed, either_upkeep):
    tables = random_tables(np.random.default_rng(seed), 40).tidy()
    user, items = tables.interactions["user"][0], tables.values["item"].unique()[:3].tolist()
    ingest(tables, max_edges=6)
    forget(users=[user], items=items)
    rest = replace(tables, interactions=tables.interactions.query("user != @user"))
    ingest(without_items(rest, items), dataset="fresh", max_edges=6)
    assert content(database, "random") == content(database, "fresh")
    assert scalar(database, "MATCH (v:KgValue) WHERE NOT (v)--() RETURN count(v)") == 0


def test_only_touched_users_get_new_recommendations(database, recommender, either_upkeep):
    ingest(films())
    publish_unseen(database)
    untouched = rows(database, EDGES_OF, user="bob")
    rows_ = more(("ann", "4", 30), ("new", "1", 30), ("ann", "2", 40))
    result = ingest(replace(rows_, accounts=[FileAccount("f", 3, 3)]), append=True)
    assert (result.dataset, result.interactions, result.accounts[0].merged) == ("films", 8, 1)
    assert recommended(database, "ann") == ["007", "5"]
    assert recommended(database, "new") == ["3", "2", "007", "4", "5"]
    assert rows(database, EDGES_OF, user="bob") == untouched


def test_without_the_runs_files_nothing_stale_is_served_until_they_are_back(database, recommender):
    def missing(*_):
        raise KgrecError("The files are elsewhere.")

    ingest(films())
    publish_unseen(database)
    recommender(missing)
    assert "files are elsewhere" in ingest(more(("ann", "4", 30)), append=True).notes[-1]
    assert recommended(database, "ann") == []

    recommender(unseen_items)
    again = ingest(more(("ann", "4", 30)), append=True)
    assert again.outcome == "unchanged"
    assert recommended(database, "ann") == ["007", "5"]
    assert scalar(database, "MATCH ()-[r:INTERACTED]->() RETURN max(r.count)") == 1


def test_an_interrupted_append_leaves_no_trace(database, recommender):
    def interrupt(*_):
        raise KeyboardInterrupt

    ingest(films())
    publish_unseen(database)
    before = everything(database)
    recommender(interrupt)
    values = frame("item type id", ("9", "genre", "horror"))
    with pytest.raises(KeyboardInterrupt):
        ingest(replace(more(("ann", "9", 30)), values=values), append=True)
    assert everything(database) == before


def test_upkeep_that_was_cut_short_is_finished_by_running_again(database, recommender, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr(upkeep, "_EDGES_AT_ONCE", 0)
    monkeypatch.setattr(upkeep, "_USERS_AT_ONCE", 0)
    values = frame("item type id", ("4", "genre", "horror"))
    rows_ = replace(more(("ann", "4", 30)), values=values)
    ingest(films())
    publish_unseen(database)
    recommender(interrupt)
    with pytest.raises(KeyboardInterrupt):
        ingest(rows_, append=True)
    assert recommended(database, "ann") == []

    recommender(unseen_items)
    ingest(rows_, append=True)
    assert recommended(database, "ann") == ["007", "5"]
    ingest(joined(films(), rows_), dataset="fresh")
    assert content(database, "films")["relations"] == content(database, "fresh")["relations"]


def test_rows_that_do_not_fit_the_dataset_are_refused(database):
    with pytest.raises(KgrecError, match="no dataset"):
        ingest(more(("ann", "4", 30)), append=True)
    ingest(films())
    with pytest.raises(KgrecError, match="new rows have none"):
        ingest(Tables("more", frame("user item", ("ann", "4"))), append=True)
    with pytest.raises(KgrecError, match="domain 'movie'"):
        ingest(replace(more(("ann", "4", 30)), domain="song"), append=True)


def test_a_retired_item_vanishes_and_stays_away(database, recommender):
    ingest(films())
    publish_unseen(database, "older")
    publish_unseen(database)
    assert forget(items=["alien"]).items == ["1"]
    dataset = find_dataset(database)
    assert dataset.retired == ("1",)
    assert recommended(database, "196") == ["3", "2", "007", "5"]
    assert read_recommendations(database, dataset, "ann", 1).items[0].reasons[0].item == "3"
    mentions = """RETURN COUNT { (n) WHERE n.id = '1' OR '1' IN n.history }
                       + COUNT { ()-[r]->() WHERE '1' IN r.reason_items }"""
    assert scalar(database, mentions) == 0

    result = ingest(more(("ann", "1", 30), ("ann", "5", 31)), append=True)
    assert "the item was retired" in result.notes[0]
    assert scalar(database, mentions) == 0


def test_an_erased_user_leaves_nothing(database):
    ingest(films())
    publish_unseen(database)
    before = everything(database)
    with pytest.raises(KgrecError, match="no user 'nobody'"):
        forget(users=["ann", "nobody"])
    assert everything(database) == before
    forget(users=["ann"])
    assert "ann" not in repr(everything(database))
    assert recommended(database, "bob")


def test_a_batch_counts_once_whenever_it_comes_again(database):
    first, second = more(("ann", "4", 30)), more(("ann", "5", 31))
    ingest(films())
    outcomes = [ingest(part, append=True).outcome for part in (first, second, first, films())]
    assert outcomes == ["appended", "appended", "unchanged", "unchanged"]
    ingest(joined(*(part.tidy() for part in (films(), first, second))), dataset="fresh")
    assert content(database, "films") == content(database, "fresh")


def shop(rows, *items, columns="item title artist", **options):
    events = frame("user item time", *rows)
    return table.load(events, items=frame(columns, *items), **options)


@pytest.mark.parametrize("max_edges", [2, 1000])
def test_an_item_that_changes_and_changes_back_equals_a_fresh_ingest(database, max_edges):
    rows = [("ann", "a", 1), ("bob", "b", 2)]
    others = [("b", "B", "X|Y"), ("c", "C", "X"), ("d", "D", "X|Z")]
    first = ("a", "A", "X|Y|Solo")
    ingest(shop(rows, first, *others), dataset="shop", max_edges=max_edges)
    for changed in (("a", "A (1999)", "Z|X"), ("a", "A (1998)", ""), ("a", "A (1997)", first[2])):
        assert ingest(shop(rows, changed), dataset="shop", append=True).outcome == "appended"
        ingest(shop(rows, changed, *others), dataset="fresh", replace=True, max_edges=max_edges)
        assert content(database, "shop") == content(database, "fresh")
    assert scalar(database, "MATCH (v:KgValue) WHERE NOT (v)--() RETURN count(v)") == 0

    extra = table.load(frame("user item time", *rows), attributes=frame("item artist", ("c", "Y")))
    ingest(extra, dataset="shop", append=True)
    assert [row[2] for row in content(database, "shop")["values"] if row[0] == "c"] == ["X", "Y"]


@pytest.mark.parametrize(
    ("stored", "options", "cell", "values"),
    [
        ("Abba|Queen", {}, "Earth, Wind & Fire", ["Earth, Wind & Fire"]),
        ("Abba|Queen", {}, "Abba, Blur", ["Abba", "Blur"]),
        ("Abba", {}, "Earth, Wind & Fire", ["Earth, Wind & Fire"]),
        ("Abba", {}, "ABBA|toto", ["Abba", "Toto"]),
        ("Abba", {}, "Blur|Muse", ["Blur", "Muse"]),
        ("Abba, Toto", {}, "Blur, Muse", ["Blur", "Muse"]),
        ("Abba", {"list_separator": ""}, "Abba|Blur", ["Abba|Blur"]),
    ],
)
def test_an_append_reads_columns_as_its_dataset_did(database, stored, options, cell, values):
    """No usual name tells that `band` is a relation, or that `note` is none."""
    columns = "item band note"
    first = [("a", stored, "1"), ("b", stored, "2"), ("c", "Toto", "3")]
    ingest(shop([("ann", "a", 1)], *first, columns=columns, **options), dataset="shop")
    ingest(shop([("ann", "d", 2)], ("d", cell, "x|x|y"), columns=columns), append=True)
    found = [row[1:3] for row in content(database, "shop")["values"] if row[0] == "d"]
    assert found == [("band", value) for value in values]


def test_commas_that_no_earlier_row_settles_stop_an_append(database):
    ingest(shop([("ann", "a", 1)], ("a", "A", "Abba")), dataset="shop")
    new = shop([("ann", "d", 2)], ("d", "Quill, Mabel"), columns="item author")
    with pytest.raises(KgrecError, match="--list-separator author="):
        ingest(new, append=True)


def test_amounts_and_a_given_split_are_stored(database):
    def hours(*rows):
        return frame("user item quantity", *rows)

    train, valid = hours(("ann", "a", 14.9), ("ann", "b", 3)), hours(("ann", "c", 1))
    ingest(table.load(train, valid=valid, test=hours(("ann", "d", 1))))
    ingest(table.load(hours(("ann", "a", 0.5))), append=True)
    stored = "MATCH ()-[r:INTERACTED]->(i) RETURN toString(r.count), r.valid, r.test ORDER BY i.id"
    assert [*map(list, rows(database, stored))] == [
        ["15.4", None, None],
        ["3", None, None],
        ["1", True, None],
        ["1", None, True],
    ]
    edges = kgrec.export()["user", "interacted", "item"]
    assert (sorted(edges.count.tolist()), int(edges.valid.sum())) == ([1, 1, 3, 15.4], 1)


def test_the_items_of_an_append_need_not_be_those_of_its_interactions(database):
    tables = shop([("ann", f"i{n}", n) for n in range(30)], ("other", "Other", "X"))
    with pytest.raises(KgrecError, match="share no item"):
        ingest(tables)
    ingest(films())
    assert ingest(tables, append=True).items == 37


def test_no_reason_or_filter_goes_by_a_value_that_an_item_has_lost(database):
    kgrec.ingest(small_tables())
    kgrec.train(settings={"epochs": 1, "dim": 8})
    genre = "'genre-1' IN r.reason_values"
    cited = f"MATCH ()-[r:RECOMMENDED]->(i) WHERE {genre} RETURN collect(DISTINCT i.id)"
    item = scalar(database, cited)[0]
    ingest(shop([("u0", "i1", 2e9)], (item, "genre-2"), columns="item genre"), append=True)
    assert item not in scalar(database, cited)
    for value, listed in (("genre-1", False), ("genre-2", True)):
        top = kgrec.recommend(history=["i0"], k=40, where={"genre": value})
        assert (item in [each.id for each in top.items]) == listed
