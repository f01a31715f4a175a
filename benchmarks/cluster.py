"""Measure workers that join over TCP, with keys, on loopback.

python -m benchmarks.cluster engine FOLDER
python -m benchmarks.cluster stages FOLDER VIDEO -q NAME=IMAGE ... [--jpeg QUALITY] [--count-bytes]
"""

import argparse
import os
import subprocess
import time
from contextlib import ExitStack
from pathlib import Path

import psutil

from benchmarks import waiting
from benchmarks.link import Link
from benchmarks.monitor import COMMAND
from examples.servers import Program, free_port
from streamproc import Network, Pipeline


def worker(folder: Path, port: int, *flags: object) -> Program:
    key = folder / "worker.secret"
    return Program(
        [COMMAND, "worker", *flags, "--connect", f"tcp://127.0.0.1:{port}", "--key", key]
    )


def rate(folder: Path, replicas: int, seconds: float, delay: float, frames: int) -> float:
    """Calls a second, once every worker has joined."""
    network = Network(listen="tcp://127.0.0.1:0", key=folder / "runner.secret")
    options = {"wait": {"seconds": seconds}}
    pipeline = Pipeline(stages=waiting.LINE, workers={"wait": 0}, options=options, network=network)
    flags = ["wait", "--stages", ",".join(waiting.LINE), "--set", f"wait.seconds={seconds}"]
    with pipeline.start() as run, ExitStack() as stack:
        port = Link(run.ports["listen"], delay).port if delay else run.ports["listen"]
        for _ in range(replicas):
            stack.enter_context(worker(folder, port, *flags))
        while run.workers["wait"] < replicas:
            time.sleep(0.05)
        started = time.perf_counter()
        run.add_source("frames", str(frames))
        list(run.events())
        return frames / (time.perf_counter() - started)


def engine(args: argparse.Namespace) -> None:
    print(f"small calls: {rate(args.folder, 1, 0, 0, 20_000):.0f} a second")
    one, eight = rate(args.folder, 1, 0.02, 0, 250), rate(args.folder, 8, 0.02, 0, 4000)
    delayed = rate(args.folder, 8, 0.02, 0.05, 4000)
    print(f"simulated, 20 ms a call: {one:.1f} a second; 8 replicas give {eight / one:.2f}x that")
    print(f"50 ms of delay each way costs {1 - delayed / eight:.1%}")


def watched(*arguments: object) -> tuple[str, float]:
    """Its events, and its CPU seconds."""
    process = subprocess.Popen(
        [COMMAND, "watch", *map(str, arguments)], stdout=subprocess.PIPE, text=True
    )
    assert process.stdout
    events, usage = process.stdout.read(), os.wait4(process.pid, 0)[2]
    return events, usage.ru_utime + usage.ru_stime


def stages(args: argparse.Namespace) -> None:
    job, port = [args.video, *(f"-q{query}" for query in args.query)], free_port()
    flags = ["--listen", f"tcp://127.0.0.1:{port}", "--key", args.folder / "runner.secret"]
    links = {name: Link(port) for name in ("embed", "verify")}
    with ExitStack() as stack:
        workers = {
            name: stack.enter_context(
                worker(args.folder, link.port if args.count_bytes else port, name)
            )
            for name, link in links.items()
        }
        events, runner = watched(*job, *flags, "--workers", "embed=0,verify=0", "--jpeg", args.jpeg)
        spent = {
            name: sum(psutil.Process(own.process.pid).cpu_times()[:2])
            for name, own in workers.items()
        }
    (args.folder / "events.jsonl").write_text(events)
    print(f"CPU seconds: runner {runner:.1f},", ", ".join(f"{n} {s:.1f}" for n, s in spent.items()))
    if args.count_bytes:
        for name, link in links.items():
            print(f"{name}: {link.sent / 1e6:.1f} MB to it, {link.received / 1e6:.2f} MB back")
    else:
        alone, cpu = watched(*job)
        same = "the same" if alone == events else "other"
        extra = (runner + sum(spent.values())) / cpu - 1
        print(f"one process: {cpu:.1f}. TCP costs {extra:+.1%}, with {same} events")


def main() -> None:
    parts = {part.__name__: part for part in (engine, stages)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=parts)
    parser.add_argument("folder", type=lambda text: Path(text).absolute())
    parser.add_argument("video", nargs="?")
    parser.add_argument("-q", "--query", action="append", default=[])
    parser.add_argument("--jpeg", type=int, default=0)
    parser.add_argument("--count-bytes", action="store_true")
    args = parser.parse_args()
    subprocess.run([COMMAND, "keys", args.folder], check=True, stdout=subprocess.DEVNULL)
    waiting.register(args.folder)
    parts[args.part](args)


if __name__ == "__main__":
    main()
