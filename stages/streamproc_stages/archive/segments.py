"""Segments: FAISS files that never change. Shards are sealed into them, and they are merged."""

import math
import mmap
import os
import secrets
import sqlite3
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, closing
from itertools import groupby
from pathlib import Path
from typing import Any

import faiss
import numpy as np

from streamproc import UsageError
from streamproc_stages.archive.codes import KEYFRAME, Ids, empty_index
from streamproc_stages.models.vocabulary import CODE_BYTES

MOST_UNSEALED = 400_000  # patches, which are all compared with every query
MOST_IN_SEGMENT = 12_000_000  # which bounds the memory that a merge takes
_MERGED_AT_ONCE = 4
_ID_BYTES = 8

Transaction = Callable[[], AbstractContextManager[sqlite3.Connection]]


def unpack(shards: Sequence[sqlite3.Row]) -> dict[str, Any]:
    """Their arrays, joined."""
    kinds = {"words": "<u2", "ids": "<i8", "codes": "u1", "scenes": "<i8", "vectors": "<f2"}
    joined = {
        key: np.frombuffer(b"".join(s[key] for s in shards), kind) for key, kind in kinds.items()
    }
    width = len(joined["vectors"]) // max(len(joined["scenes"]), 1)
    joined["vectors"] = joined["vectors"].reshape(len(joined["scenes"]), width)
    return joined | {"codes": joined["codes"].reshape(-1, CODE_BYTES)}


class Segment:
    """It stays readable after its files have been merged away, until it is closed."""

    def __init__(self, folder: Path, name: str) -> None:
        self.sizes, self.scenes, self.vectors = (
            np.load(folder / f"{name}.{kind}.npy", "r") for kind in ("sizes", "scenes", "vectors")
        )
        """How many patches each word has; the keyframes that have a vector; and those vectors."""
        self._lengths = self.sizes * np.int64(CODE_BYTES + _ID_BYTES)
        path = folder / f"{name}.faiss"
        if self._lengths.min() < 0 or self._lengths.sum() >= path.stat().st_size:
            raise UsageError(f"{path}: it is damaged")
        self._file = path.open("rb")

    def inverted(self, mapped: bool) -> Any:
        flags = faiss.IO_FLAG_MMAP | faiss.IO_FLAG_READ_ONLY if mapped else 0
        try:
            return faiss.read_index(f"/dev/fd/{self._file.fileno()}", flags)
        except RuntimeError:
            raise UsageError(f"{self._file.name}: it is damaged") from None

    def fetch(self, words: Ids) -> None:
        """Start to read just these words' lists. Left to page faults, ten times as much is read."""
        lengths, wanted = self._lengths, np.zeros(len(self._lengths), bool)
        wanted[words] = True
        with mmap.mmap(self._file.fileno(), 0, access=mmap.ACCESS_READ) as file:
            bounds = len(file) - lengths.sum() + np.r_[0, lengths.cumsum()]  # the lists come last
            runs = bounds[np.flatnonzero(np.diff(wanted, prepend=False, append=False))]
            for start, end in runs.reshape(-1, 2).tolist():
                page = (start - 1) // mmap.PAGESIZE * mmap.PAGESIZE
                file.madvise(mmap.MADV_WILLNEED, page, end - page)

    def close(self) -> None:
        self._file.close()


def write(folder: Path, index: Any, scenes: Any, vectors: Any) -> str:
    name = f"segment-{secrets.token_hex(8)}"
    sizes = np.array([index.invlists.list_size(word) for word in range(index.nlist)], np.int32)
    savers: dict[str, Callable[[Any], object]] = {
        "faiss": lambda file: faiss.write_index(index, f"/dev/fd/{file.fileno()}"),
        "sizes.npy": lambda file: np.save(file, sizes),
        "scenes.npy": lambda file: np.save(file, scenes),
        "vectors.npy": lambda file: np.save(file, vectors),
    }
    for suffix, save in savers.items():
        with (folder / f"{name}.{suffix}").open("wb") as file:
            save(file)
            file.flush()
            os.fsync(file.fileno())
    return name


def indexed(words: Any, ids: Any, codes: Any) -> Any:
    index = empty_index()
    index.add_sa_codes(np.hstack([words[:, None].view(np.uint8), codes]), ids)
    return index


class Tidier:
    """Each step writes a new segment, and then swaps it in by one transaction."""

    def __init__(self, folder: Path, transaction: Transaction) -> None:
        self._folder, self._transaction = folder, transaction

    def tidy(self, is_final: bool) -> None:
        faiss.omp_set_num_threads(1)
        self._seal(is_final)
        removals, segments = self._rows("rowid, * FROM removals"), self._rows("* FROM segments")
        for segment in segments:
            if own := [
                r
                for r in removals
                if r["first"] <= segment["last"] and segment["first"] <= r["last"]
            ]:
                self._rewrite([segment], own)
        with self._transaction() as db:
            db.executemany(
                "DELETE FROM removals WHERE rowid = ?", [(r["rowid"],) for r in removals]
            )
        while alike := self._to_merge():
            self._rewrite(alike, [])
        known = {segment["name"] for segment in self._rows("name FROM segments")}
        for path in self._folder.glob("segment-*"):
            if path.name.partition(".")[0] not in known:
                path.unlink()
        with self._transaction() as db:
            db.executescript("PRAGMA incremental_vacuum")

    def _rows(self, selection: str) -> list[sqlite3.Row]:
        with self._transaction() as db:
            return db.execute(f"SELECT {selection}").fetchall()

    def _seal(self, is_final: bool) -> None:
        """A small archive stays unsealed, and so is searched exactly."""
        ((patches,),) = self._rows("total(patches) FROM shards")
        is_large = bool(self._rows("1 FROM segments"))
        while patches >= MOST_UNSEALED or (patches and is_final and is_large):
            sizes = np.cumsum(
                [size for (size,) in self._rows("patches FROM shards ORDER BY first")]
            )
            count = max((sizes <= MOST_IN_SEGMENT).sum(), 1)
            shards = self._rows(f"* FROM shards ORDER BY first LIMIT {count}")
            patches, is_large = max(patches - sizes[count - 1], 0), True
            own = unpack(shards)
            index = indexed(own["words"], own["ids"], own["codes"])
            self._swap(
                "DELETE FROM shards WHERE first = :first",
                shards,
                index,
                own["scenes"],
                own["vectors"],
            )

    def _to_merge(self) -> list[sqlite3.Row]:
        def tier(segment: sqlite3.Row) -> int:
            return int(math.log(max(segment["patches"] / MOST_UNSEALED, 1), _MERGED_AT_ONCE))

        small = self._rows(
            f"* FROM segments WHERE patches < {MOST_IN_SEGMENT // _MERGED_AT_ONCE} ORDER BY patches"
        )
        tiers = (list(own)[:_MERGED_AT_ONCE] for _, own in groupby(small, tier))
        return next((own for own in tiers if len(own) == _MERGED_AT_ONCE), [])

    def _rewrite(self, segments: Sequence[sqlite3.Row], removals: Sequence[sqlite3.Row]) -> None:
        index, scenes, vectors = empty_index(), [], []
        for segment in segments:
            with closing(Segment(self._folder, segment["name"])) as old:
                other, numbers, own = old.inverted(mapped=False), old.scenes, old.vectors
            index.invlists.merge_from(other.invlists, 0)
            index.ntotal += other.ntotal
            stays = np.ones(len(numbers), bool)
            for removal in removals:
                stays &= (numbers < removal["first"]) | (numbers > removal["last"])
            if stays.any():
                scenes.append(numbers[stays])
                vectors.append(own[stays])
        for removal in removals:
            index.remove_ids(
                faiss.IDSelectorRange(removal["first"] << KEYFRAME, removal["last"] + 1 << KEYFRAME)
            )
        joined = [np.concatenate(own or [np.empty(0, int)]) for own in (scenes, vectors)]
        self._swap("DELETE FROM segments WHERE name = :name", segments, index, *joined)

    def _swap(self, deletion: str, old: Sequence[sqlite3.Row], index: Any, *scenes: Any) -> None:
        name = write(self._folder, index, *scenes) if index.ntotal or len(scenes[0]) else None
        with self._transaction() as db:
            db.executemany(deletion, map(dict, old))
            if name:
                span = min(row["first"] for row in old), max(row["last"] for row in old)
                db.execute("INSERT INTO segments VALUES (?, ?, ?, ?)", [name, *span, index.ntotal])
