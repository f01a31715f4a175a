"""Write the example for `make demo`: a short video, and the logos to look for in it."""

import sys
from pathlib import Path

from examples.footage import Showing, emblem, frames, word_mark
from examples.video import write_video

WHITE, NAVY = (255, 255, 255), (20, 30, 80)


def main(folder: Path) -> None:
    (folder / "globex").mkdir(parents=True, exist_ok=True)
    word_mark("ACME").save(folder / "acme.png")
    emblem(7).save(folder / "globex" / "emblem.png")
    word_mark("Globex", NAVY).save(folder / "globex" / "name.png")
    showings = [
        Showing(word_mark("ACME"), 1.0, 4.0, (300, 520), 220, velocity=(120, -10)),
        Showing(emblem(7), 3.0, 6.5, (1150, 90), 48, panel=None),
        Showing(word_mark("ACNE TOWN"), 5.0, 9.0, (400, 200), 300),  # not a logo that is sought
        Showing(word_mark("ACME", WHITE), 7.5, 8.0, (900, 420), 110, turn=35, panel=NAVY),
        Showing(word_mark("Globex", NAVY), 9.0, 11.0, (640, 360), 420, turn=-8),
    ]
    write_video(folder / "match.mp4", frames(12, showings, size=(1280, 720)))
    print("In match.mp4, acme shows at 1-4 s and 7.5-8 s, and globex at 3-6.5 s and 9-11 s.")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
