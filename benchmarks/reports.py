"""Time a report and the dashboard on 100,000 appearances: python -m benchmarks.reports FOLDER

It needs chromium on the PATH.
"""

import argparse
import io
import json
import shutil
import time
from contextlib import closing
from pathlib import Path
from typing import Any

from playwright.sync_api import sync_playwright

from benchmarks.features import cost
from benchmarks.monitor import COMMAND
from examples.footage import scenery
from streamproc import Appeared, Claim, Disappeared, Evidence, Reached, Sighted
from streamproc.core.passes import Entry
from streamproc.launch.desk import Desk
from streamproc.store.journal import Journal
from streamproc.store.retention import Retention
from streamproc.web.server import Server

SOURCES, QUERIES, EACH = 10, 10, 10_000


def fill(path: Path) -> None:
    """Each appearance has five sightings and a still."""
    scenery(0, (640, 360)).save(jpeg := io.BytesIO(), "JPEG", quality=30)
    settings = json.dumps({"stages": {}, "queries": {f"brand {k}": {} for k in range(QUERIES)}})
    with closing(Journal(path, Retention())) as journal:
        for source in (f"camera {k}" for k in range(SOURCES)):
            entries: list[Entry] = []
            for k in range(EACH):
                name, start, x = f"{source} {k}", 1.5 * k, k * 37 % 1100
                shared: dict[str, Any] = {
                    "source": source,
                    "appearance": name,
                    "query": f"brand {k % QUERIES}",
                    "score": 0.9,
                    "box": (0, 0, 9, 9),
                }
                outline = ((x, 300), (x + 120, 300), (x + 120, 360), (x, 360))
                entries += [
                    Appeared(time=start, **shared),
                    *(
                        Sighted(name, start + n / 2, (1280, 720), (outline,), (0.9,))
                        for n in range(5)
                    ),
                    Evidence(name, "still", start, "image/jpeg", jpeg.getvalue()),
                    Disappeared(
                        time=start + 2.2, start=start, end=start + 2.2, reason="gone", **shared
                    ),
                ]
            place = journal.begin(Claim(source, source, None, settings))[0]
            journal.write(place, entries, Reached(1.5 * EACH + 1, outcome="ended"))


def main(folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    if not (journal := folder / "large.journal").exists():
        fill(journal)
    print("report:", cost(COMMAND, "report", str(journal), "-o", str(folder / "report")))
    with (
        closing(Desk([folder], {})) as desk,
        closing(Server(desk, "127.0.0.1", 0)) as server,
        sync_playwright() as playwright,
    ):
        quiet = ["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=quiet)
        pages = {
            (folder / "report" / "index.html").as_uri(): "figure",
            f"{server.link}#review": "#queue .hit",
        }
        for address, awaited in pages.items():
            page, started = browser.new_page(), time.perf_counter()
            page.goto(address)
            page.locator(awaited).first.wait_for()
            print(f"{page.title()}: open after {time.perf_counter() - started:.2f} s")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    main(parser.parse_args().folder.absolute())
