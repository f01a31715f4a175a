"""Reads SRT through the system's ffmpeg, since PyAV's own FFmpeg is built without it."""

import os
import select
import shutil
import subprocess
from collections.abc import Generator
from functools import cache

from streamproc import UsageError


@cache
def find_ffmpeg() -> str:
    program = shutil.which("ffmpeg")
    listing = program and subprocess.run([program, "-protocols"], capture_output=True).stdout
    if not program or b"srt" not in (listing or b"").split():
        raise UsageError(
            "srt:// needs an ffmpeg with SRT on the PATH, such as Debian's: install one"
        )
    return program


def read_srt(url: str, timeout: float, stall: float) -> Generator[bytes, None, None]:
    """The video as MPEG-TS, until it ends or stalls."""
    limit = str(round(timeout * 1e6))  # so that it ends even if this process is killed
    command = [find_ffmpeg(), "-nostdin", "-timeout", limit, "-listen_timeout", limit]
    command += ["-analyzeduration", "500000", "-f", "mpegts", "-i", url, "-map", "0:v:0"]
    command += ["-c", "copy", "-flush_packets", "1", "-f", "mpegts", "-"]
    # Its messages hold the URL, with any passphrase. Ctrl-C is for the runner.
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, process_group=0
    ) as child:
        assert child.stdout
        waiting = select.poll()
        waiting.register(child.stdout)
        try:
            while waiting.poll(1000 * timeout) and (
                chunk := os.read(child.stdout.fileno(), 1 << 16)
            ):
                yield chunk
                timeout = stall
        finally:
            child.kill()
