"""The face filter: a whole stage in one small file, and a pattern for writing your own."""

from collections.abc import Sequence
from dataclasses import dataclass
from importlib.util import find_spec

from streamproc import BatchStage, Frame, Pixels, Queries, Sightings, option


@dataclass(kw_only=True)
class FaceFilter(BatchStage):
    """For queries with `face` set, keep only sightings in frames that show a face.

    It suits things that people wear. It detects frontal faces, and identifies no one.
    """

    needs = (Pixels, Sightings, Queries)
    gives = (Sightings,)
    stays_with_previous = True

    smallest: int = option(48, "Smallest face, in pixels of the working size.", least=24)

    def __post_init__(self) -> None:
        if not find_spec("skimage"):
            raise ValueError("it needs scikit-image, which the `faces` extra installs")

    def open(self) -> None:
        from skimage import data, feature

        self._cascade = feature.Cascade(data.lbp_frontal_face_cascade_filename())

    def process(self, frames: Sequence[Frame]) -> list[Sightings]:
        return [self._filtered(frame) for frame in frames]

    def _filtered(self, frame: Frame) -> Sightings:
        sightings, queries = frame[Sightings].items, frame[Queries].by_name
        regardless = tuple(s for s in sightings if not queries[s.query].face)
        if len(regardless) == len(sightings) or self._shows_a_face(frame[Pixels]):
            return frame[Sightings]
        return Sightings(regardless)

    def _shows_a_face(self, pixels: Pixels) -> bool:
        sizes = (self.smallest, self.smallest), (min(pixels.rgb.shape[:2]),) * 2
        return bool(self._cascade.detect_multi_scale(pixels.rgb, 1.2, 1, *sizes))
