"""Pictures that were added to a monitor's queries from the dashboard, kept beside its journal."""

import hashlib
import json
import shutil
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

Pictures = Mapping[str, Sequence[Path]]
_KINDS = ("examples", "negatives")


class Extras:
    def __init__(self, journal: Path) -> None:
        self._folder = journal.with_name(f"{journal.name}-queries")

    def __iter__(self) -> Iterator[tuple[str, Pictures]]:
        for label in sorted(self._folder.glob("*/name.json")):
            pictures = {kind: sorted(label.with_name(kind).glob("*.png")) for kind in _KINDS}
            yield json.loads(label.read_text()), pictures

    def add(self, name: str, pictures: Pictures) -> None:
        for kind in _KINDS:
            (self._of(name) / kind).mkdir(parents=True, exist_ok=True)
            for path in pictures.get(kind, ()):
                shutil.copy(path, self._of(name) / kind)
        (self._of(name) / "name.json").write_text(json.dumps(name))

    def remove(self, name: str) -> None:
        shutil.rmtree(self._of(name), ignore_errors=True)

    def _of(self, name: str) -> Path:
        return self._folder / hashlib.blake2b(json.dumps(name).encode(), digest_size=8).hexdigest()
