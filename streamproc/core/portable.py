"""Values that can cross ZeroMQ."""

TYPES: dict[str, type["Portable"]] = {}
"""Each by its name: all that a message from another process can ask to have built."""


class Portable:
    """Define one as a frozen dataclass.

    Its fields hold None, numbers, text, bytes, NumPy arrays, other portable values, tuples of
    those, or dicts with text keys.
    """

    def __init_subclass__(cls) -> None:
        known = TYPES.get(cls.__name__, cls)
        if known.__module__ != cls.__module__:
            raise TypeError(f"{known.__module__} already defines a type named {cls.__name__}")
        TYPES[cls.__name__] = cls

    def for_wire(self) -> "Portable":
        """The value with plain fields. Override this to hold, say, tensors within one worker."""
        return self
