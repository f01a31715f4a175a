"""Measure live monitoring against MediaMTX on loopback. It needs mediamtx and ffmpeg.

python -m benchmarks.live latency FOLDER
python -m benchmarks.live feeds FOLDER --feeds 4 [--still | --video FILE -q NAME=IMAGE ...]
python -m benchmarks.live recovery FOLDER
python -m benchmarks.live soak FOLDER [--seconds 1800]
"""

import argparse
import json
import subprocess
import time
from contextlib import ExitStack
from pathlib import Path

import numpy as np

from benchmarks.clips import logo
from benchmarks.media import HD, moving, passers_by, repeated
from benchmarks.monitor import COMMAND, broadcast, monitor, unix
from examples.footage import RATE, Showing, frames
from examples.servers import MediaMtx, free_port, sender
from examples.video import write_video

PROTOCOLS = ("rtsp", "rtmp", "hls", "srt")


def logos(folder: Path) -> dict[str, Path]:
    paths = {f"logo{k}": folder / f"logo{k}.png" for k in range(3)}
    for k, path in enumerate(paths.values()):
        logo(k).save(path)
    return paths


def short_loop(folder: Path) -> Path:
    showing = Showing(logo(0), 1, 2, (300, 200), 140)
    return write_video(folder / "loop.mp4", frames(4, [showing]), group=RATE)


def latency(args: argparse.Namespace, server: MediaMtx) -> None:
    """Three logos in turn, 48 times, at every phase of the keyframes, over a panning picture."""
    starts = [10 + round((1.1 * k + k * 0.037 % 0.2) * RATE) / RATE for k in range(48)]
    showings = [
        Showing(
            logo(k % 3),
            start,
            start + 1,
            (250 + 380 * (k % 3), 200 + 80 * (k % 5)),
            180 - 90 * (k % 3 % 2),
        )
        for k, start in enumerate(starts)
    ]
    video = write_video(args.folder / "latency.mp4", frames(65, showings, HD, 100))
    with monitor(args.folder, {"cam": server.url("rtsp")}, logos(args.folder)) as watching:
        zero = broadcast(video, server.url("rtsp"), 65)
    delays = []
    for k, start in enumerate(starts):
        later = [e for e in watching.all("appeared", zero + start) if e["query"] == f"logo{k % 3}"]
        delays.append(later[0]["printed"] - zero - start if later else 99)
    median, most, worst = np.percentile(delays, [50, 95, 100])
    print(
        f"{len(delays)} appearances: median {median:.2f} s, 95% {most:.2f} s, worst {worst:.2f} s"
    )


def feeds(args: argparse.Namespace, server: MediaMtx) -> None:
    """All feeds show the same video at the same moment, so their peaks of work coincide."""
    video = args.video or args.folder / ("still.mp4" if args.still else "busy.mp4")
    if not video.exists():
        make = (
            (lambda p: write_video(p, passers_by(30)))
            if args.still
            else lambda p: moving(p, 30, HD)
        )
        repeated(video, make, 8)
    queries = {n: Path(p).absolute() for n, _, p in (q.partition("=") for q in args.query)}
    queries = queries or logos(args.folder)
    sources = {f"cam{k}": server.url("rtsp") for k in range(args.feeds)}
    with monitor(args.folder, sources, queries) as watching:
        time.sleep(4)
        before = sum(watching.process.cpu_times()[:2])
        zero = broadcast(video, server.url("rtsp"), args.seconds)
        busy = (sum(watching.process.cpu_times()[:2]) - before) / (time.time() - zero)
        memory, ended = watching.process.memory_info().rss >> 20, time.time()
        time.sleep(2)
    ready = {e["source"]: e["time"] for e in reversed(watching.all("source_ready"))}
    gaps = [
        e
        for e in watching.all("unwatched")
        if e["start"] >= ready.get(e["source"], 0) and unix(e) < ended - 1
    ]
    skipped = sum(gap["end"] - gap["start"] for gap in gaps)
    print(f"{args.feeds} feeds: {skipped:.1f} s unwatched, {busy:.2f} cores, {memory} MB")
    live = [
        e | {"start": unix(e, "start") - zero, "end": unix(e, "end") - zero}
        for e in watching.all("disappeared")
    ]
    (args.folder / "appearances.json").write_text(json.dumps(live))
    if args.compare:
        command = [COMMAND, "watch", str(video), *(f"-q{n}={p}" for n, p in queries.items())]
        filed = map(json.loads, subprocess.check_output(command, text=True).splitlines())
        found = [
            any(
                (e["source"], e["query"]) == (name, f["query"])
                and e["start"] < f["end"]
                and f["start"] < e["end"]
                for e in live
            )
            for f in filed
            if f["kind"] == "disappeared" and f["start"] > 3 and f["end"] < args.seconds
            for name in sources
        ]
        print(f"{sum(found)} of the {len(found)} appearances that the file gives were found live")


def recovery(args: argparse.Namespace, server: MediaMtx) -> None:
    """Seconds from a feed's return to `source_ready`, for each protocol."""
    video, udp = short_loop(args.folder), f"udp://127.0.0.1:{free_port()}"
    sources = {kind: server.url(kind) for kind in PROTOCOLS} | {"udp": f"{udp}?localaddr=127.0.0.1"}
    with ExitStack() as stack:
        camera = stack.enter_context(server.sender(video))
        direct = stack.enter_context(sender(video, "-f", "mpegts", f"{udp}?pkt_size=1316"))
        watching = stack.enter_context(monitor(args.folder, sources, logos(args.folder)))
        faults = {
            "senders killed": ([camera.kill, direct.kill], [camera.start, direct.start]),
            "senders frozen": ([camera.freeze, direct.freeze], [camera.thaw, direct.thaw]),
            "server killed": ([server.kill, camera.kill], [server.start, camera.start]),
            "server frozen": ([server.freeze], [server.thaw]),
        }
        for name, (failures, mends) in faults.items():
            time.sleep(7)
            for fail in failures:
                fail()
            time.sleep(12)
            back = time.time()
            for mend in mends:
                mend()
            time.sleep(6)
            ready = {e["source"]: e["printed"] - back for e in watching.all("source_ready", back)}
            print(
                f"{name}:",
                ", ".join(f"{kind} {after:.1f} s" for kind, after in sorted(ready.items())),
            )


def soak(args: argparse.Namespace, server: MediaMtx) -> None:
    """Four protocols, with a journal, clips and a sink. The sender is killed once a minute."""
    more = """stages = ["sample", "embed", "match", "verify", "track", "clip"]
    sinks = [{ use = "jsonl", path = "events.jsonl" }]
    journal = { max_gb = 0.05 }"""
    sources = {kind: server.url(kind) for kind in PROTOCOLS}
    with (
        server.sender(short_loop(args.folder)) as camera,
        monitor(args.folder, sources, logos(args.folder), more) as watching,
    ):
        for minute in range(1, args.seconds // 60 + 1):
            time.sleep(57)
            own, ready = watching.process, len(watching.all("source_ready"))
            figures = f"{own.memory_info().rss >> 20} MB, "
            figures += f"{own.num_threads()} threads, {own.num_fds()} descriptors"
            print(
                f"minute {minute}: {figures}, {ready} connections, {len(watching.events)} events",
                flush=True,
            )
            camera.kill()
            time.sleep(3)
            camera.start()


def main() -> None:
    parts = {part.__name__: part for part in (latency, feeds, recovery, soak)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=parts)
    parser.add_argument("folder", type=lambda text: Path(text).absolute())
    parser.add_argument("--feeds", type=int, default=4)
    parser.add_argument("--seconds", type=int)
    parser.add_argument("--still", action="store_true", help="a fixed camera with passers-by")
    parser.add_argument("--video", type=Path)
    parser.add_argument("-q", "--query", action="append", default=[])
    parser.add_argument("--compare", action="store_true", help="with the same video as a file")
    args = parser.parse_args()
    args.seconds = args.seconds or (1800 if args.part == "soak" else 60)
    args.folder.mkdir(parents=True, exist_ok=True)
    with MediaMtx(args.folder) as server:
        parts[args.part](args, server)


if __name__ == "__main__":
    main()
