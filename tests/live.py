"""Helps to test runs that go on until they are stopped."""

import json
import os
import shutil
import subprocess
import threading
import time
from contextlib import contextmanager
from datetime import datetime

import pytest
import trustme

from streamproc import Pipeline
from support import COMMAND

_INSTALL = {
    "ffmpeg": "apt install ffmpeg",
    "mediamtx": "micromamba install -c conda-forge mediamtx",
    "mosquitto": "apt install mosquitto",
    "ip": "apt install iproute2",
    "docker-compose": "micromamba install -c conda-forge docker-compose",
    "chromium": "apt install chromium",
    "etcd": "micromamba install -c conda-forge etcd",
    "kube-apiserver": "micromamba install -c conda-forge kubernetes-server",
    "kubectl": "micromamba install -c conda-forge kubernetes-client",
    "systemd-analyze": "apt install systemd",
}
UNHURRIED = ["--set", "decode.stall=30", "--set", "decode.max_lag=60"]
"""So that a busy machine neither loses a source nor skips its frames."""
os.environ["PATH"] += ":/usr/sbin"


def unable(reason):
    (pytest.fail if os.environ.get("STREAMPROC_SKIP_NOTHING") else pytest.skip)(reason)


def need(*programs):
    for program in programs:
        if not shutil.which(program):
            unable(f"needs {program}: {_INSTALL[program]}")


def until(condition, seconds=60):
    """What `condition` gives, once that is anything. The limit keeps a failure from hanging."""
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)
    return result


def held(start, file, stages="decode,sample,embed,match,verify,dawdle,hold,track"):
    """Flags with which a run waits at the time `start`, until `file` exists."""
    settings = f"hold.start={start}", f"hold.until={file}", f"dawdle.until={file}"
    return ["--stages", stages, *(f"--set={setting}" for setting in settings)]


def unix(event):
    return datetime.fromisoformat(event["utc"]).timestamp()


class Log:
    """Collects events, as dicts, on a thread."""

    def __init__(self, events):
        self.events, self._read, self.error = [], 0, None
        self._thread = threading.Thread(target=self._collect, args=[events], daemon=True)
        self._thread.start()

    def _collect(self, events):
        try:
            for event in events:
                self.events.append(event)
        except Exception as error:
            self.error = error

    def all(self, kind, **fields):
        return [e for e in list(self.events) if (fields | {"kind": kind}).items() <= e.items()]

    def next(self, kind, **fields):
        """The first such event after the one that was last asked for."""

        def found():
            assert not self.error
            later = enumerate(self.events[self._read :], self._read + 1)
            return next((k for k, e in later if (fields | {"kind": kind}).items() <= e.items()), 0)

        try:
            self._read = until(found)
        except AssertionError:
            raise AssertionError(f"no {kind} {fields}, {self.error=}, in {self.events}") from None
        return self.events[self._read - 1]

    def rewind_to(self, event):
        self._read = self.events.index(event) + 1

    def join(self):
        self._thread.join(90)
        assert not self._thread.is_alive()
        return self.events


@contextmanager
def monitoring(sources, queries, stall=30, **fields):
    options = fields.pop("options", {})
    options["decode"] = {"stall": stall, "max_lag": 30} | options.get("decode", {})
    with Pipeline(sources, queries, options=options, **fields).start() as run:
        log = Log(event.to_dict() for event in run.events())
        log.run = run
        yield log
    assert_pairs(log.join())


@contextmanager
def running(*arguments, prefix=(), **settings):
    """A streamproc process, with its events in `log` and its messages in `messages`."""
    command = [*prefix, COMMAND, *map(str, arguments)]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    process = subprocess.Popen(command, **pipes, **settings)
    process.log, process.messages = Log(map(json.loads, process.stdout)), Log(process.stderr).events
    process.has_said = lambda text: any(text in line for line in process.messages)
    try:
        yield process
    finally:
        process.kill()
        process.wait()
        print(*process.messages, sep="")


def assert_pairs(events):
    """No event is repeated, and each appeared has one disappeared after it."""
    assert len({event["id"] for event in events}) == len(events)
    order = {(e["kind"], e["appearance"]): k for k, e in enumerate(events) if "appearance" in e}
    for _, name in order:
        assert order["appeared", name] < order["disappeared", name]


def certificates(folder, host="127.0.0.1"):
    """Paths of a new authority's certificate, and of a key and certificate for `host`."""
    authority, paths = trustme.CA(), (folder / f"ca-{host}.pem", folder / f"{host}.pem")
    authority.cert_pem.write_to_path(paths[0])
    authority.issue_cert(host).private_key_and_cert_chain_pem.write_to_path(paths[1])
    return paths
