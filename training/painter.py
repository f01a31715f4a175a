"""Paint marks and backdrops as cameras and broadcasts show them."""

from typing import Any, SupportsInt

import cv2
import numpy as np
from numpy.typing import NDArray

from training.assets import Assets, Picture

Floats = NDArray[Any]  # float32; a layer is premultiplied RGBA from 0 to 1
LUMA = np.array([0.3, 0.55, 0.15], np.float32)


def premultiplied(mark: Picture) -> Floats:
    return cv2.cvtColor(mark, cv2.COLOR_RGBA2mRGBA).astype(np.float32) / 255


def over(layer: Floats, ground: Floats) -> Floats:
    """`layer` on an RGB picture or a plain colour."""
    return np.asarray(layer[..., :3] + (1 - layer[..., 3:]) * ground, np.float32)


def tinted(alpha: Floats, colour: Floats) -> Floats:
    return np.asarray(alpha[..., None] * np.append(colour, 1).astype(np.float32))


def mean_colour(layer: Floats) -> Floats:
    total = np.array(cv2.sumElems(layer), np.float32)
    return np.asarray(total[:3] / max(total[3], 1e-3))


def resized(picture: Floats, scale: float) -> Floats:
    size = [max(round(side * scale), 2) for side in picture.shape[1::-1]]
    return cv2.resize(
        picture, size, interpolation=cv2.INTER_AREA if scale < 0.7 else cv2.INTER_LINEAR
    )


class Painter:
    def __init__(self, assets: Assets, *seed: int) -> None:
        self.assets = assets
        self.rng = np.random.default_rng(seed)

    def chance(self, probability: float) -> bool:
        return self.rng.random() < probability

    def between(self, low: float, high: float) -> float:
        return low + (high - low) * self.rng.random()

    def spread(self, low: float, high: float) -> float:
        """Uniform in the logarithm."""
        return float(low * (high / low) ** self.rng.random())

    def pick(self, pictures: list[Picture]) -> Picture:
        return pictures[self.rng.integers(len(pictures))]

    def colour(self, against: Floats | None = None) -> Floats:
        """A random colour that can be told from `against`."""
        while True:
            grey, vivid = self.rng.beta(0.5, 0.5), self.rng.random() ** 1.5
            colour = (grey * (1 - vivid) + self.rng.beta(0.6, 0.6, 3) * vivid).astype(np.float32)
            if against is None or abs((colour - against) @ LUMA) > self.between(0.15, 0.4):
                return np.asarray(colour)

    def mark(self) -> tuple[Floats, bool]:
        """A logo-like layer, and whether it has one colour."""
        kind = self.rng.random()
        if kind < 0.32:
            pictures = self.assets.emblems if kind < 0.22 else self.assets.things
            return premultiplied(self.pick(pictures)), False
        pictures = self.assets.icons if self.chance(0.5) else self.assets.words
        alpha = self.pick(pictures)[..., 3].astype(np.float32) / 255
        if self.chance(0.15):
            alpha = self._with_word(alpha)
        ink = self.colour()
        return (self._badge(alpha, ink), False) if self.chance(0.15) else (tinted(alpha, ink), True)

    def _with_word(self, alpha: Floats) -> Floats:
        word = self.pick(self.assets.words)[..., 3].astype(np.float32) / 255
        word = resized(word, self.between(0.6, 1.1))
        beside = word.shape[0] < alpha.shape[0] and alpha.shape[1] < 130 and self.chance(0.5)
        parts = [part.T if beside else part for part in (alpha, word)]
        width = max(part.shape[1] for part in parts)
        spare = [width - part.shape[1] for part in parts]
        joined = np.vstack(
            [np.pad(p, ((4, 4), (s // 2, s - s // 2))) for p, s in zip(parts, spare, strict=True)]
        )[4:-4]
        return np.ascontiguousarray(joined.T if beside else joined)

    def _badge(self, alpha: Floats, ink: Floats) -> Floats:
        alpha = np.pad(alpha, int(self.between(10, 26)))
        height, width = alpha.shape
        shape = np.ones_like(alpha)
        if self.chance(0.6):
            shape = np.zeros_like(alpha)
            cv2.ellipse(shape, ((width / 2, height / 2), (width, height), 0), 1, -1)
        return tinted(alpha, ink) + tinted(shape * (1 - alpha), self.colour(ink))

    def backdrop(self, height: int, width: int) -> Floats:
        """A piece of a photo, strewn with things, lettering, panels and stripes."""
        photo = self.pick(self.assets.photos)
        zoom = min(self.spread(0.6, 4), photo.shape[0] / height, photo.shape[1] / width)
        rows, columns = int(height * zoom), int(width * zoom)
        top, left = (
            self.rng.integers(n + 1) for n in np.subtract(photo.shape[:2], (rows, columns))
        )
        piece = cv2.resize(photo[top : top + rows, left : left + columns], (width, height))
        piece = np.ascontiguousarray(
            piece[..., self.rng.permutation(3)] if self.chance(0.4) else piece
        )
        clutter = self.rng.choice([0, 0.3, 1, 2]) * height * width / 12_000
        for _ in range(self.rng.poisson(clutter)):
            self._draw_shapes(piece)
        picture = piece.astype(np.float32) / 255
        for _ in range(self.rng.poisson(clutter)):
            if self.chance(0.6):
                layer = resized(premultiplied(self.pick(self.assets.things)), self.spread(0.3, 2))
            else:
                alpha = self.pick(self.assets.words)[..., 3].astype(np.float32) / 255
                layer = tinted(resized(alpha, self.spread(0.2, 1)), self.colour())
            self.paste(
                picture, layer, self.rng.integers(-40, height), self.rng.integers(-40, width)
            )
        return picture

    def _draw_shapes(self, picture: Floats) -> None:
        colour = (self.colour() * 255).tolist()
        at = self.rng.random(2) * picture.shape[1::-1]
        angle = self.rng.choice([0, 90, self.between(0, 180)]) + self.between(-4, 4)
        size = self.spread(1.5, 60), self.spread(6, 200)
        step = np.array([np.cos(np.radians(angle)), np.sin(np.radians(angle))]) * (size[0] * 2 + 2)
        round_ = self.chance(0.15)
        for repeat in range(self.rng.choice([1, 1, 2, 8])):
            box = tuple(at + step * repeat), size, float(angle)
            if round_:
                cv2.ellipse(
                    picture, (box[0], (size[0] * 1.5, size[0] * 2), box[2]), colour, 2, cv2.LINE_AA
                )
            else:
                cv2.fillConvexPoly(
                    picture, cv2.boxPoints(box).astype(np.int32), colour, cv2.LINE_AA
                )

    @staticmethod
    def paste(picture: Floats, layer: Floats, top: SupportsInt, left: SupportsInt) -> None:
        top, left = int(top), int(left)
        layer = layer[max(-top, 0) :, max(-left, 0) :]
        region = picture[max(top, 0) :, max(left, 0) :][: layer.shape[0], : layer.shape[1]]
        region[:] = over(layer[: region.shape[0], : region.shape[1]], region)

    def dressed(self, layer: Floats, one_colour: bool, ground: Floats) -> Floats:
        """A placed mark, restyled and put on `ground`: bare, outlined or on a panel."""
        alpha, style = np.ascontiguousarray(layer[..., 3]), self.rng.random()
        behind = np.array(cv2.mean(ground)[:3], np.float32)
        if one_colour:
            if self.chance(0.3):  # a bolder or lighter cut
                alpha = np.clip(
                    cv2.GaussianBlur(alpha, (0, 0), 0.7) * 1.6 - self.between(0, 0.5), 0, 1
                )
            layer = tinted(alpha, self.colour(behind if style < 0.35 else None))
        elif self.chance(0.08):
            layer = np.dstack([alpha[..., None] - layer[..., :3], alpha])
        elif self.chance(0.2):
            layer = np.ascontiguousarray(layer[..., [*self.rng.permutation(3), 3]])
        ink = mean_colour(layer)
        if style < 0.3 and abs((ink - behind) @ LUMA) > 0.12:
            return over(layer * self.between(0.7, 1), ground)
        if style < 0.55:
            rim = cv2.GaussianBlur(
                cv2.dilate(alpha, np.ones((3, 3))), (0, 0), self.between(0.5, 1.5)
            )
            if self.chance(0.25):  # a shadow
                rim = np.roll(rim, self.rng.integers(-2, 3, 2), (0, 1))
            layer = layer + tinted(rim * (1 - alpha), self.colour(ink))
            return over(layer * min(self.between(0.6, 1.2), 1), ground)
        panel = np.zeros(alpha.shape, np.uint8)
        if (points := cv2.findNonZero((alpha > 0.2).astype(np.uint8))) is not None:
            centre, size, angle = cv2.minAreaRect(points)
            margin = self.spread(0.1, 1.5) * np.sqrt(size[0] * size[1])
            corners = cv2.boxPoints((centre, (size[0] + margin, size[1] + margin), angle))
            cv2.fillConvexPoly(panel, corners.astype(np.int32), 255, cv2.LINE_AA)
        ground = over(tinted(panel.astype(np.float32) / 255, self.colour(ink)), ground)
        if self.chance(0.25):  # lettering next to the mark
            word = self.pick(self.assets.words)[..., 3].astype(np.float32) / 255
            lettering = np.zeros((*alpha.shape, 3), np.float32)
            word = resized(word, self.between(0.25, 0.7) * len(alpha) / 80)
            self.paste(lettering, tinted(word, np.ones(3)), *self.rng.integers(-20, len(alpha), 2))
            x, y, width, height = cv2.boundingRect((alpha > 0.2).astype(np.uint8))
            lettering[max(y - 2, 0) : y + height + 2, max(x - 2, 0) : x + width + 2] = 0
            ground = over(tinted(lettering[..., 0], ink), ground)
        return over(layer, ground)

    def filmed(self, picture: Floats, blur: float = 1.3) -> Floats:
        """Uneven light, a colour cast, defocus and motion blur."""
        grey = self.between(0, 0.8) if self.chance(0.3) else 0
        mix = (np.eye(3) * (1 - grey) + LUMA * grey) * self.rng.uniform(0.85, 1.15, (3, 1))
        contrast = self.spread(0.25, 1.1) if self.chance(0.5) else 1
        picture = np.asarray(cv2.transform(picture, mix * contrast), np.float32)
        if self.chance(0.6):
            light = self.rng.uniform(0.5, 1.2, (3, 3, 1)).astype(np.float32).repeat(3, 2)
            picture *= cv2.resize(light, picture.shape[1::-1])
        picture += self.between(0, max(1 - contrast, 0.05)) * self.rng.random()
        if self.chance(0.3):
            picture = cv2.pow(np.maximum(picture, 1e-4), self.spread(0.6, 1.8))
        if self.chance(0.12):
            streak = np.zeros((7, 7), np.float32)
            x, y = self.rng.integers(-3, 4, 2).tolist()
            cv2.line(streak, (3 - x, 3 - y), (3 + x, 3 + y), 1)
            picture = cv2.filter2D(picture, -1, streak / streak.sum())
        return cv2.GaussianBlur(picture, (0, 0), 0.25 + blur * self.rng.random() ** 2)

    def cover(self, picture: Floats, centre: Floats, size: float) -> None:
        """Put a bar in front of part of something `size` pixels across."""
        at = centre + self.rng.uniform(-0.5, 0.5, 2) * size
        angle = self.between(0, 180) if self.chance(0.5) else 0
        corners = cv2.boxPoints((tuple(at), (size * self.between(0.1, 0.4), size * 2), angle))
        cv2.fillConvexPoly(picture, corners.astype(np.int32), self.colour().tolist())

    def compressed(self, picture: Floats) -> Picture:
        """Sensor noise and a lossy codec."""
        if self.chance(0.4):
            noise = self.rng.standard_normal((*picture.shape[:2], 1), np.float32)
            picture = picture + noise * self.between(0, 0.02)
        settings = [cv2.IMWRITE_JPEG_QUALITY, int(self.between(25, 95))]
        # Shifted, so that the codec's blocks do not line up with the network's cells.
        shift = int(self.rng.integers(8))
        padded = np.pad(as_bytes(picture), ((shift, 0), (shift, 0), (0, 0)), "edge")
        decoded = cv2.imdecode(cv2.imencode(".jpg", padded, settings)[1], cv2.IMREAD_COLOR)
        return np.asarray(decoded)[shift:, shift:]

    def pose(self, turn: float, zoom: float, squeeze: float, slant: float = 0) -> Floats:
        """A random homography, within limits in degrees, log scale, log aspect and 1/pixels."""

        def rotation(angle: float) -> Floats:
            return np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])

        axis = rotation(self.between(0, np.pi) if self.chance(0.4) else 0)
        stretch = np.exp(self.between(-squeeze, squeeze) / 2 * np.array([1, -1]))
        warp = np.eye(3)
        warp[:2, :2] = rotation(np.radians(self.between(-turn, turn))) @ axis * stretch @ axis.T
        warp[:2, :2] *= np.exp(self.between(-zoom, zoom))
        warp[2, :2] = self.rng.uniform(-slant, slant, 2)
        return warp


def as_bytes(picture: Floats) -> Picture:
    return np.asarray(cv2.convertScaleAbs(np.maximum(picture, 0), alpha=255), np.uint8)


def shift(x: float, y: float) -> Floats:
    return np.array([[1, 0, x], [0, 1, y], [0, 0, 1]])
