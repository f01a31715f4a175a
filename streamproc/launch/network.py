"""This process's part in a run over several machines. A pipeline file is the same on them all."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from streamproc.core.errors import UsageError
from streamproc.launch.queries import Location
from streamproc.runtime.plan import Plan
from streamproc.transport.endpoints import Address
from streamproc.transport.keys import Keys


@dataclass(frozen=True, kw_only=True)
class Network:
    listen: str | None = None
    """Where workers may join."""
    jpeg: int = 0
    """The quality, 1 to 100, at which pictures are sent to them. 0 loses nothing."""
    recorder: str | None = None
    """The recorder to send events to, in place of keeping a journal and sinks here."""
    record: str | None = None
    """Be that recorder, at this address, and watch nothing here."""
    key: Location | None = None
    """This machine's secret key."""
    only: Sequence[str] = ()
    """The sources that are this runner's."""
    share: tuple[int, int] = (0, 1)
    """Or `k, n`: every nth source, starting with number k, counting from 0."""
    ray: str | None = None
    """The Ray cluster to run on."""

    def __post_init__(self) -> None:
        if not 0 <= self.jpeg <= 100:
            raise UsageError(f"the JPEG quality must be 1 to 100, not {self.jpeg}")
        if not 0 <= self.share[0] < self.share[1]:
            raise UsageError("in a share K/N, K must be 0 to N-1")
        if self.ray and (self.listen or self.recorder):
            raise UsageError("on Ray, workers and runners are joined for you: give no addresses")

    @cached_property
    def keys(self) -> Keys | None:
        return Keys.load(Path(self.key)) if self.key else None

    def address(self, text: str, owner: str = "") -> Address:
        return Address.parse(text, self.keys, owner)

    def owns(self, number: int, name: str) -> bool:
        is_named = name in self.only or not self.only
        return is_named and number % self.share[1] == self.share[0] and not self.record

    def applied_to(self, plan: Plan) -> Plan:
        for group in plan.groups:
            if not group.replicas and not self.listen:
                raise UsageError(
                    f"{group.name} has 0 workers, so others must be able to join: give --listen"
                )
        listen = self.address(self.listen) if self.listen else None
        return replace(plan, listen=listen, jpeg=self.jpeg)
