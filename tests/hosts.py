"""Hosts that are network namespaces, joined by veth to a bridge in a namespace of its own."""

import secrets
import subprocess
from contextlib import contextmanager

from live import need, unable


def _ip(*words):
    subprocess.run(["ip", *words], check=True)


class Host:
    def __init__(self, namespace, address=None):
        self.namespace, self.address = namespace, address
        self.prefix = ["ip", "netns", "exec", namespace]

    def link(self, state):
        _ip("-n", self.namespace, "link", "set", "eth0", state)


@contextmanager
def isolated():
    """A host with nothing but loopback."""
    need("ip")
    name = f"streamproc-{secrets.token_hex(4)}"
    if subprocess.run(["ip", "netns", "add", name], capture_output=True).returncode:
        unable("needs the right to make network namespaces: run as root")
    try:
        _ip("-n", name, "link", "set", "lo", "up")
        yield Host(name)
    finally:
        _ip("netns", "delete", name)


def hosts(stack, count):
    switch = stack.enter_context(isolated()).namespace
    _ip("-n", switch, "link", "add", "bridge0", "up", "type", "bridge")
    made = [stack.enter_context(isolated()) for _ in range(count)]
    for number, host in enumerate(made, 1):
        host.address, port = f"10.77.0.{number}", f"port{number}"
        _ip(
            "-n",
            switch,
            "link",
            "add",
            port,
            "type",
            "veth",
            "peer",
            "eth0",
            "netns",
            host.namespace,
        )
        _ip("-n", switch, "link", "set", port, "master", "bridge0", "up")
        _ip("-n", host.namespace, "address", "add", f"{host.address}/24", "dev", "eth0")
        host.link("up")
    return made
