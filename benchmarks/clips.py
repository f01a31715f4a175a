"""The logos and scenes that the benchmarks use. None of them is in the training data."""

from PIL import Image

from examples.footage import Showing, emblem, word_mark

_SYLLABLES = ["Ka", "Bro", "Zen", "Mi", "Tur", "Vel", "Do", "Quin", "Hal", "Fo"]
_ENDINGS = ["rix", "mond", "ta", "lux", "gen"]


def logo(number: int) -> Image.Image:
    """One of a hundred: emblems and word marks in turn."""
    if number % 2:
        return emblem(1000 + number)
    start, end = divmod(number // 2, len(_ENDINGS))
    return word_mark(_SYLLABLES[(start + 3 * end) % len(_SYLLABLES)] + _ENDINGS[end])


def showings(seconds: float, size: tuple[int, int]) -> list[Showing]:
    """Every four seconds, one of the first ten logos crosses the picture for two."""
    width, height = size
    return [
        Showing(
            logo(n % 10),
            4 * n + 1,
            4 * n + 3,
            (width * (2 + n % 5) // 10, height * (1 + n % 3) // 4),
            width // (14 if n % 2 else 7),
            velocity=(width / 20, 0),
            turn=10 * (n % 3 - 1),
        )
        for n in range(int(seconds // 4))
    ]
