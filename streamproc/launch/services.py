"""Starts and ends the parts of a run, in the right order."""

import logging
import secrets
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack, closing
from pathlib import Path
from tempfile import TemporaryDirectory

from streamproc.core.errors import JournalError, SinkError, UsageError
from streamproc.core.passes import Store
from streamproc.core.queries import Queries
from streamproc.core.stage import Input
from streamproc.launch.line import library
from streamproc.launch.network import Network
from streamproc.launch.setup import Setup
from streamproc.runtime.courier import Courier
from streamproc.runtime.meter import Meter
from streamproc.runtime.recorder import Recorder
from streamproc.runtime.remote import RecorderServer, RemoteStore
from streamproc.runtime.runner import Crew, Runner, Terms
from streamproc.store.archived import Archived
from streamproc.store.journal import Journal
from streamproc.transport.endpoints import Address

_PATIENCE, _PATIENCE_WHEN_STOPPED = 10.0, 2.0  # seconds for sinks at the end

log = logging.getLogger("streamproc")


class _Elsewhere:
    """The crew of a recorder: its runners are started and ended by others."""

    def __init__(self) -> None:
        self.meters: dict[str, Meter] = {}
        self._stopped = threading.Event()

    def update(self, inputs: Sequence[Input], queries: Queries) -> None:
        pass

    def workers(self) -> dict[str, int]:
        return {}

    def wait(self) -> None:
        self._stopped.wait()

    def stop(self) -> None:
        self._stopped.set()

    close = stop


class Services:
    def __init__(self, network: Network) -> None:
        self._network, self._stack = network, ExitStack()
        self.crew: Crew = _Elsewhere()
        self.couriers: list[Courier] = []
        self.ports: dict[str, int] = {}
        self.failure: Exception | None = None
        self._journal: Journal | None = None
        self._remote: RemoteStore | None = None
        self._stopped, self._has_ended = threading.Event(), False

    def start(self, setup: Setup, open_dashboard: Callable[[ExitStack], None]) -> None:
        with self._stack:
            self.recorder = Recorder(self._open_store(setup), self._fail)
            self._stack.callback(self._close_couriers)
            self._update_outputs(setup)  # first, so that sinks get what recovery closes
            if self._journal and not self._network.record:
                self.recorder.announce(self._journal.recover())
            self.crew = self._stack.enter_context(closing(self._hire(setup)))
            open_dashboard(self._stack)
            self.update(setup)
            overseer = threading.Thread(target=self._oversee, name="overseer", daemon=True)
            overseer.start()
            self._stack.callback(overseer.join)
            stack = self._stack.pop_all()
        self._stack = stack

    def update(self, setup: Setup) -> None:
        if self._has_ended:
            raise UsageError("the run has ended")
        self._update_outputs(setup)
        if self._network.record:
            self.recorder.expect_from_others(setup.sources)
        else:
            self.recorder.expect(source.name for source in setup.inputs)
        self.crew.update(setup.inputs, setup.queries)

    def stop(self) -> None:
        self._stopped.set()
        self.recorder.stop_waiting()
        if self._remote:
            self._remote.stop()
        self.crew.stop()

    def close(self) -> None:
        self.stop()
        self._stack.close()

    def _open_store(self, setup: Setup) -> Store | None:
        network, path = self._network, setup.journal
        if network.recorder:
            remote = RemoteStore(network.address(network.recorder, "recorder"), self._fail)
            self._remote = self._stack.enter_context(closing(remote))
            return remote
        if network.ray and not path:  # it is what tells a restarted runner's repeats from news
            path = Path(
                self._stack.enter_context(TemporaryDirectory(prefix="streamproc-")), "journal"
            )
        if path:
            self._journal = self._stack.enter_context(closing(Journal(path, setup.retention)))
        if not setup.archive:
            return self._journal
        line = {spec.name: spec for spec in setup.plan.specs}
        archive = self._stack.enter_context(closing(library().writer(setup.archive, line)))
        return Archived(archive, self._journal, leads="track" not in line)

    def _hire(self, setup: Setup) -> Crew:
        network, run = self._network, secrets.token_hex()
        if network.record:
            self.ports["record"] = self._serve_runners(network.address(network.record))
            return _Elsewhere()
        if network.ray:
            from streamproc.cluster.crew import Needs, RayCrew

            terms = Terms(run, replay=True)
            runners = Needs(**vars(setup.runners)) if setup.runners else None
            return RayCrew(
                network.ray,
                setup.plan,
                terms,
                runners,
                self._serve_runners,
                self.recorder,
                self._fail,
            )
        runner = Runner(setup.plan, Terms(run), self.recorder, self._fail)
        if network.listen:
            self.ports["listen"] = runner.port
        return runner

    def _serve_runners(self, address: Address) -> int:
        if not self._journal:
            raise UsageError("a recorder needs a journal")
        server = RecorderServer(address, self.recorder, self._journal, self._fail)
        return self._stack.enter_context(closing(server)).port

    def _update_outputs(self, setup: Setup) -> None:
        if not (journal := self._journal):
            return
        kept = [courier for courier in self.couriers if courier.spec in setup.sinks]
        for courier in self.couriers:
            if courier not in kept:
                courier.close()
        new = [spec for spec in setup.sinks if spec not in [courier.spec for courier in kept]]
        self.couriers = kept + [Courier(spec, journal, self._fail) for spec in new]
        journal.sinks, journal.retention = [c.name for c in self.couriers], setup.retention

    def _close_couriers(self) -> None:
        for courier in self.couriers:
            courier.close()

    def _oversee(self) -> None:
        try:
            self.crew.wait()
            self._has_ended = True
            if self._journal and self._network.ray:  # a runner may have died at the last moment
                self.recorder.announce(self._journal.recover())
            self._drain()
        except JournalError as error:
            self.failure = self.failure or error
        finally:
            self.recorder.close()

    def _drain(self) -> None:
        """Wait for the sinks while they make headway; but only briefly once told to stop."""
        least, moved_at, stopped_at = None, time.monotonic(), float("inf")
        while backlog := sum(courier.backlog for courier in self.couriers):
            now = time.monotonic()
            least, moved_at = (backlog, now) if backlog != least else (least, moved_at)
            stopped_at = min(stopped_at, now) if self._stopped.is_set() else stopped_at
            if now > min(moved_at + _PATIENCE, stopped_at + _PATIENCE_WHEN_STOPPED):
                late = [f"{c.name} ({c.backlog})" for c in self.couriers if c.backlog]
                text = (
                    f"events are left in the journal for the next run to send to {', '.join(late)}"
                )
                if self._stopped.is_set():
                    log.warning("%s", text)
                else:
                    self.failure = SinkError(text)
                return
            time.sleep(0.02)

    def _fail(self, error: Exception) -> None:
        self.failure = self.failure or error
        self.stop()
