import numpy as np
import pytest

from kgrec.errors import KgrecError
from kgrec.ratings import Scale, disliked_up_to, parse_scale, read_scale

STARS = {1: 6, 2: 11, 3: 27, 4: 34, 5: 22}
TENS = dict(enumerate([1, 10, 10, 20, 30, 70, 130, 240, 240, 130, 110]))


def ratings(counts):
    return np.repeat([*counts, np.nan], [*counts.values(), 3])


@pytest.mark.parametrize(
    ("counts", "stated", "scale", "disliked"),
    [
        (STARS, None, Scale(1, 5), [1]),
        (STARS | {0.5: 1, 1.5: 2, 2.5: 5, 3.5: 13}, None, Scale(0.5, 5), [0.5, 1, 1.5]),
        ({n: 10 * count for n, count in STARS.items()} | {2000: 1}, None, Scale(1, 5), [1]),
        ({1: 9, 2: 5, 3: 8, 4: 18, 5: 160}, None, Scale(1, 5), [1, 2]),
        ({4: 60, 5: 40}, None, Scale(1, 5), []),
        ({4: 5, 5: 95}, None, Scale(1, 5), []),
        ({4: 60, 5: 40}, (1, 10), Scale(1, 10, stated=True), []),
        (TENS, None, Scale(0, 10), [0, 1, 2, 3, 4]),
        (TENS | {0: 1500}, None, Scale(1, 10, unrated=0), [1, 2, 3, 4]),
        (TENS, (1, 10), Scale(1, 10, 0, stated=True), [1, 2, 3, 4]),
        (TENS | {0: 300}, (0, 10), Scale(0, 10, stated=True), [0, 1, 2]),
        (TENS | {0: 0, -1: 300}, None, Scale(1, 10, unrated=-1), [1, 2, 3, 4]),
        ({0: 30, 1: 70}, None, Scale(0, 1), [0]),
        ({0: 90, 1: 10}, None, Scale(0, 1), []),
        ({-1: 1, 1: 999}, None, Scale(-1, 1), [-1]),
        ({-8.5: 10, 0: 10, 7: 30}, None, Scale(-10, 10), [-8.5]),
        ({1: 50, 2: 20, 3: 10, 900: 2}, None, None, []),
        ({1: 70, 2: 20, 3: 10}, None, None, []),
        ({1: 5}, None, None, []),
        ({0: 5}, None, None, []),
        ({}, None, None, []),
    ],
)
def test_what_ratings_are_taken_to_mean(counts, stated, scale, disliked):
    assert read_scale(ratings(counts), stated) == scale
    rated = np.array(sorted(n for n, count in counts.items() if count and scale and scale.holds(n)))
    known = ratings({n: counts[n] for n in rated})
    assert rated[rated <= disliked_up_to(known, stated)].tolist() == disliked


def test_data_of_fours_and_fives_may_yet_get_a_dislike():
    read_scale([4, 5]).check(2)
    assert 2 <= disliked_up_to([4, 5]) < 3


@pytest.mark.parametrize("text", ["-10-10", " -10 to 10", "-10..10.0", (-10, 10)])
def test_a_scale_is_read_as_people_type_it(text):
    assert parse_scale(text) == (-10, 10)


@pytest.mark.parametrize("text", ["5", "5-1", "one-five", "1-inf", (1, 2, 3)])
def test_anything_else_is_no_scale(text):
    with pytest.raises(KgrecError, match="no rating scale"):
        parse_scale(text)
