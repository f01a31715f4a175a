"""The `decode` stage."""

from streamproc_stages.decode.stage import Decoder

__all__ = ["Decoder"]
