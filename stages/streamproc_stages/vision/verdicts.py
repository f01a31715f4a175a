"""Decides which of one query's candidates are instances of it, and how surely."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch

from streamproc_stages.models.describer import Describer
from streamproc_stages.models.judge import log_odds, reviewed
from streamproc_stages.vision.artwork import Artwork
from streamproc_stages.vision.colour import colour_agreement
from streamproc_stages.vision.evidence import Evidence, Examiner
from streamproc_stages.vision.geometry import Bytes, Floats, share_within, size_of
from streamproc_stages.vision.pyramid import Pyramid
from streamproc_stages.vision.tasks import Task, together

# The judge is fitted where one candidate in a few is right. In video it is one in hundreds.
_PRIOR_LOG_ODDS = -1.5
# The judge's log odds between which a second opinion is sought. A ranking seeks it further down.
_HOPELESS, _DOUBTFUL, _SURE = -5.5, -1.5, 3.0
_MOST_RISE = 1.0
_NEAR_MISS = -1.25  # too low to be followed, but still ranked above what is nothing like it
_SAME_INSTANCE = 0.6  # share of an outline that lies inside a better one
_LONGER_WORD_SLACK = 0.12  # in the cosine of edges
_LEAST_COLOUR = 0.5
_COLOUR_WEIGHT = 4.0  # in log odds, when an example and a negative are told apart


@dataclass(frozen=True)
class Verdict:
    frame: Pyramid
    picture: int
    evidence: Evidence
    log_odds: float

    @property
    def colour(self) -> float:
        return colour_agreement(self.evidence.drawing, self.evidence.crop)

    def settles(self, picture: int, outline: Floats) -> bool:
        """Whether a candidate could add nothing to this verdict."""
        return picture == self.picture and self.log_odds > _SURE and self._holds(outline)

    def lies_in(self, other: "Verdict") -> bool:
        return other._holds(self.evidence.outline)

    def _holds(self, outline: Floats) -> bool:
        return share_within(outline, self.evidence.outline) > _SAME_INSTANCE


class Jury:
    """The first `examples` of `pictures` show the query; the rest are its negatives."""

    def __init__(
        self, model: Describer, pictures: Sequence[Artwork], examples: int, colour: bool
    ) -> None:
        self._examiners = [Examiner(model, picture) for picture in pictures]
        self._examples, self._colour = examples, colour

    def weigh(
        self, rgb: Bytes, candidates: Sequence[tuple[int, Floats]], least: float
    ) -> Task[list[Verdict]]:
        """One verdict for each distinct instance that might score `least`, best first."""
        if not candidates:
            return []
        # The likeliest first: if it is sure, the other guesses at its place need no verdict.
        first = yield from self._verdict(Pyramid(rgb, candidates[0][1]), *candidates[0], least)
        rest = [
            self._verdict(Pyramid(rgb, outline), picture, outline, least)
            for picture, outline in candidates[1:]
            if not (first and first.settles(picture, outline))
        ]
        verdicts = list(filter(None, [first, *(yield from together(rest))]))
        negatives = [v for v in verdicts if v.picture >= self._examples]
        kept: list[Verdict] = []
        for verdict in sorted(verdicts, key=lambda v: -v.log_odds):
            if (
                verdict.picture < self._examples
                and not any(verdict.lies_in(other) or other.lies_in(verdict) for other in kept)
                and not (self._colour and verdict.colour < _LEAST_COLOUR)
                and not (yield from self._is_overruled(verdict, negatives, least))
            ):
                kept.append(verdict)
        return kept

    def _verdict(
        self, frame: Pyramid, picture: int, outline: Floats, least: float
    ) -> Task[Verdict | None]:
        evidence = yield from self._examiners[picture].examine(frame, outline, least)
        if evidence is None:
            return None
        odds = float(log_odds("verdict", torch.from_numpy(evidence.measures)))
        if (_DOUBTFUL if least else _HOPELESS) < odds < _SURE:
            opinions = yield from self._examiners[picture].opinion.measure(frame, evidence.pose)
            # Look-alikes share colours and textures, so it can tip the balance, but not carry it.
            odds = min(reviewed(odds, opinions), max(odds, -0.5) + _MOST_RISE)
        if evidence.is_detailed or evidence.is_plain_to_see:
            # One wrong letter, or other small print on a slide: only the comparer notices those.
            odds = min(odds, max(2 * evidence.closest_look - 0.5, _NEAR_MISS))
        return Verdict(frame, picture, evidence, odds + _PRIOR_LOG_ODDS)

    def _is_overruled(self, verdict: Verdict, proposed: list[Verdict], least: float) -> Task[bool]:
        """Whether a negative explains the same place better."""
        outline = verdict.evidence.outline
        in_its_place = yield from together(
            self._verdict(
                verdict.frame, picture, self._examiners[picture].fitted_into(outline), least
            )
            for picture in range(self._examples, len(self._examiners))
        )
        for rival in filter(None, [*proposed, *in_its_place]):
            if size_of(rival.evidence.outline) > 1.15 * size_of(outline):
                # A longer word explains more than the shorter one in it, if all of it is there.
                shortfall = verdict.evidence.edge_agreement - rival.evidence.edge_agreement
                wins = rival.log_odds > 0 and shortfall < _LONGER_WORD_SLACK
            else:
                colours = _COLOUR_WEIGHT * (rival.colour - verdict.colour)
                wins = rival.log_odds + colours > verdict.log_odds
            if wins and verdict.lies_in(rival):
                return True
        return False
