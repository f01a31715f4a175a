"""The flags that choose the network, for every command that runs it."""

import argparse

_FLAGS = {
    "model": "solar-compact (the default), or solar as published",
    "weights": "for solar: a file, a URL, or `download`",
    "device": "auto (the default), cpu, cuda or cuda:N",
    "precision": "auto (the default), float32, bfloat16, float16 or int8",
}


def add_network_arguments(parser: argparse.ArgumentParser) -> None:
    for name, help in _FLAGS.items():
        parser.add_argument(f"--{name}", help=help)


def network_options(args: argparse.Namespace) -> dict[str, object]:
    """Options of the embed stage."""
    return {name: value for name in _FLAGS if (value := getattr(args, name)) is not None}
