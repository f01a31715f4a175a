"""Follows a known instance into other frames, by asking the verifier about one place."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from streamproc import Decoded, Frame, Pixels, Probe, Sighting, Sightings
from streamproc_stages.parts import Candidate, Candidates
from streamproc_stages.vision.change import largest_step
from streamproc_stages.vision.follow import likely_outlines
from streamproc_stages.vision.geometry import bounds


@dataclass(frozen=True)
class Seen:
    """A sighting, and the picture that it was in."""

    sighting: Sighting
    pixels: Pixels
    time: float


@dataclass(frozen=True)
class Follower:
    probe: Probe
    hold: float

    def look(self, seen: Seen, frame: Frame) -> Seen | None:
        """The same instance in `frame`, however weak."""
        pixels = frame[Pixels] if Pixels in frame else frame[Decoded].pixels()
        known = seen.sighting
        outlines = likely_outlines(seen.pixels.rgb, known.outline, pixels.rgb)
        places = tuple(Candidate(known.query, known.example, outline) for outline in outlines)
        candidates = Candidates(places, self.hold)
        found = self.probe(frame.add(pixels, candidates), Sightings)[Sightings].items
        return Seen(max(found, key=lambda s: s.score), pixels, frame.time) if found else None

    def trace(self, seen: Seen, frames: Sequence[Frame], threshold: float) -> tuple[int, Seen]:
        """For how many of `frames`, nearest first, it stays in view; and its last sighting.

        Tries the far end first; then where the picture steps most; and then bisects.
        """
        reached, missed = 0, len(frames)
        index = len(frames) - 1
        guesses = _likely_edge(seen, frames)
        while reached < len(frames):
            found = self.look(seen, frames[index])
            if found and found.sighting.score >= threshold * self.hold:
                seen, reached = found, index + 1
                if reached > missed:  # that miss came from looking too far ahead
                    missed = len(frames)
            elif index == reached:
                break
            else:
                missed = index
            halfway = min((reached + missed) // 2, len(frames) - 1)
            index = next((k for k in guesses if reached <= k < missed), halfway)
        return reached, seen


def _likely_edge(seen: Seen, frames: Sequence[Frame]) -> Iterator[int]:
    """The two frames between which the picture changes most where the instance was."""
    thumbnails = [frame[Decoded].thumbnail() for frame in frames if Decoded in frame]
    if len(thumbnails) > 3 and len({planes.shape for planes in thumbnails}) == 1:
        share = bounds(seen.sighting.outline) / np.tile(seen.pixels.rgb.shape[1::-1], 2)
        after = largest_step(thumbnails, share)
        yield from (after - 1, after)
