"""Measure `index` and `search`.

python -m benchmarks.archive hour FOLDER
python -m benchmarks.archive large FOLDER --like ARCHIVE -q IMAGE ... [--hours 100]

`hour` makes FOLDER/hour.mp4 and FOLDER/sought.png, unless you have put your own there.
`large` fills an archive with copies of another's unsealed shards, through the usual writer.
"""

import argparse
import resource
import shutil
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import partial
from pathlib import Path

import numpy as np

import streamproc
from benchmarks.clips import logo, showings
from benchmarks.features import cost
from benchmarks.media import HD, spliced
from benchmarks.monitor import COMMAND
from examples.footage import Showing, frames
from examples.video import write_video
from streamproc import Claim, Pipeline, Reached
from streamproc.launch.line import library
from streamproc_stages.archive import catalogue, segments
from streamproc_stages.archive.codes import KEYFRAME
from streamproc_stages.archive.examiner import Examiner
from streamproc_stages.archive.ranking import shortlist
from streamproc_stages.archive.snapshot import Snapshot
from streamproc_stages.archive.stages import Shard

SOUGHT = 14  # a logo that the rest of the video does not show


def megabytes(folder: Path) -> float:
    return sum(path.stat().st_size for path in folder.iterdir()) / 1e6


def hour(args: argparse.Namespace) -> None:
    """Twenty seconds with other logos, 180 times. Three times, the sought one shows for three."""
    video, query, archive = (args.folder / name for name in ("hour.mp4", "sought.png", "archive"))
    if not video.exists():
        logo(SOUGHT).save(query)
        usual = showings(20, HD)
        pieces = [
            write_video(args.folder / f"{k}.mp4", frames(20, own, HD, 160, seed=21))
            for k, own in enumerate(
                [usual, [*usual, Showing(logo(SOUGHT), 8, 11, (900, 640), 150)]]
            )
        ]
        spliced(video, [pieces[k in (17, 90, 163)] for k in range(180)])
    shutil.rmtree(archive, ignore_errors=True)
    print(
        "index:",
        cost(COMMAND, "index", str(archive), str(video)),
        f"{megabytes(archive):.0f} MB stored",
    )
    list(streamproc.watch(query, query))  # from here on, the process is a running one
    for name, find in (
        ("search", partial(streamproc.search, archive)),
        ("watch", partial(streamproc.watch, video)),
    ):
        started = time.perf_counter()
        times = [time.perf_counter() - started for e in find(query) if e.kind == "disappeared"]
        took = time.perf_counter() - started
        print(
            f"{name}: {len(times)} found in {took:.2f} s, the first after {times[0]:.2f} s",
            flush=True,
        )


def fill(folder: Path, like: Path, hours: float) -> None:
    with closing(catalogue.open_catalogue(like)) as db:
        shards, seconds = [], db.execute("SELECT sum(time) FROM videos").fetchone()[0]
        for row in db.execute("SELECT * FROM shards").fetchall():
            own, span = segments.unpack([row]), (row["first"], row["last"])
            keyframes = [
                k[2:7]
                for k in db.execute("SELECT * FROM keyframes WHERE number BETWEEN ? AND ?", span)
            ]
            arrays = (
                own["words"],
                own["ids"] - (span[0] << KEYFRAME),
                own["codes"],
                own["scenes"] - span[0],
            )
            shards.append(Shard(keyframes[-1][0], tuple(keyframes), *arrays, own["vectors"]))
    line = {spec.name: spec for spec in Pipeline().prepare().setup.plan.specs}
    with closing(library().writer(folder, line)) as writer:
        for copy in range(round(hours * 3600 / seconds)):
            place = writer.begin(Claim(str(copy), str(copy), None, ""))[0]
            writer.write(place, shards, Reached(seconds, outcome="ended"))


def large(args: argparse.Namespace) -> None:
    archive = args.folder / "large"
    if not archive.exists():
        fill(archive, args.like, args.hours)
        print(f"filled {megabytes(archive):.0f} MB; run this again to time it in a fresh process")
        return
    setup = Pipeline((), args.query).prepare().setup
    examiner = Examiner({spec.name: spec for spec in setup.plan.specs})
    with closing(catalogue.open_catalogue(archive)) as db, ThreadPoolExecutor(2) as pool:
        took = []
        for query in setup.queries:
            started = time.perf_counter()
            leads = shortlist(query, Snapshot(archive, db), examiner.stages["embed"], pool).leads
            took.append(time.perf_counter() - started)
            print(f"{query.name}: {len(leads)} moments in {took[-1]:.2f} s")
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss >> 10
    print(f"median {np.median(took):.2f} s, {peak} MB of memory")


def main() -> None:
    parts = {part.__name__: part for part in (hour, large)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=parts)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--like", type=Path)
    parser.add_argument("--hours", type=float, default=100)
    parser.add_argument("-q", "--query", action="append", default=[])
    args = parser.parse_args()
    args.folder.mkdir(parents=True, exist_ok=True)
    parts[args.part](args)


if __name__ == "__main__":
    main()
