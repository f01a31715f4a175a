import os
from contextlib import ExitStack
from pathlib import Path

import pytest
from hypothesis import settings

from examples.footage import Showing, frames
from examples.video import write_video
from support import ACME, GLOBEX, SHOWINGS

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
settings.load_profile("seeded")
os.environ["PYTHONPATH"] = str(Path(__file__).parent / "plugin")


@pytest.fixture(scope="session")
def media(tmp_path_factory):
    """A folder with acme.png, globex.png, and match.mp4, which shows `SHOWINGS`."""
    folder = tmp_path_factory.mktemp("media")
    ACME.save(folder / "acme.png")
    GLOBEX.save(folder / "globex.png")
    write_video(folder / "match.mp4", frames(7, [showing for _, showing in SHOWINGS]))
    return folder


@pytest.fixture(scope="session")
def logos(media):
    return [media / "acme.png", media / "globex.png"]


@pytest.fixture(scope="session")
def loop(media):
    """Three seconds to send over and over, with ACME from 1 to 1.8, and a keyframe each second."""
    showing = Showing(ACME, 1, 1.8, (300, 200), 140)
    return write_video(media / "loop.mp4", frames(3, [showing], pan=0), group=30)


@pytest.fixture
def stack():
    with ExitStack() as stack:
        yield stack
