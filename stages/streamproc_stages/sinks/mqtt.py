"""The `mqtt` sink."""

import json
import re
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import quote, unquote, urlsplit

from paho.mqtt.client import Client, MQTTv5
from paho.mqtt.enums import CallbackAPIVersion

from streamproc import Delivery, Event, Sink, SinkError, option
from streamproc_stages.http import authorities, cause_of

_PORTS = {"mqtt": 1883, "mqtts": 8883}


@dataclass(kw_only=True)
class Mqtt(Sink):
    """Publish each event as JSON to TOPIC/SOURCE/KIND[/QUERY], with MQTT 5 and QoS 1.

    In a name, `/`, `+`, `#`, `%` and control characters are percent-encoded.
    """

    url: str = option("", "mqtt://[USER:PASSWORD@]HOST[:PORT], or mqtts:// for TLS.", secret=True)
    topic: str = option("streamproc", "The start of every topic.")
    timeout: float = option(5.0, "Seconds to wait for the broker.", least=0.1)
    ca_file: str = option("", "Certificates to trust, in place of the system's.", path=True)

    _client: Client | None = field(default=None, init=False)

    def __post_init__(self) -> None:
        super().__post_init__()
        self._trusted = authorities(self.ca_file)
        try:
            self._broker = urlsplit(self.url)
            self._address = self._broker.hostname, self._broker.port or _PORTS[self._broker.scheme]
        except (KeyError, ValueError):  # whose text may hold a part of the password
            self._address = None, 0
        if not self._address[0]:
            raise ValueError("url must be mqtt://HOST[:PORT] or mqtts://HOST[:PORT]")
        if not re.fullmatch(r"[^+#\0]+", self.topic):
            raise ValueError("topic must not be empty, or hold + or #")

    def batch_limit(self) -> int:
        return 16

    def write(self, deliveries: Sequence[Delivery]) -> None:
        if self._client and self._client.loop(0):  # the broker has hung up since
            self.close()
        client = self._client or self._connect()
        self._answers.clear()
        for delivery in deliveries:
            client.publish(self._topic(delivery.event), json.dumps(delivery.event.to_dict()), qos=1)
        self._wait(client, lambda: len(self._answers) == len(deliveries))

    def close(self) -> None:
        if self._client:
            self._client.disconnect()
            self._client = None

    def _topic(self, event: Event) -> str:
        names = filter(None, [event.source, event.kind, getattr(event, "query", None)])
        return "/".join([self.topic, *("".join(map(_escaped, name)) for name in names)])

    def _connect(self) -> Client:
        self._answers: list[Any] = []
        client = self._client = Client(CallbackAPIVersion.VERSION2, protocol=MQTTv5)
        client.on_connect = client.on_publish = lambda *given: self._answers.append(given[3])
        client.connect_timeout = self.timeout
        if self._broker.username:
            client.username_pw_set(
                unquote(self._broker.username), unquote(self._broker.password or "")
            )
        if self._broker.scheme == "mqtts":
            client.tls_set(self._trusted)
        try:
            client.connect(str(self._address[0]), self._address[1])
        except OSError as error:
            raise SinkError(cause_of(error)) from None
        self._wait(client, lambda: bool(self._answers))
        return client

    def _wait(self, client: Client, is_done: Callable[[], bool]) -> None:
        deadline, is_broken = time.monotonic() + self.timeout, False
        while not (is_done() or is_broken or time.monotonic() > deadline):
            is_broken = bool(client.loop(0.1))
        for answer in self._answers:
            if answer.is_failure:
                raise SinkError(f"the broker refused: {answer}")
        if not is_done():
            raise SinkError(
                "the broker hung up" if is_broken else "the broker did not answer in time"
            )


def _escaped(character: str) -> str:
    is_plain = character.isprintable() and character not in "/+#%"
    return character if is_plain else quote(character, "", errors="surrogateescape")
