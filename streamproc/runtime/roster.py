"""Who works for a runner: greetings, refusals, and workers that fall silent."""

import logging
from collections.abc import Callable, Sequence
from time import monotonic
from typing import Any

from streamproc.runtime.calls import Pool, Worker
from streamproc.transport.endpoints import MOST_BYTES, Peer
from streamproc.transport.protocol import Message, check, difference, other_version

SILENT = 3.0  # seconds without a word, after which its calls go to others too
GONE = 30.0
STUCK, HUNG = 60.0, 300.0  # seconds for one call; preparing 2,000 examples can take 120

log = logging.getLogger("streamproc")


class Refusal(Exception):
    pass


class Roster:
    """`reissue` gives a worker's calls to others, with a strike against them or without."""

    def __init__(self, pools: Sequence[Pool], reissue: Callable[[Worker, bool], None]) -> None:
        self._pools, self._reissue = pools, reissue
        self._expected: dict[str, dict[str, Any]] = {}
        self.workers: dict[Peer, Worker] = {}

    def admit(self, peer: Peer, hello: Message) -> Worker:
        if reason := other_version(hello):
            raise Refusal(reason)
        check(hello, name=str, asked=tuple, stages=dict, batch=int)
        pools = [pool for pool in self._pools if pool.group.stages[0].name in hello["asked"]]
        if not pools or hello["batch"] < 1:
            places = ", ".join(pool.group.name for pool in self._pools)
            raise Refusal(f"it offers {hello['asked']}, but this run's workers host {places}")
        if peer.host:  # the others were started from this very plan
            self._compare(pools, hello["stages"])
        for known in [
            w for w in self.workers.values() if w.name == hello["name"] or w.peer == peer
        ]:
            self.drop(known, "it has reconnected")
        worker = self.workers[peer] = Worker(peer, hello["name"], hello["batch"])
        for pool in pools:
            pool.workers.append(worker)
        if peer.host:
            log.info("worker %s joined from %s", worker.name, peer.host)
        return worker

    def _compare(self, pools: Sequence[Pool], offered: dict[str, Any]) -> None:
        specs = [spec for pool in pools for spec in pool.group.stages]
        for spec in specs:
            if spec.name not in offered:
                raise Refusal(f"it does not host {spec.name}, which this run does not place apart")
            if spec.name not in self._expected:
                self._expected[spec.name] = spec.fingerprint()
            if how := difference(self._expected[spec.name], offered[spec.name]):
                raise Refusal(f"its {spec.name} {how}")
        # Weights that are not on this machine must at least be the same for all its workers.
        for spec in specs:
            self._expected[spec.name]["weights"] = offered[spec.name].get("weights")

    def drop(self, worker: Worker, why: str) -> None:
        del self.workers[worker.peer]
        for pool in self._pools:
            pool.workers = [other for other in pool.workers if other is not worker]
        if worker.doubt != "silent":
            self._reissue(worker, True)
        if worker.peer.host:
            log.warning("worker %s was dropped: %s", worker.name, why)

    def review(self, is_thread: Callable[[Worker], bool]) -> list[Worker]:
        """Call about twice a second. Returns the workers that have been given up."""
        now, gone = monotonic(), []
        for worker in [w for w in self.workers.values() if not is_thread(w)]:
            if now - worker.heard_at > GONE:
                self.drop(worker, f"it has been silent for {GONE:.0f} s")
                gone.append(worker)
            elif any(now - held.since > HUNG for held in worker.held.values()):
                self.drop(worker, f"it has held a call for {HUNG:.0f} s")
                gone.append(worker)
            elif now - worker.heard_at > SILENT and worker.doubt != "silent":
                log.warning(
                    "worker %s is silent: it has stopped, is cut off, or sent over %d MB at once",
                    worker.name,
                    MOST_BYTES >> 20,
                )
                worker.doubt = "silent"
                self._reissue(worker, True)
            elif not worker.doubt and any(now - h.since > STUCK for h in worker.held.values()):
                log.warning("worker %s has held a call for %.0f s", worker.name, STUCK)
                worker.doubt = "stuck"
                self._reissue(worker, False)
        for worker in self.workers.values():
            worker.pace *= 1 if worker.held else 0.8  # so that a slow one gets another chance
        return gone
