from itertools import pairwise

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from examples.footage import Showing, frames
from streamproc import End, Frame, Tick
from streamproc.testing import drive
from streamproc_stages.decode.picture import still_picture
from streamproc_stages.parts import Focus, Skipped
from streamproc_stages.sample import Sampler
from support import GLOBEX


def sampled(pictures, **options):
    items = [
        Frame("a", number / 30).add(still_picture(np.dstack([rgb, rgb[..., 0] | 255]), len(rgb)))
        for number, rgb in enumerate(pictures)
    ]
    return drive(Sampler(**options), [*items, End(len(items) / 30)])


def keyframes(pictures, **options):
    return [item for item in sampled(pictures, **options) if isinstance(item, Frame)]


def numbers(kept):
    return [round(frame.time * 30) for frame in kept]


def flat(level):
    return np.full((72, 128, 3), level, np.uint8)


def test_a_small_logo_on_a_still_picture_is_kept_and_only_its_region_examined():
    logo = Showing(GLOBEX, 1.1, 9, (900, 300), 32, panel=None)

    kept = keyframes(frames(3, [logo], size=(1280, 720), pan=0))

    assert numbers(kept) == [0, 15, 33, 48]  # each change, and again once it has settled
    ((x0, y0, x1, y1),) = kept[2][Focus].regions
    assert kept[3][Focus].regions == kept[2][Focus].regions
    assert x0 <= 886 and y0 <= 288 and x1 >= 914 and y1 >= 312
    assert (x1 - x0) * (y1 - y0) < 80 * 80


def test_a_noisy_fixed_camera_is_examined_only_once_per_longest_gap():
    rng = np.random.default_rng(0)
    noisy = (np.clip(flat(120) + rng.normal(0, 10, (72, 128, 3)), 0, 255) for _ in range(200))

    assert numbers(keyframes((p.astype(np.uint8) for p in noisy), max_gap=3)) == [0, 15, 105, 195]


def test_a_slow_fade_is_kept_once_it_adds_up():
    _, _, third, *_ = numbers(keyframes([flat(100 + n // 4) for n in range(80)]))

    assert 54 < third < 68


def test_a_cut_is_kept_sooner_than_motion():
    assert numbers(keyframes([flat(30)] * 8 + [flat(200)] * 14)) == [0, 9]
    assert numbers(keyframes(frames(1.02, size=(320, 180), pan=90))) == [0, 15, 30]


def test_a_change_in_the_last_frames_is_not_lost():
    assert numbers(keyframes([flat(30)] * 2 + [flat(200)] * 2)) == [0, 3]


def test_time_advances_while_the_picture_is_still():
    ticks = [item.time for item in sampled([flat(90)] * 90) if isinstance(item, Tick)]

    assert ticks[-1] > 2.7 and max(np.diff(ticks)) < 0.35


@given(st.lists(st.tuples(st.integers(0, 255), st.integers(1, 50)), min_size=1, max_size=6))
def test_gaps_and_carried_frames_stay_within_bounds(shots):
    pictures = [flat(level) for level, length in shots for _ in range(length)]

    kept = keyframes(pictures, min_gap=0.2, max_gap=1)

    assert kept[0].time == 0 and len(pictures) - 1 - numbers(kept)[-1] < 30
    for before, after in pairwise(kept):
        gap, carried = after.time - before.time, [f.time for f in after[Skipped].frames]
        assert gap < 1.001
        assert gap > 0.199 or numbers([after]) == [len(pictures) - 1]
        assert len(carried) <= 16 and carried == sorted(carried)
        assert all(before.time < time < after.time for time in carried)
