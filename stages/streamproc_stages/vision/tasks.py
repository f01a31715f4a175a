"""Lets step-by-step work on many candidates share calls of the network.

A task is a generator that yields pictures, is sent their grids, and returns its result.
"""

from collections.abc import Generator, Iterable
from itertools import islice
from typing import TypeVar

from streamproc_stages.models.describer import Describer
from streamproc_stages.vision.geometry import Bytes, Floats

T = TypeVar("T")
Task = Generator[list[Bytes], list[Floats], T]


def together(tasks: Iterable[Task[T]]) -> Task[list[T]]:
    """One task that advances all of `tasks` in step."""
    running, results = dict(enumerate(tasks)), {}
    answers: dict[int, list[Floats]] = {}
    while True:
        asked = {}
        for k, task in running.items():
            try:
                asked[k] = task.send(answers[k]) if k in answers else next(task)
            except StopIteration as finished:
                results[k] = finished.value
        if not asked:
            return [results[k] for k in sorted(results)]
        grids = iter((yield [picture for pictures in asked.values() for picture in pictures]))
        answers = {k: list(islice(grids, len(pictures))) for k, pictures in asked.items()}
        running = {k: running[k] for k in asked}


def finish(model: Describer, task: Task[T]) -> T:
    try:
        pictures = next(task)
        while True:
            pictures = task.send(model.grids(pictures))
    except StopIteration as finished:
        return finished.value  # type: ignore[no-any-return]
