"""The shipped model, and SOLAR as published with a seeded checkpoint."""

import os
from http.server import SimpleHTTPRequestHandler

import numpy as np
import pytest
import torch
from PIL import Image
from torch.nn import functional as F

from examples.footage import frames, scenery
from examples.video import write_video
from streamproc import UsageError
from streamproc_stages.models.bank import Bank
from streamproc_stages.models.checkpoint import load_solar
from streamproc_stages.models.describer import WEIGHTS, Describer
from streamproc_stages.models.solar import Solar
from support import about, appearances, cli, serving, spans

CPU = torch.device("cpu")


@pytest.fixture(scope="module")
def checkpoint(tmp_path_factory):
    torch.manual_seed(0)
    network = Solar()
    for name, weight in network.named_parameters():
        if name.endswith("bn3.weight"):  # keeps untrained activations finite
            weight.data.fill_(0.1)
    path = tmp_path_factory.mktemp("solar") / "solar.pth"
    training_state = {"epoch": 3, "min_loss": np.float64(0.1), "Lw": np.eye(2)}
    torch.save({"meta": {}, "state_dict": network.state_dict()} | training_state, path)
    return path


def test_the_weights_are_small():
    assert sum(path.stat().st_size for path in WEIGHTS.parent.iterdir()) < 15e6


def test_the_fastest_precision_agrees_with_float32():
    picture = torch.from_numpy(np.array(scenery(1, (330, 190))))[None]

    (exact, salience), (fast, _) = (Describer(CPU, p).trunk(picture) for p in ("float32", "auto"))

    assert exact.shape == (1, 24, 42, 64)
    assert (exact * fast).sum(-1)[salience > salience.median()].mean() > 0.995


@pytest.mark.parametrize("precision", ["auto", "float32"])
def test_small_pictures_get_the_same_descriptors_together_as_alone(precision):
    model, rng = Describer(CPU, precision), np.random.default_rng(0)
    for count in (1, 2, 3, 4, 4):
        shapes = [(2, *rng.integers(1, 120, 2), 3) for _ in range(count)]
        batches = [torch.from_numpy(rng.integers(0, 256, shape, np.uint8)) for shape in shapes]

        together = model.trunks(batches)

        margin = {"int8": 0, "float32": 1e-4}.get(model.precision, 0.1)
        torch.testing.assert_close(together, list(map(model.trunk, batches)), atol=margin, rtol=0)


@pytest.mark.parametrize("dtype", [torch.int8, torch.bfloat16, torch.float32])
@pytest.mark.parametrize(("groups", "cells"), [(1, 1), (3, 17), (7, 1536)])
def test_a_bank_gives_each_groups_best_product_whatever_the_other_groups(dtype, groups, cells):
    seeded = torch.Generator().manual_seed(cells)
    seen = F.normalize(torch.randn(cells, 64, generator=seeded), dim=1)
    rows = F.normalize(torch.randn(groups, 273, 64, generator=seeded), dim=2)
    rows *= torch.linspace(1, 3, groups)[:, None, None]
    offsets = -0.3 * torch.rand(groups, 273, generator=seeded)
    exact = (rows @ seen.T + offsets[..., None]).amax(1)

    peaks = Bank(rows, offsets, dtype).peaks(seen)

    assert exact.min() > 0
    torch.testing.assert_close(peaks, exact, atol=0.03, rtol=0)
    torch.testing.assert_close(Bank(rows[:1], offsets[:1], dtype).peaks(seen), peaks[:1])


def test_embed_puts_views_of_one_scene_together(tmp_path):
    for seed in range(4):
        scenery(seed, (640, 360)).save(tmp_path / f"{seed}.png")
    Image.open(tmp_path / "2.png").crop((50, 20, 620, 330)).rotate(3).save(tmp_path / "again.jpg")

    result = cli("embed", "again.jpg", *(f"{n}.png" for n in range(4)), "-o", "v.npy", cwd=tmp_path)

    vectors = np.load(tmp_path / "v.npy")
    assert (result.returncode, vectors.shape, vectors.dtype) == (0, (5, 128), np.float32)
    assert np.linalg.norm(vectors, axis=1) == pytest.approx(1, abs=1e-3)
    assert (vectors[1:] @ vectors[0]).argmax() == 2


def test_embed_with_solar_gives_the_networks_own_vector(tmp_path, checkpoint):
    (picture := scenery(0, (576, 576))).save(tmp_path / "a.png")
    flags = [
        "--model",
        "solar",
        "--weights",
        checkpoint,
        "--precision",
        "float32",
        "--device",
        "cpu",
    ]

    cli("embed", "a.png", *flags, "-o", "v.npy", cwd=tmp_path)

    expected = load_solar(str(checkpoint))(torch.from_numpy(np.array(picture))[None])
    np.testing.assert_allclose(np.load(tmp_path / "v.npy"), expected, atol=1e-4)


def test_watch_with_solar_finds_a_tile_cut_from_the_video(tmp_path, checkpoint):
    shots = [picture for seed in (1, 2, 3) for picture in frames(0.6, pan=0, seed=seed)]
    video = write_video(tmp_path / "tour.mp4", shots)
    solar = {"model": "solar", "weights": checkpoint, "solar_lines": 96}

    found = appearances(
        video, f"{video}#t=1&xywh=256,144,384,216", options={"match": solar | {"gate": 1}}
    )

    assert spans(found) == [about(0.6, 1.2)]
    assert found[0].box == pytest.approx((256, 144, 640, 360), abs=6)


def test_solar_without_weights_says_how_to_get_them(tmp_path, monkeypatch, media, logos):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))

    with pytest.raises(UsageError, match="--weights download"):
        appearances(media / "match.mp4", logos, options={"embed": {"model": "solar"}})


def test_weights_are_fetched_once_and_a_bad_download_is_not_kept(tmp_path, monkeypatch, checkpoint):
    class Files(SimpleHTTPRequestHandler):
        def translate_path(self, path):
            return str(checkpoint) if path == "/solar.pth" else __file__

    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    with serving(Files) as address:
        with pytest.raises(ValueError, match="not a checkpoint"):
            load_solar(f"http://{address}/login.html")
        fetched = load_solar(f"http://{address}/solar.pth")

    assert torch.equal(load_solar(f"http://{address}/solar.pth").whiten.bias, fetched.whiten.bias)
    assert len(list((tmp_path / "streamproc").iterdir())) == 1


def test_a_checkpoint_cannot_run_code(tmp_path):
    class MakesAFolder:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "made"),)

    torch.save({"state_dict": MakesAFolder()}, tmp_path / "a.pth")

    with pytest.raises(ValueError, match="not a checkpoint of plain tensors"):
        load_solar(str(tmp_path / "a.pth"))
    assert not (tmp_path / "made").exists()


def test_a_checkpoint_of_another_network_is_refused(tmp_path):
    torch.save({"state_dict": {"whiten.bias": torch.zeros(2048)}}, tmp_path / "a.pth")

    with pytest.raises(ValueError, match="not those of SOLAR"):
        load_solar(str(tmp_path / "a.pth"))
