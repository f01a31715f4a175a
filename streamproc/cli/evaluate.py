"""Score a run's events against your own labelled intervals."""

import argparse
import json
import sys
from dataclasses import asdict
from pathlib import Path
from statistics import mean
from typing import Any

from streamproc.cli.terminal import complain, plain
from streamproc.core.errors import UsageError
from streamproc.evaluation.files import read_appearances, read_labels
from streamproc.evaluation.scores import Comparison

_COLUMNS = {
    "labelled": "labelled",
    "found": "found",
    "false": "false",
    "precision": "precision",
    "recall": "recall",
    "average_precision": "AP",
    "seconds_over": "s over",
    "seconds_under": "s under",
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("labels", type=Path, metavar="LABELS.csv", help="columns: source, query, start, end")
    add("events", type=Path, metavar="EVENTS.jsonl", help="what `watch` printed")
    add(
        "--slack", type=float, default=0.3, help="seconds by which labels may be off (default: 0.3)"
    )
    add("--json", action="store_true", help="print JSON on a terminal too")


def run(args: argparse.Namespace) -> int:
    if not args.slack >= 0:
        raise UsageError("--slack must not be negative")
    labels, everything = read_labels(args.labels), read_appearances(args.events)
    reported = [a for a in everything if a.source in labels.sources and a.query in labels.queries]
    left_out = {a.source for a in everything} - labels.sources | {
        a.query for a in everything
    } - labels.queries
    if left_out:
        names = ", ".join(sorted(left_out)[:5])
        if not reported:
            raise UsageError(
                f"the labels name none of the run's sources and queries, such as {names}"
            )
        complain(f"left out, because the labels never name them: {names}")
    if unseen := sorted({i.query for i in labels.intervals} - {a.query for a in everything}):
        complain(f"counted as missed, because the run never names them: {', '.join(unseen[:5])}")

    queries = {}
    for name in sorted(labels.queries):
        true, said = ([i for i in side if i.query == name] for side in (labels.intervals, reported))
        queries[name] = _figures(Comparison(true, said, args.slack))
    whole = Comparison(labels.intervals, reported, args.slack)
    precisions = [q["average_precision"] for q in queries.values() if q["labelled"]]
    result = _figures(whole) | {"mean_average_precision": mean(precisions), "queries": queries}
    print(json.dumps(result) if args.json or not sys.stdout.isatty() else _table(result))
    return 0


def _figures(comparison: Comparison) -> dict[str, Any]:
    tally, best = comparison.tally, comparison.best_threshold()
    figures = asdict(tally) | {
        "precision": tally.precision,
        "recall": tally.recall,
        "average_precision": comparison.average_precision(),
    }
    rounded = {k: round(v, 3) if isinstance(v, float) else v for k, v in figures.items()}
    suggested = best and {"threshold": best.score, "found": best.found, "false": best.false}
    return rounded | {"suggested": suggested}


def _table(result: dict[str, Any]) -> str:
    def cell(value: object) -> str:
        return "-" if value is None else f"{value:.2f}" if isinstance(value, float) else str(value)

    rows = [["query", *_COLUMNS.values()]]
    for name, figures in [*result["queries"].items(), ("all", result)]:
        rows.append([plain(name), *(cell(figures[key]) for key in _COLUMNS)])
    width = max(len(row[0]) for row in rows)
    lines = [row[0].ljust(width) + "".join(c.rjust(11) for c in row[1:]) for row in rows]
    lines.append(f"\nMean average precision: {result['mean_average_precision']:.2f}")
    if best := result["suggested"]:
        lines.append(
            f"Best here: --threshold {best['threshold']:.4g} "
            f"({best['found']} of {result['labelled']} found, {best['false']} false)"
        )
    return "\n".join(lines)
