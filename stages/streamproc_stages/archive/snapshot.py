"""An archive's patches and vectors as they are at one moment, and the search for alike ones."""

import sqlite3
from collections.abc import Iterator
from concurrent.futures import Executor
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import faiss
import numpy as np
import torch

from streamproc import UsageError
from streamproc_stages.archive import segments
from streamproc_stages.archive.codes import SHRINKAGE, Ids, decode, words_near
from streamproc_stages.models.bank import sortable
from streamproc_stages.vision.geometry import Floats

_MOST_PROBES = 48  # words for each of a query's descriptors
_BUDGET = 10_000_000  # patches that one example is compared with in the segments
_PIECE = 2048


class Hits(NamedTuple):
    ids: Ids
    rows: Ids
    """Which of the descriptors that were asked about."""
    cosines: Floats


class Snapshot:
    def __init__(self, folder: Path, db: sqlite3.Connection) -> None:
        self._segments: list[segments.Segment] = []
        self.was_cut_short = False
        names, failed_with = None, None
        while names is None:
            with db:
                db.execute("BEGIN")
                names = [name for (name,) in db.execute("SELECT name FROM segments")]
                self._unsealed = segments.unpack(db.execute("SELECT * FROM shards").fetchall())
            try:
                self._segments = [segments.Segment(folder, name) for name in names]
            except (OSError, ValueError, EOFError):
                if names == failed_with:
                    raise UsageError(
                        f"{folder}: one of its segments is missing or damaged"
                    ) from None
                names, failed_with = None, names  # they have just been merged

    def close(self) -> None:
        for segment in self._segments:
            segment.close()

    def similar(self, cells: Floats, least: Floats, pool: Executor) -> Hits:
        """The patches whose cosine to one of `cells` exceeds its `least`."""
        scaled = np.asarray(cells / (SHRINKAGE * least[:, None]), np.float32)
        found = list(self._compare_all(scaled))
        if self._segments:
            probes = self._probes(cells)
            found += pool.map(lambda segment: _scan(segment, scaled, probes), self._segments)
        ids, rows, ratios = map(np.concatenate, zip(*found, strict=True))
        return Hits(ids, rows, ratios * least[rows])

    def scenes(self, vector: Floats, least: float) -> Iterator[tuple[int, float]]:
        """Keyframes whose vectors are that much like `vector`, with the cosines."""
        tables = [
            (self._unsealed["scenes"], self._unsealed["vectors"]),
            *((s.scenes, s.vectors) for s in self._segments),
        ]
        for numbers, vectors in tables:
            if len(numbers):
                cosines = (
                    torch.from_numpy(np.array(vectors)).float() @ torch.from_numpy(vector)
                ).numpy()
                yield from zip(
                    numbers[cosines > least].tolist(),
                    cosines[cosines > least].tolist(),
                    strict=True,
                )

    @cached_property
    def _decoded(self) -> list[torch.Tensor]:
        codes = self._unsealed["codes"]
        return [decode(codes[start : start + _PIECE]) for start in range(0, len(codes), _PIECE)]

    @cached_property
    def _sizes(self) -> Ids:
        """How many patches each word has."""
        return np.asarray(np.sum([segment.sizes for segment in self._segments], 0, np.int64))

    def _compare_all(self, scaled: Floats) -> Iterator[Hits]:
        yield Hits(np.empty(0, np.int64), np.empty(0, np.int64), np.empty(0, np.float32))
        for k, piece in enumerate(self._decoded):
            ratios = (piece @ torch.from_numpy(scaled).to(piece.dtype).T).flatten()
            one = sortable(ratios.new_ones(1)).item()
            found = np.flatnonzero(sortable(ratios).numpy() > one)
            patches, rows = np.divmod(found, len(scaled))
            yield Hits(
                self._unsealed["ids"][k * _PIECE + patches], rows, ratios[found].float().numpy()
            )

    def _probes(self, cells: Floats) -> Ids:
        """Each descriptor's nearest words, or -1 where the budget ends.

        Near words come before far ones, and rare words, which tell more, before common ones.
        """
        probes = words_near(cells, _MOST_PROBES)
        sizes = self._sizes[probes]
        order = np.argsort((sizes * np.arange(1, _MOST_PROBES + 1) ** 2).ravel(), kind="stable")
        dropped = order[sizes.ravel()[order].cumsum() > _BUDGET]
        probes.ravel()[dropped] = -1
        self.was_cut_short |= bool((probes[:, :3] < 0).any())
        return probes


def _scan(segment: segments.Segment, scaled: Floats, probes: Ids) -> Hits:
    faiss.omp_set_num_threads(1)
    index = segment.inverted(mapped=True)  # for this scan only, so that little stays in memory
    segment.fetch(probes[probes >= 0])
    index.nprobe, asked = probes.shape[1], np.flatnonzero((probes >= 0).any(1))
    limits, ratios, ids = index.range_search_preassigned(
        scaled[asked], 1.0, probes[asked], np.zeros(probes[asked].shape, np.float32)
    )
    return Hits(ids, np.repeat(asked, np.diff(limits).astype(int)), ratios)
