"""The `webhook` sink."""

import base64
import hmac
import json
import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import requests

from streamproc import Delivery, Sink, SinkError, option
from streamproc_stages.http import authorities, cause_of


@dataclass(kw_only=True)
class Webhook(Sink):
    """POST each event as JSON, with its still, until the receiver answers with a 2xx status.

    With a secret, requests are signed as Standard Webhooks describes.
    """

    url: str = option("", "Where to post.", secret=True)
    secret: str = option("", "The signing key: any text, or `whsec_` and base64.", secret=True)
    still: bool = option(True, "Send an appearance's still with its events.")
    timeout: float = option(10.0, "Seconds to wait for the receiver.", least=0.1)
    ca_file: str = option("", "Certificates to trust, in place of the system's.", path=True)

    _session: requests.Session = field(default_factory=requests.Session, init=False)

    def __post_init__(self) -> None:
        super().__post_init__()
        if not self.url.lower().startswith(("http://", "https://")):
            raise ValueError("url must start with http:// or https://")
        self._trusted, self._key = authorities(self.ca_file), self.secret.encode()
        if self.secret.startswith("whsec_"):
            self._key = base64.b64decode(self.secret.removeprefix("whsec_") + "==")

    def write(self, deliveries: Sequence[Delivery]) -> None:
        for delivery in deliveries:
            body = json.dumps(delivery.event.to_dict() | self._still(delivery)).encode()
            self._post(body, self._headers(delivery.event.id, body))

    def close(self) -> None:
        self._session.close()

    def _still(self, delivery: Delivery) -> dict[str, Any]:
        if not (found := self.still and delivery.still()):
            return {}
        still, seen = found
        jpeg = base64.b64encode(still.data).decode()
        facts = {"time": still.time, "displayed": seen.displayed, "outlines": seen.outlines}
        return {"still": facts | {"jpeg": jpeg}}

    def _headers(self, id: str, body: bytes) -> dict[str, str]:
        now = str(int(time.time()))
        headers = {"content-type": "application/json", "webhook-id": id, "webhook-timestamp": now}
        if self._key:
            digest = hmac.digest(self._key, f"{id}.{now}.".encode() + body, "sha256")
            headers["webhook-signature"] = "v1," + base64.b64encode(digest).decode()
        return headers

    def _post(self, body: bytes, headers: dict[str, str]) -> None:
        try:
            response = self._session.post(
                self.url,
                body,
                headers=headers,
                timeout=self.timeout,
                verify=self._trusted,
                allow_redirects=False,  # which would turn the POST into a GET, and lose the event
            )
        except requests.RequestException as error:
            raise SinkError(cause_of(error)) from None
        if not 200 <= response.status_code < 300:
            raise SinkError(f"the receiver answered {response.status_code} {response.reason}")
