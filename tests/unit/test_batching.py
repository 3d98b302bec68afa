"""Threads that share batches."""

from concurrent.futures import ThreadPoolExecutor
from threading import Event
from time import sleep

import pytest

from kgrec.serving.batching import Batcher


def asked_behind_one(answer, questions):
    """The futures of these (question, kind), all asked while an earlier one holds the turn."""
    go, started, batches = Event(), Event(), []

    def held(batch):
        if batch == ["first"]:
            started.set()
            return [go.wait()]
        batches.append(batch)
        return answer(batch)

    batcher = Batcher(held)
    with ThreadPoolExecutor(len(questions) + 1) as pool:
        pool.submit(batcher.ask, "first")
        started.wait()
        futures = []
        for question in questions:
            futures.append(pool.submit(batcher.ask, *question))
            while len(batcher._waiting) <= len(futures):
                sleep(0.001)
        go.set()
    return futures, batches


def test_those_who_wait_are_answered_together_and_by_kind():
    questions = [(1, "odd"), (2, "even"), (3, "odd")]
    futures, batches = asked_behind_one(lambda batch: [-n for n in batch], questions)
    assert [future.result() for future in futures] == [-1, -2, -3]
    assert batches == [[1, 3], [2]]


def test_an_answer_that_is_an_error_reaches_only_its_caller():
    futures, batches = asked_behind_one(lambda _: [1, ValueError(), 3], [(1,), (2,), (3,)])
    assert [futures[0].result(), futures[2].result(), len(batches)] == [1, 3, 1]
    with pytest.raises(ValueError):
        futures[1].result()


def test_after_a_failed_batch_the_others_try_for_themselves():
    futures, batches = asked_behind_one(lambda batch: [1 / n for n in batch], [(0,), (2,), (4,)])
    assert isinstance(futures[0].exception(), ZeroDivisionError)
    assert [future.result() for future in futures[1:]] == [0.5, 0.25]
    assert batches == [[0, 2, 4], [2, 4]]
