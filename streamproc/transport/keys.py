"""CURVE keys. A folder holds a machine's secret key, and the public keys that it accepts."""

import os
import struct
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

import zmq
from zmq.utils import z85

from streamproc.core.errors import UsageError

PUBLIC, SECRET = ".public", ".secret"


@dataclass(frozen=True)
class Keys:
    secret: bytes = field(repr=False)
    folder: Path | None = None
    """Where other parties' public keys are. Without one, they all share this key."""

    @classmethod
    def load(cls, path: Path) -> "Keys":
        if path.suffix != SECRET:
            raise UsageError(f"{path}: give a {SECRET} file that `streamproc keys` has made")
        return cls(_read(path), path.parent)

    @classmethod
    def shared(cls) -> "Keys":
        return cls(zmq.curve_keypair()[1])

    @property
    def public(self) -> bytes:
        return zmq.curve_public(self.secret)

    def public_of(self, name: str) -> bytes:
        return _read(self.folder / f"{name}{PUBLIC}") if self.folder else self.public

    def owner_of(self, public: bytes) -> str | None:
        """The folder is read each time, so that keys can be added and withdrawn while running."""
        if not self.folder:
            return "this run" if public == self.public else None
        for path in self.folder.glob(f"*{PUBLIC}"):
            with suppress(UsageError):
                if _read(path) == public:
                    return path.stem
        return None


def make_keys(folder: Path, name: str) -> None:
    """Raises `FileExistsError` and leaves the key as it is, if there is one of that name."""
    folder.mkdir(0o700, parents=True, exist_ok=True)
    paths = folder / f"{name}{PUBLIC}", folder / f"{name}{SECRET}"
    for path, key, mode in zip(paths, zmq.curve_keypair(), (0o644, 0o600), strict=True):
        with os.fdopen(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode), "wb") as file:
            file.write(key + b"\n")


def _read(path: Path) -> bytes:
    try:
        key = path.read_text("utf-8-sig").strip().encode()
        if len(z85.decode(key)) == 32:
            return key
    except OSError as error:
        raise UsageError(f"{path}: {error.strerror}") from None
    except (KeyError, ValueError, struct.error):
        pass
    raise UsageError(f"{path}: it is not a key")
