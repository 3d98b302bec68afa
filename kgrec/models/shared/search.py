"""Choosing a few numbers on validation data, where each try costs a ranking."""

from collections.abc import Callable, Sequence
from functools import cache


def hill_climb(quality: Callable[..., float], choices: Sequence[Sequence[float]]) -> list[float]:
    """From the middle of each list of choices, step to a better neighbour while there is one."""

    def values(at: tuple[int, ...]) -> list[float]:
        return [options[n] for options, n in zip(choices, at, strict=True)]

    measured = cache(lambda at: quality(*values(at)))
    here = tuple(len(options) // 2 for options in choices)
    while True:
        neighbours = [
            (*here[:axis], n, *here[axis + 1 :])
            for axis, options in enumerate(choices)
            for n in (here[axis] - 1, here[axis] + 1)
            if 0 <= n < len(options)
        ]
        better = next((at for at in neighbours if measured(at) > measured(here)), None)
        if better is None:
            return values(here)
        here = better
