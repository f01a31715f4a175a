"""What a person sees: readable events, a progress bar and a closing summary."""

import sys
from collections import Counter
from collections.abc import Sequence
from time import monotonic

from streamproc.core.events import Appeared, Disappeared, Event
from streamproc.runtime.lane import Progress


def plain(text: object) -> str:
    """`text` with control characters spelt out, so that a file's name cannot drive a terminal."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in str(text))


def complain(problem: object) -> None:
    print(f"streamproc: {plain(problem)}", file=sys.stderr, flush=True)


def clock(seconds: float) -> str:
    minutes, hundredths = divmod(round(seconds * 100), 6000)
    return f"{minutes // 60}:{minutes % 60:02}:{hundredths / 100:05.2f}"


def readable(event: Event, name_width: int) -> str:
    if isinstance(event, Appeared):
        x0, y0, x1, y1 = event.box
        name, what = (
            event.query,
            f"appeared     score {event.score:.2f}, {x1 - x0}x{y1 - y0} at {x0},{y0}",
        )
    elif isinstance(event, Disappeared):
        why = "" if event.reason == "gone" else f" ({event.reason})"
        name, what = (
            event.query,
            f"disappeared  {event.duration:.2f} s from {clock(event.start)}{why}",
        )
    else:
        name, what = "", f"unwatched    until {clock(event.end)}"
    return plain(f"{clock(event.time)}  {name:{name_width}}  {what:46}  {event.source}")


class Display:
    """The progress bar and the summary, on standard error if that is a terminal."""

    def __init__(self, progress: Sequence[Progress], queries: Sequence[str]) -> None:
        from tqdm import tqdm

        self._progress, self._queries = progress, queries
        self._counts: Counter[str] = Counter()
        self._seconds: dict[str, float] = dict.fromkeys(queries, 0)
        self._started = monotonic()
        self._bar = tqdm(disable=None, leave=False, dynamic_ncols=True, bar_format="{desc}")

    def clear(self) -> None:
        self._bar.clear()

    def count(self, event: Event) -> None:
        if isinstance(event, Disappeared):
            self._counts[event.query] += 1
            self._seconds[event.query] += event.duration

    def refresh(self) -> None:
        if self._bar.disable:
            return
        left = [p for p in self._progress if not p.done]
        if not left:
            return
        now, total = left[0], len(self._progress)
        share = min(now.time / now.duration, 1) if now.duration else 0
        self._bar.total, self._bar.n = total, total - len(left) + share
        bar = " {percentage:3.0f}% |{bar}| {remaining} left" if now.duration or total > 1 else ""
        self._bar.bar_format = "{desc}" + bar
        self._bar.set_description_str(f"{plain(now.source.name)[-32:]} {clock(now.time)}")

    def close(self) -> None:
        on_terminal = not self._bar.disable
        self._bar.close()
        watched, took = sum(p.time for p in self._progress), monotonic() - self._started
        if not on_terminal or not (watched or self._counts or len(self._progress) > 1):
            return
        count = len(self._progress)
        lines = [f"\nWatched {clock(watched)} of {_counted(count, 'source')} in {took:.1f} s"]
        width = max(map(len, self._queries))
        for name in self._queries:
            found = f"{_counted(self._counts[name], 'appearance')}, {self._seconds[name]:.1f} s"
            lines.append(plain(f"  {name:{width}}  {found if self._counts[name] else 'not found'}"))
        print(*lines, sep="\n", file=sys.stderr)


def _counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'' if count == 1 else 's'}"
