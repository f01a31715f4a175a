"""A monitor to measure, and a camera whose every frame has a known time of sending."""

import json
import subprocess
import sys
import threading
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path
from typing import Any

import av
import psutil

COMMAND = str(Path(sys.executable).with_name("streamproc"))
Event = dict[str, Any]


class Monitor:
    """`streamproc run`. Each event gets `printed`, the Unix time at which its line came."""

    def __init__(self, process: "subprocess.Popen[str]") -> None:
        self.process, self.events = psutil.Process(process.pid), list[Event]()
        self._lines = process.stdout or ()
        self.reader = threading.Thread(target=self._read, daemon=True)
        self.reader.start()

    def _read(self) -> None:
        for line in self._lines:
            self.events.append(json.loads(line) | {"printed": time.time()})

    def all(self, kind: str, since: float = 0) -> list[Event]:
        return [e for e in list(self.events) if e["kind"] == kind and e["printed"] >= since]


@contextmanager
def monitor(
    folder: Path, sources: Mapping[str, str], queries: Mapping[str, object], more: str = ""
) -> Iterator[Monitor]:
    lines = [more, *(f'sources."{name}" = "{url}"' for name, url in sources.items())]
    lines += [f'queries."{name}" = "{path}"' for name, path in queries.items()]
    (file := folder / "pipeline.toml").write_text("\n".join(lines))
    for old in folder.glob("pipeline.journal*"):
        old.unlink()
    command = [COMMAND, "run", str(file), "--journal", str(file.with_suffix(".journal"))]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        watching = Monitor(process)
        try:
            yield watching
        finally:
            process.terminate()
            watching.reader.join()


def unix(event: Event, field: str = "time") -> float:
    return float(datetime.fromisoformat(event["utc"]).timestamp() + event[field] - event["time"])


def broadcast(video: Path, url: str, seconds: float) -> float:
    """Send it once by RTSP, in real time. Returns the Unix time at which its time zero went out."""
    with av.open(str(video)) as source, av.open(url, "w", "rtsp", {"rtsp_transport": "tcp"}) as out:
        stream = out.add_stream_from_template(source.streams.video[0])
        out.start_encoding()
        zero = time.time() + 0.1
        for packet in source.demux(video=0):
            if packet.dts is None or (due := float(packet.dts * packet.time_base)) > seconds:
                break
            time.sleep(max(zero + due - time.time(), 0))
            packet.stream = stream
            out.mux(packet)
    return zero
