"""The `archive` stage: what `index` and `search` call."""

import logging
from collections.abc import Generator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

from streamproc import (
    Bounds,
    Find,
    Holding,
    Library,
    Queries,
    StageSpec,
    Store,
    UsageError,
    cores,
    option,
    reading,
)
from streamproc_stages.archive import catalogue
from streamproc_stages.archive.writer import Writer


@dataclass(kw_only=True)
class Archive(Library):
    """Keep patches as visual words in FAISS inverted files, and search them."""

    patience: int = option(
        70, "Moments in a row without a query, after which its search ends.", least=1
    )

    def writer(self, folder: Path, line: Mapping[str, StageSpec]) -> Store:
        return Writer(folder, _fingerprint(line))

    def holdings(self, folder: Path) -> list[Holding]:
        with reading(folder), closing(catalogue.open_catalogue(folder)) as db:
            return [catalogue.holding(row) for row in db.execute("SELECT * FROM videos")]

    def remove(self, folder: Path, names: Sequence[str]) -> None:
        with closing(Writer(folder, None)) as writer:
            writer.remove(names)

    def search(
        self, folder: Path, queries: Queries, line: Mapping[str, StageSpec], bounds: Bounds
    ) -> Generator[Find, None, None]:
        with reading(folder), closing(catalogue.open_catalogue(folder)) as db:
            catalogue.check_model(db, folder, _fingerprint(line))
            from streamproc_stages.archive.examiner import Examiner
            from streamproc_stages.archive.search import Search
            from streamproc_stages.archive.snapshot import Snapshot

            snapshot, log = Snapshot(folder, db), logging.getLogger("streamproc")
            with (
                closing(snapshot),
                closing(Examiner(line)) as examiner,
                ThreadPoolExecutor(min(cores() + 1, 8)) as pool,
            ):
                search = Search(db, snapshot, examiner, pool, self.patience, bounds)
                for query in queries:
                    if not bounds.stopped.is_set():
                        yield from search.finds(query)
            if snapshot.was_cut_short:
                log.warning(
                    "the archive is so large that a query's commonest details were left out"
                )
            if count := db.execute(
                "SELECT count(*) FROM videos WHERE path NOT NULL AND NOT is_whole"
            ).fetchone()[0]:
                log.warning("%d of the archive's files are only partly indexed", count)


def _fingerprint(line: Mapping[str, StageSpec]) -> str:
    if "embed" not in line or not (fingerprint := line["embed"].build().descriptors_id()):
        raise UsageError("an archive needs the embed stage, and its weights")
    return str(fingerprint)
