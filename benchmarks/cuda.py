"""Check and time the CUDA path: python -m benchmarks.cuda

Without a GPU the same code runs on the CPU, on less input, and the targets are not judged.
It needs torch, torchvision, safetensors and OpenCV. Parts that need more say if that is missing.
Exits with 1 if a check fails or a target is missed.
"""

import copy
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from importlib.util import find_spec
from itertools import islice
from pathlib import Path

import numpy as np
import torch
from PIL import Image

from benchmarks.clips import logo, showings
from examples.footage import Picture, frames
from streamproc_stages.models.describer import Describer
from streamproc_stages.models.devices import choose_device, choose_precision
from streamproc_stages.models.solar import Solar
from streamproc_stages.vision.artwork import Artwork
from streamproc_stages.vision.grids import describe
from streamproc_stages.vision.proposer import Look, Proposal, Proposer
from streamproc_stages.vision.scenes import CompactScenes
from streamproc_stages.vision.solar_scenes import SolarScenes
from streamproc_stages.vision.tasks import finish, together
from streamproc_stages.vision.verdicts import Jury

DEVICE, CPU = choose_device("auto"), torch.device("cpu")
ON_GPU = DEVICE.type == "cuda"
SIZE, QUERIES, GATE = (1280, 720), 12, 0.2

Row = tuple[str, bool | None]
"""A finding, and whether it passes, if it is judged."""


def rate(work: Callable[[], object], count: int) -> float:
    """Items a second, for `work` that handles `count` and brings its results back."""
    work()
    started, rounds = time.perf_counter(), 0
    while (took := time.perf_counter() - started) < 5:
        work()
        rounds += 1
    return rounds * count / took


def keyframes() -> list[Picture]:
    return list(islice(frames(16, showings(16, SIZE), SIZE), 15, None, 30))


def solar() -> Iterator[Row]:
    torch.manual_seed(0)
    network = Solar().eval().requires_grad_(False)
    for name, weight in network.named_parameters():
        if name.endswith("bn3.weight"):  # keeps untrained activations finite
            weight.fill_(0.1)
    pictures, lines = (keyframes(), 576) if ON_GPU else (keyframes()[:2], 144)
    plain = SolarScenes(copy.deepcopy(network), DEVICE, torch.float32, lines)
    fast = SolarScenes(network, DEVICE, choose_precision("auto", DEVICE)[1], lines)
    alone = rate(lambda: [plain.vectors([picture]) for picture in pictures], len(pictures))
    batched = rate(lambda: fast.vectors(pictures), len(pictures))
    cosines = plain.vectors(pictures) @ fast.vectors(pictures).T
    yield (
        f"solar, seeded weights, {lines} lines: {batched:.1f} frames/s, "
        f"{batched / alone:.1f}x one at a time in float32 (target 5x)",
        batched >= 5 * alone if ON_GPU else None,
    )
    # An untrained network's vectors are all much alike, so each must also be nearest to its own.
    own = cosines.diagonal()
    yield (
        f"solar: least cosine to float32 {own.min():.5f} (target 0.999)",
        bool(own.min() >= 0.999 and (own >= cosines.max(0)).all()),
    )


class Compact:
    """What the embed, match and verify stages do, but for the FAISS search of scenes."""

    def __init__(self, model: Describer) -> None:
        flat = [Image.new("RGBA", logo(k).size, "white") for k in range(QUERIES)]
        pictures = [
            np.array(Image.alpha_composite(f, logo(k)))[..., :3] for k, f in enumerate(flat)
        ]
        artworks = [
            Artwork(rgb.copy(), (255, 255, 255), False, (0, 0, *rgb.shape[1::-1]))
            for rgb in pictures
        ]
        self._model, self._scenes = model, CompactScenes(model)
        self._proposer = Proposer(model, artworks, lambda _: {}, [False] * QUERIES)
        self._juries = [Jury(model, [art], 1, colour=False) for art in artworks]

    def propose(self, pictures: list[Picture]) -> list[list[Proposal]]:
        grids = describe(self._model, pictures, [[(0, 0, *SIZE)]] * len(pictures), thorough=False)
        tiles = self._scenes.tiles(pictures, grids)
        described = [Look(*both, (k,)) for k, both in enumerate(zip(grids, tiles, strict=True))]
        return self._proposer.propose(described, GATE, 4)

    def find(self, pictures: list[Picture]) -> list[tuple[int, int]]:
        """Each picture's number with that of each logo in it."""
        tasks = {}
        for k, proposals in enumerate(self.propose(pictures)):
            for query in {own.example for own in proposals}:
                places = [(0, own.outline) for own in proposals if own.example == query]
                tasks[k, query] = self._juries[query].weigh(pictures[k], places, 0.5)
        verdicts = zip(tasks, finish(together(tasks.values())), strict=True)
        return sorted(key for key, own in verdicts if own and own[0].log_odds > 0)


def compact() -> Iterator[Row]:
    pictures, fast = keyframes(), Compact(Describer(DEVICE, "auto"))
    matched = rate(lambda: fast.propose(pictures), len(pictures))
    yield (
        f"solar-compact, matching {QUERIES} queries: {matched:.0f} keyframes/s (target 1000)",
        matched >= 1000 if ON_GPU else None,
    )
    verified = rate(lambda: fast.find(pictures), len(pictures))
    yield f"with verify: {verified:.0f} keyframes/s", None
    found, exact = fast.find(pictures), Compact(Describer(CPU, "float32")).find(pictures)
    yield f"{len(found)} sightings, and {len(exact)} on the CPU in float32", found == exact != []


def scene_search() -> Iterator[Row]:
    from streamproc_stages.vision.scene_index import SceneIndex

    vectors = np.random.default_rng(0).standard_normal((2000, 2048), np.float32) / np.float32(45)
    index = SceneIndex(vectors, 0.5, DEVICE)
    searches = rate(lambda: index.search(vectors[7:13]), 1)
    yield (
        f"FAISS, 2,000 examples: {searches:.0f} frames/s",
        index.search(vectors[7:13]) == {7 + k: k for k in range(6)},
    )


def agree(ours: list[tuple[str, float, float]], theirs: list[tuple[str, float, float]]) -> bool:
    """The same appearances, with edges within a tenth of a second."""
    if not ours or [found[0] for found in ours] != [found[0] for found in theirs]:
        return False
    return np.allclose([found[1:] for found in ours], [found[1:] for found in theirs], atol=0.1)


def whole_runs() -> Iterator[Row]:
    import streamproc
    from examples.video import write_video
    from streamproc_stages.decode.container import has_nvdec

    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        video = write_video(folder / "clip.mp4", frames(40, showings(40, SIZE), SIZE))
        for k in range(QUERIES):
            logo(k).save(folder / f"{k}.png")
        settings: dict[str, dict[str, dict[str, object]]] = {
            "the CPU in float32": {"embed": {"device": "cpu", "precision": "float32"}},
            "the defaults": {},
        }
        if has_nvdec():
            settings["NVDEC"] = {"decode": {"nvdec": True}}
        else:
            yield "NVDEC: not run, since there is none", None
        results = []
        for label, options in settings.items():
            started = time.perf_counter()
            events = streamproc.watch(video, folder.glob("*.png"), options=options)
            results.append(
                sorted((e.query, e.start, e.end) for e in events if e.kind == "disappeared")
            )
            speed = 40 / (time.perf_counter() - started)
            yield (
                f"watch with {label}: {len(results[-1])} appearances, {speed:.1f}x real time",
                agree(results[-1], results[0]),
            )


def main() -> int:
    print(torch.cuda.get_device_name(DEVICE) if ON_GPU else "No GPU: running on the CPU")
    parts = {solar: [], compact: [], scene_search: ["faiss"], whole_runs: ["av", "faiss", "zmq"]}
    failed = False
    for part, packages in parts.items():
        if missing := [name for name in packages if not find_spec(name)]:
            print(f"      {part.__name__}: not run, for lack of {', '.join(missing)}")
            continue
        for finding, passed in part():
            print({True: "ok   ", False: "FAIL ", None: "     "}[passed], finding, flush=True)
            failed |= passed is False
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
