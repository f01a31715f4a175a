"""Real servers and senders on loopback, to try, test and time live monitoring with."""

import secrets
import signal
import socket
import subprocess
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Self

_claims: list[socket.socket] = []


def free_port() -> int:
    """An even one, as RTP wants, from below the range that outgoing connections are given.

    The TCP port after it stays bound, so that no other caller, in any process, gets it too.
    """
    while True:
        port = 2 * secrets.choice(range(5000, 16000))
        with suppress(OSError), socket.create_server(("127.0.0.1", port)), socket.socket() as claim:
            claim.bind(("127.0.0.1", port + 1))
            _claims.append(claim.dup())
            return port


class Program:
    """A process that can be killed, frozen and started again."""

    def __init__(self, command: Sequence[object], port: int | None = None) -> None:
        """With a `port`, starting waits until it listens there."""
        self._command, self._port = [str(word) for word in command], port

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.kill()

    def start(self) -> None:
        quiet = subprocess.DEVNULL
        self.process = subprocess.Popen(self._command, stdin=quiet, stdout=quiet, stderr=quiet)
        while self._port:
            if self.process.poll() is not None:
                raise RuntimeError(f"{' '.join(self._command)} did not start")
            with socket.socket() as probe:
                if probe.connect_ex(("127.0.0.1", self._port)) == 0:
                    return
            time.sleep(0.02)

    def kill(self) -> None:
        self.process.kill()
        self.process.wait()

    def freeze(self) -> None:
        self.process.send_signal(signal.SIGSTOP)

    def thaw(self) -> None:
        self.process.send_signal(signal.SIGCONT)


def sender(video: Path, *output: str, start: float = 0) -> Program:
    """ffmpeg, playing `video` over and over in real time."""
    playing = ["-re", "-stream_loop", "-1", "-ss", start, "-i", video]
    return Program(["ffmpeg", "-nostdin", *playing, "-c", "copy", *output])


class MediaMtx(Program):
    """Serves what is published to it by RTSP, RTMP, HLS and SRT."""

    def __init__(self, folder: Path, certificate: Path | None = None, password: str = "") -> None:
        """`certificate` holds a key too, and turns TLS on. `password` is the user viewer's."""
        names = "rtsp", "rtsps", "rtmp", "rtmps", "hls", "srt"
        self._ports = {name: free_port() for name in names}
        self._is_encrypted = certificate is not None
        lines = [f"{name}Address: 127.0.0.1:{port}" for name, port in self._ports.items()]
        lines += ["rtspTransports: [tcp]", "hlsAlwaysRemux: true", "webrtc: false"]
        lines += ["readTimeout: 60s", "writeTimeout: 60s", "paths: {all_others: {}}"]
        if certificate:
            lines += ["rtspEncryption: optional", "rtmpEncryption: optional", "hlsEncryption: true"]
            for name in ("rtsp", "rtmp", "hls"):
                lines += [f"{name}ServerKey: {certificate}", f"{name}ServerCert: {certificate}"]
        if password:
            lines += [
                "authInternalUsers:",
                "- {user: any, permissions: [{action: publish}]}",
                f"- {{user: viewer, pass: '{password}', permissions: [{{action: read}}]}}",
            ]
        (settings := folder / f"mediamtx-{self._ports['hls']}.yml").write_text("\n".join(lines))
        super().__init__(["mediamtx", settings], self._ports["hls"])

    def url(self, kind: str, name: str = "cam") -> str:
        address = f"127.0.0.1:{self._ports[kind]}"
        if kind == "hls":
            return f"http{'s' * self._is_encrypted}://{address}/{name}/index.m3u8"
        return (
            f"srt://{address}?streamid=read:{name}"
            if kind == "srt"
            else f"{kind}://{address}/{name}"
        )

    def sender(self, video: Path, name: str = "cam", start: float = 0) -> Program:
        output = "-f", "rtsp", "-rtsp_transport", "tcp", self.url("rtsp", name)
        return sender(video, *output, start=start)
