"""Things that several test files use."""

import io
import json
import re
import subprocess
import sys
import threading
import time
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import streamproc
from examples.footage import Showing, emblem, frames, word_mark

COMMAND = str(Path(sys.executable).with_name("streamproc"))
ROOT = Path(__file__).parent.parent
ACME, GLOBEX = word_mark("ACME"), emblem(7)
SHOWINGS = [
    ("acme", Showing(ACME, 0.7, 2.3, (150, 250), 130, velocity=(90, -20))),
    ("globex", Showing(GLOBEX, 1.6, 4.2, (540, 70), 44)),
    ("acme", Showing(ACME, 4.8, 5.3, (400, 120), 90)),
]


def cli(*arguments, cwd=None):
    command = [COMMAND, *map(str, arguments)]
    return subprocess.run(command, cwd=cwd, capture_output=True, text=True, timeout=120)


def parsed(output):
    return [json.loads(line) for line in output.splitlines()]


def appearances(sources, queries, **settings):
    events = streamproc.watch(sources, queries, **settings)
    return [event for event in events if event.kind == "disappeared"]


def about(start, end, slack=0.07):
    return pytest.approx((start, end), abs=slack)


def spans(found):
    return [(event.start, event.end) for event in found]


def photo(path, *placings, size=(640, 360), seed=0):
    """Save a still. Each placing is (art, centre, width) or (art, centre, width, settings)."""
    showings = [Showing(p[0], 0, 1, p[1], p[2], **(p[3] if p[3:] else {})) for p in placings]
    Image.fromarray(next(frames(1, showings, size, seed=seed))).save(path)
    return path


def iou(a, b):
    shared = np.prod(np.clip(np.minimum(a[2:], b[2:]) - np.maximum(a[:2], b[:2]), 0, None))
    return shared / (sum((box[2] - box[0]) * (box[3] - box[1]) for box in (a, b)) - shared)


@contextmanager
def serving(handler, tls=None, port=0):
    """The address of an HTTP server on loopback."""
    quiet = type("Quiet", (handler,), {"log_message": lambda *_: None})
    with ThreadingHTTPServer(("127.0.0.1", port), quiet) as server:
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        try:
            yield f"127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


def files_of(folder):
    class Files(BaseHTTPRequestHandler):
        def do_GET(self):
            path = folder / self.path.partition("?")[0].lstrip("/")
            if not path.is_file():
                return self.send_error(404)
            content, span = path.read_bytes(), re.findall(r"\d+", self.headers.get("Range", ""))
            start, end = int((span or [0])[0]), int([*span[1:], len(content) - 1][0])
            self.send_response(206 if span else 200)
            self.send_header("Content-Range", f"bytes {start}-{end}/{len(content)}")
            self.send_header("Content-Length", end + 1 - start)
            self.end_headers()
            with suppress(OSError):
                self.wfile.write(content[start : end + 1])

    return Files


class Camera(BaseHTTPRequestHandler):
    """Ten JPEGs a second that show ACME, for a minute at most. /frozen stalls after one second."""

    def do_GET(self):
        picture = next(frames(1, [Showing(ACME, 0, 1, (300, 200), 140)]))
        Image.fromarray(picture).save(jpeg := io.BytesIO(), "JPEG")
        self.send_response(200)
        self.send_header("Content-Type", "multipart/x-mixed-replace; boundary=frame")
        self.end_headers()
        head = f"--frame\r\nContent-Type: image/jpeg\r\nContent-Length: {jpeg.tell()}\r\n\r\n"
        with suppress(ConnectionError):
            for number in range(600):
                self.wfile.write(head.encode() + jpeg.getvalue() + b"\r\n")
                time.sleep(30 if self.path == "/frozen" and number == 10 else 0.1)
