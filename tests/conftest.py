import os
from pathlib import Path

import pytest
from hypothesis import settings

from examples.footage import frames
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
