"""What a person sees: readable events, a progress bar and a closing summary."""

import logging
import sys
from collections import Counter, defaultdict
from datetime import datetime
from time import monotonic

from streamproc.core.events import Absent, Appeared, Disappeared, Event, SourceLost, Unwatched
from streamproc.launch.run import Run


def plain(text: object) -> str:
    """`text` with control characters spelt out, so that a file's name cannot drive a terminal."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in str(text))


def complain(problem: object) -> None:
    print(f"streamproc: {plain(problem)}", file=sys.stderr, flush=True)


class Complaints(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        complain(record.getMessage())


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
    elif isinstance(event, Absent):
        name, what = event.query, f"absent       since {clock(event.start)}"
    elif isinstance(event, Unwatched):
        name, what = "", f"unwatched    for {event.end - event.start:.2f} s"
    else:
        name, what = "", f"lost         {event.cause}" if isinstance(event, SourceLost) else "ready"
    if getattr(event, "verified", None) is False:
        what += " (unverified)"
    when = (
        f"{datetime.fromisoformat(event.utc).astimezone():%F %T}"
        if event.utc
        else clock(event.time)
    )
    return plain(f"{when}  {name:{name_width}}  {what:46}  {event.source}")


class Display:
    """The progress bar and the summary, on standard error if that is a terminal."""

    def __init__(self, run: Run) -> None:
        from tqdm import tqdm

        self._run = run
        self._counts: Counter[str] = Counter()
        self._seconds: dict[str, float] = defaultdict(float)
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
        sources = self._run.sources
        if not (left := [source for source in sources if not source.is_done]):
            return
        if live := [source for source in left if source.lag is not None]:
            lags = [source.lag or 0 for source in live if source.state == "watching"]
            behind = f", {max(lags):.0f} s behind at most" if lags else ""
            self._bar.bar_format = "{desc}"
            self._bar.set_description_str(
                f"Watching {len(lags)} of {_counted(len(live), 'feed')}{behind}"
            )
            return
        now, total = left[0].reached, len(sources)
        share = min(now.time / now.duration, 1) if now.duration else 0
        self._bar.total, self._bar.n = total, total - len(left) + share
        bar = " {percentage:3.0f}% |{bar}| {remaining} left" if now.duration or total > 1 else ""
        self._bar.bar_format = "{desc}" + bar
        self._bar.set_description_str(f"{plain(left[0].name)[-32:]} {clock(now.time)}")

    def close(self) -> None:
        on_terminal, sources, queries = not self._bar.disable, self._run.sources, self._run.queries
        self._bar.close()
        watched, took = sum(source.watched for source in sources), monotonic() - self._started
        if not on_terminal or not (watched or self._counts or len(sources) > 1):
            return
        verb, of = "Watched" if queries else "Indexed", _counted(len(sources), "source")
        lines = [f"\n{verb} {clock(watched)} of {of} in {took:.1f} s"]
        width = max(map(len, queries), default=0)
        for name in queries:
            found = f"{_counted(self._counts[name], 'appearance')}, {self._seconds[name]:.1f} s"
            lines.append(plain(f"  {name:{width}}  {found if self._counts[name] else 'not found'}"))
        lines += [plain(f"  could not read {s.name}") for s in sources if s.state == "failed"]
        print(*lines, sep="\n", file=sys.stderr)


def _counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'' if count == 1 else 's'}"
