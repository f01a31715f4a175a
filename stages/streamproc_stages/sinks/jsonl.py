"""The `jsonl` sink."""

import json
import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from streamproc import Delivery, Sink, option


@dataclass(kw_only=True)
class JsonLines(Sink):
    """Append each event to a file, as one line of JSON. The file can be rotated at any time."""

    path: str = option("", "The file.", path=True)

    def __post_init__(self) -> None:
        super().__post_init__()
        if not self.path or not Path(self.path).parent.is_dir() or Path(self.path).is_dir():
            raise ValueError("path must name a file in a folder that exists")

    def batch_limit(self) -> int:
        return 256

    def write(self, deliveries: Sequence[Delivery]) -> None:
        lines = "".join(json.dumps(delivery.event.to_dict()) + "\n" for delivery in deliveries)
        with Path(self.path).open("a+b") as file:
            # A full disk or a crash may have cut the last line short. Its event comes again.
            if file.tell() and os.pread(file.fileno(), 1, file.tell() - 1) != b"\n":
                lines = "\n" + lines
            file.write(lines.encode())
            file.flush()
            os.fsync(file.fileno())
