"""Time each feature through the command line and the API: python -m benchmarks.features FOLDER

The media are made in FOLDER on the first run, and kept. Every figure is of a whole process.
"""

import argparse
import os
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

from benchmarks.media import VIDEOS, make_media
from benchmarks.monitor import COMMAND

API = """import sys, streamproc
for event in streamproc.watch(sys.argv[1], sys.argv[2:]): print(event, flush=True)"""
DECODE = """import av, sys
with av.open(sys.argv[1]) as container:
    container.streams.video[0].codec_context.thread_type = "AUTO"
    for frame in container.decode(video=0): pass"""


@dataclass(frozen=True)
class Cost:
    seconds: float
    first_line: float | None
    megabytes: float
    appearances: int

    def __str__(self) -> str:
        first = "" if self.first_line is None else f", first line at {self.first_line:.1f} s"
        return f"{self.seconds:6.2f} s, {self.megabytes:5.0f} MB, {self.appearances:4} found{first}"


def cost(*command: str, status: int = 0) -> Cost:
    started, first, found = time.perf_counter(), None, 0
    process = subprocess.Popen(command, stdout=subprocess.PIPE, text=True)
    for line in process.stdout or ():
        first = first or time.perf_counter() - started
        found += "disappeared" in line
    _, ended, usage = os.wait4(process.pid, 0)
    if (code := os.waitstatus_to_exitcode(ended)) != status:
        sys.exit(f"{' '.join(command[:3])} exited with status {code}")
    return Cost(time.perf_counter() - started, first, usage.ru_maxrss / 1024, found)


def logos(count: int) -> list[str]:
    return [f"logos/{k}.png" for k in range(count)]


def watch(source: str, queries: int = 10, *flags: str, status: int = 0) -> Cost:
    return cost(
        COMMAND, "watch", source, *(f"-q{p}" for p in logos(queries)), *flags, status=status
    )


def start_up() -> None:
    print("--help            ", cost(COMMAND, "--help"))
    print("a mistyped path   ", watch("mistyped.mp4", 1, status=1))
    print("one photo         ", watch("photos/0000.jpg", 1))


def formats() -> None:
    for name in [*(name for name in VIDEOS if name[0].isdigit()), "photos"]:
        print(f"{name:14} CLI", watch(name))
        print(f"{name:14} API", cost(sys.executable, "-c", API, name, *logos(10)))
        if name in VIDEOS:
            print(f"{name:11} decode {cost(sys.executable, '-c', DECODE, name).seconds:6.2f} s")


def fixed_camera() -> None:
    ours, bare = watch("camera.mp4", 1), cost(sys.executable, "-c", DECODE, "camera.mp4")
    print("fixed camera      ", ours, f"= {ours.seconds / bare.seconds:.2f}x a bare decode")


def scaling() -> None:
    short, many, long = watch("short.mp4"), watch("short.mp4", 100), watch("long.mp4")
    print("4 minutes         ", short)
    print("100 queries       ", many, f"= {many.seconds / short.seconds:.2f}x the time")
    ratios = long.seconds / short.seconds, long.megabytes / short.megabytes
    print("40 minutes        ", long, "= {:.2f}x the time, {:.2f}x the memory".format(*ratios))


def embedding() -> None:
    photos = sorted(map(str, Path("photos").iterdir()))
    for count in (1, len(photos)):
        print(f"embed {count:<12}", cost(COMMAND, "embed", *photos[:count], "-o", "vectors.npy"))


def main() -> None:
    parts = {part.__name__: part for part in (start_up, formats, fixed_camera, scaling, embedding)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--only", action="append", choices=parts)
    args = parser.parse_args()
    make_media(args.folder)
    os.chdir(args.folder)
    for name in args.only or parts:
        parts[name]()


if __name__ == "__main__":
    main()
