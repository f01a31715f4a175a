"""The wire format: a msgpack header, then each array's bytes as a ZeroMQ frame of its own.

Nothing is pickled, and a message can only name types that the receiver has already defined.
"""

import dataclasses
import re
from collections.abc import Sequence
from functools import partial
from typing import Any

import msgpack
import numpy as np

from streamproc.core.portable import TYPES, Portable

_ARRAY, _PART = 1, 2
_NUMERIC = re.compile(r"[<>|][biuf][1248]")


class WireError(ValueError):
    """A message could not be decoded."""


def encode(message: dict[str, Any]) -> list[Any]:
    """Arrays are not copied, so they must not change afterwards."""
    buffers: list[Any] = []
    return [_pack(message, buffers), *buffers]


def decode(frames: Sequence[Any]) -> dict[str, Any]:
    """Arrays are views of `frames`. Lists come back as tuples."""
    try:
        return dict(_unpack(frames[0], frames))
    except (ValueError, TypeError, LookupError, OverflowError, RecursionError) as error:
        raise WireError(f"malformed message: {error!r:.200}") from None


# These are not closures over each other: such a cycle would keep every frame's pixels alive.


def _pack(value: object, buffers: list[Any]) -> bytes:
    extend = partial(_extend, buffers)
    return msgpack.packb(value, default=extend, unicode_errors="surrogateescape")  # type: ignore[no-any-return]


def _extend(buffers: list[Any], value: object) -> object:
    if isinstance(value, np.generic):
        return value.item()
    if isinstance(value, np.ndarray) and value.dtype.kind in "biuf":
        buffers.append(np.ascontiguousarray(value).reshape(-1).view(np.uint8))
        return msgpack.ExtType(_ARRAY, _pack([value.dtype.str, value.shape, len(buffers)], buffers))
    if isinstance(value, Portable) and dataclasses.is_dataclass(plain := value.for_wire()):
        fields = {f.name: getattr(plain, f.name) for f in dataclasses.fields(plain) if f.init}
        return msgpack.ExtType(_PART, _pack([type(plain).__name__, fields], buffers))
    raise TypeError(f"a {type(value).__name__} cannot be sent between stages")


def _unpack(data: Any, frames: Sequence[Any]) -> Any:
    restore = partial(_restore, frames)
    return msgpack.unpackb(data, ext_hook=restore, use_list=False, unicode_errors="surrogateescape")


def _restore(frames: Sequence[Any], code: int, data: bytes) -> object:
    if code == _ARRAY:
        dtype, shape, index = _unpack(data, frames)
        if not (isinstance(dtype, str) and _NUMERIC.fullmatch(dtype)):
            raise TypeError("an array must hold numbers")
        return np.frombuffer(frames[index], dtype).reshape(shape)
    name, fields = _unpack(data, frames)
    return TYPES[name](**fields)
