"""Finds, fetches and safely reads the SOLAR authors' checkpoint."""

import hashlib
import os
import pickle
import shutil
from http.client import HTTPException, InvalidURL
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from urllib.parse import urlsplit
from urllib.request import urlopen

import numpy as np
import torch

from streamproc_stages.models.solar import Solar

ADDRESS = "https://imperialcollegelondon.box.com/shared/static/fznpeayct6btel2og2wjjgvqw0ziqnk4.pth"


def load_solar(weights: str) -> Solar:
    """`weights` is a file, a URL, `download` for the authors' address, or empty if cached.

    Raises `ValueError` with the cause.
    """
    address = ADDRESS if weights in ("", "download") else weights
    if not address.startswith(("http://", "https://")):
        return _read(Path(weights))
    if "@" in urlsplit(address).netloc:
        raise ValueError(
            "the weights' URL cannot hold a password: download the file, and pass that"
        )
    folder = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "streamproc"
    cached = folder / f"solar-{hashlib.sha256(address.encode()).hexdigest()[:16]}.pth"
    if cached.exists():
        return _read(cached)
    if not weights:
        raise ValueError(
            "the solar model needs its authors' weights: pass `--weights download` to fetch and "
            f"cache them, or save {ADDRESS} and pass `--weights FILE`"
        )
    folder.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(dir=folder) as scratch:
        fetched = Path(scratch) / "download"
        try:
            with urlopen(address, timeout=30) as response, fetched.open("wb") as file:
                shutil.copyfileobj(response, file)
        except InvalidURL:  # its text quotes the URL, secrets and all
            raise ValueError("the weights' URL is not valid") from None
        except (OSError, HTTPException) as error:
            raise ValueError(f"the weights could not be fetched: {error}") from None
        network = _read(fetched)  # only what loads is kept
        fetched.replace(cached)
    return network


def _read(path: Path) -> Solar:
    # Training state may hold NumPy values. Nothing else beyond tensors is ever unpickled.
    builders = [np.empty(0).__reduce__()[0], np.float64().__reduce__()[0]]
    allowed: list[Any] = [np.ndarray, np.dtype, *builders]
    allowed += [(b, f"numpy.core.multiarray.{b.__name__}") for b in allowed[2:]]  # NumPy 1's names
    allowed += [type(np.dtype(kind)) for kind in ("float32", "float64", "int32", "int64")]
    try:
        with torch.serialization.safe_globals(allowed):
            state = torch.load(path, map_location="cpu", weights_only=True)["state_dict"]
    except OSError as error:
        raise ValueError(f"{path}: {error.strerror}") from None
    except (pickle.UnpicklingError, RuntimeError, EOFError, LookupError, TypeError, ValueError):
        raise ValueError(f"{path}: not a checkpoint of plain tensors with a state_dict") from None
    with torch.device("meta"):
        network = Solar()
    try:
        network.load_state_dict(state, assign=True)
    except (RuntimeError, TypeError):
        raise ValueError(f"{path}: its tensors are not those of SOLAR on ResNet-101") from None
    return network.eval().requires_grad_(False)
