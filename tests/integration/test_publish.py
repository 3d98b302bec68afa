from dataclasses import replace

import pytest
from graphs import everything, films, publish_unseen, rows, unseen_items

from kgrec.api.datasets import forget, ingest
from kgrec.domains import LATENT
from kgrec.errors import KgrecError
from kgrec.graph.datasets import find_dataset
from kgrec.graph.publish.recommendations import read_recommendations, replace_recommendations
from kgrec.graph.publish.runs import RunNode, published_run
from kgrec.publishing.publish import publish
from kgrec.results.explanation import Explanation, Recommendations
from kgrec.results.reasons import Reason

RUN = RunNode("second", "rcf", {"dim": 8, "nested": {"a": None}}, {"test": {"hr@10": 0.25}})
REASONS = (
    Reason("2", "Duellists, The (1977)", "genre", "drama", "Drama", 0.6, 1.5, 1.25, 0.5, 5.0),
    Reason("1", "Alien (1979)", LATENT, None, None, 1.0, -0.5, 0.1, 0.1),
    Reason("3", "Gladiator", "by hand", "note", "note", 0.2, 0.25, 0.0, 0.0, 4.5, given=True),
)
FOR_ANN = Recommendations(
    "ann",
    (
        Explanation("ann", "4", "Psycho", 2.0, 0.5, 0.2, REASONS, 0.25, 1, "movie"),
        Explanation("ann", "007", "Psycho", 1.0, 1.0, -0.1, (), 0.0, 2, "movie"),
    ),
    {"genre": 0.5, LATENT: 0.3, "by hand": 0.2},
)


@pytest.fixture
def dataset(database):
    ingest(films())
    return publish_unseen(database)


def test_recommendations_come_back_as_they_were_published(database, dataset):
    dataset = publish(database, dataset, RUN, lambda *_: [FOR_ANN])
    assert published_run(database, dataset) == RUN
    assert read_recommendations(database, dataset, "ann", 10**30) == FOR_ANN
    assert read_recommendations(database, dataset, "ann", 1).items == FOR_ANN.items[:1]
    assert read_recommendations(database, dataset, "bob", 5) == Recommendations("bob", (), {})
    with pytest.raises(KgrecError, match="no user 'nobody'"):
        read_recommendations(database, dataset, "nobody", 5)


def test_the_base_is_personal_where_the_run_has_user_vectors(database, dataset):
    dataset = publish(
        database, dataset, replace(RUN, config={"user_vector": True}), lambda *_: [FOR_ANN]
    )
    assert read_recommendations(database, dataset, "ann", 1).items[0].personal_base


def test_without_a_run_the_message_says_to_train(database):
    ingest(films())
    assert published_run(database, find_dataset(database)) is None
    with pytest.raises(KgrecError, match="kgrec train"):
        read_recommendations(database, find_dataset(database), "ann", 5)


def test_three_runs_are_kept_and_a_name_can_be_published_again(database, dataset):
    for name in ("b", "c", "d", "d", "c"):
        dataset = publish_unseen(database, name)
    stored = rows(database, "MATCH (r:KgRun) RETURN r.name, r.key ORDER BY r.number")
    assert [name for name, _ in stored] == ["b", "d", "c"]
    edges = rows(database, "MATCH ()-[r]->() WHERE r.run IS NOT NULL RETURN r.run, count(*)")
    assert dict(edges) == {key: 12 + 12 + 24 + 6 for _, key in stored}
    assert dataset.published == stored[-1][1]


@pytest.mark.parametrize("flaw", [{"id": "no such item"}, {"score": float("nan")}])
def test_a_failing_publish_is_never_seen_and_leaves_nothing(database, dataset, monkeypatch, flaw):
    monkeypatch.setattr("kgrec.publishing.publish.USERS_PER_BATCH", 1)
    before = everything(database)
    served = read_recommendations(database, dataset, "bob", 5)

    def results(*_):
        yield from unseen_items(database, dataset, ["bob", "196"])
        assert read_recommendations(database, find_dataset(database), "bob", 5) == served
        yield replace(FOR_ANN, items=(replace(FOR_ANN.items[0], **flaw),))

    with pytest.raises(KgrecError, match="new one"):
        publish(database, dataset, replace(RUN, name="first"), results)
    assert everything(database) == before


def test_results_for_data_that_has_since_changed_are_refused(database, dataset):
    forget(users=["bob"])
    with pytest.raises(KgrecError, match="changed by another command"):
        publish(database, dataset, RUN, lambda *_: [FOR_ANN])


def test_one_users_recommendations_can_be_swapped(database, dataset):
    others = read_recommendations(database, dataset, "bob", 5)
    replace_recommendations(database, dataset, [FOR_ANN])
    assert read_recommendations(database, dataset, "ann", 5) == FOR_ANN
    assert read_recommendations(database, dataset, "bob", 5) == others
