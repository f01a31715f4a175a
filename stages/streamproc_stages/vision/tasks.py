"""Lets step-by-step work on many candidates share calls of the networks.

A task is a generator that yields requests, is sent their answers, and returns its result.
"""

from collections import defaultdict
from collections.abc import Callable, Generator, Iterable, Sequence
from itertools import islice
from typing import Any, TypeVar

T = TypeVar("T")
Network = Callable[[Sequence[Any]], Sequence[T]]
Request = tuple[Network[Any], Any]
Task = Generator[list[Request], list[Any], T]


def ask(network: Network[T], given: Any) -> Task[T]:
    """What `network`, which takes batches, makes of one input."""
    (answer,) = yield [(network, given)]
    return answer  # type: ignore[no-any-return]


def together(tasks: Iterable[Task[T]]) -> Task[list[T]]:
    """One task that advances all of `tasks` in step."""
    running, results = dict(enumerate(tasks)), {}
    answers: dict[int, list[Any]] = {}
    while True:
        asked = {}
        for k, task in running.items():
            try:
                asked[k] = task.send(answers[k]) if k in answers else next(task)
            except StopIteration as finished:
                results[k] = finished.value
        if not asked:
            return [results[k] for k in sorted(results)]
        replies = iter((yield [request for requests in asked.values() for request in requests]))
        answers = {k: list(islice(replies, len(requests))) for k, requests in asked.items()}
        running = {k: running[k] for k in asked}


def finish(task: Task[T]) -> T:
    try:
        requests = next(task)
        while True:
            batches = defaultdict(list)
            for network, given in requests:
                batches[network].append(given)
            replies = {network: iter(network(batch)) for network, batch in batches.items()}
            requests = task.send([next(replies[network]) for network, _ in requests])
    except StopIteration as finished:
        return finished.value  # type: ignore[no-any-return]
