"""Whoever should not join a run is refused and logged, and the run goes on."""

import logging
import shutil
import socket
import stat
from itertools import islice

import pytest
import zmq
from hypothesis import given
from hypothesis import strategies as st

from live import running, until
from streamproc import Network, Pipeline, UsageError
from streamproc.transport import wire
from streamproc.transport.endpoints import MOST_BYTES
from streamproc.transport.protocol import VERSION
from support import cli

TOY = ["square", "--stages", "count,square,tell"]


def listening(logos, key=None):
    network = Network(listen="tcp://127.0.0.1:0", key=key)
    stages = ["count", "square", "tell"]
    return Pipeline("forever", logos, stages=stages, workers={"square": 0}, network=network).start()


def address_of(run):
    return f"tcp://127.0.0.1:{run.ports['listen']}"


def assert_it_goes_on(run, *flags):
    run.add_source("a", "20")
    with running("worker", *TOY, "--connect", address_of(run), *flags):
        assert [event.score for event in islice(run.events(), 20)] == [n * n for n in range(20)]


def test_beyond_loopback_both_ends_need_a_key(logos):
    with pytest.raises(UsageError, match="beyond loopback, so it needs --key"):
        Pipeline("a.mp4", logos, network=Network(listen="tcp://0.0.0.0:5555")).prepare()
    with pytest.raises(UsageError, match="beyond loopback, so it needs --key"):
        Network().address("tcp://runner.invalid:5555")


def test_keys_are_private_and_never_replaced(tmp_path):
    cli("keys", tmp_path / "keys")
    before = {path: path.read_bytes() for path in (tmp_path / "keys").iterdir()}

    again = cli("keys", tmp_path / "keys", "runner", "gpu-2")

    assert again.returncode == 0 and (tmp_path / "keys" / "gpu-2.public").exists()
    assert len(before) == 6 and all(path.read_bytes() == key for path, key in before.items())
    assert stat.S_IMODE((tmp_path / "keys" / "runner.secret").stat().st_mode) == 0o600


@pytest.mark.parametrize(
    ("name", "has_key", "logged"),
    [
        ("ours=", True, "is not on the list"),
        ("", True, "refused a connection"),
        ("", False, "refused a connection"),
    ],
    ids=["unlisted", "expecting another runner", "keyless"],
)
def test_only_listed_keys_get_in(stack, logos, tmp_path, caplog, name, has_key, logged):
    ours, theirs = tmp_path / "ours", tmp_path / "theirs"
    cli("keys", ours), cli("keys", theirs)
    shutil.copy(ours / "runner.public", theirs / "ours.public")
    run = stack.enter_context(listening(logos, ours / "runner.secret"))
    key = ["--key", theirs / "worker.secret"] * has_key

    with running("worker", *TOY, "--connect", name + address_of(run), *key) as worker:
        until(lambda: worker.has_said("does not know this key") and logged in caplog.text)
        assert run.workers["square"] == 0

    assert_it_goes_on(run, "--key", ours / "worker.secret")


@pytest.mark.parametrize(
    ("flags", "reason"),
    [
        ([*TOY, "--set", "square.batch=2"], "its square has batch = 2, not 1"),
        ([*TOY, "--set", "square.weights=new"], "its square has other weights (new, not old)"),
        (["dawdle", "--stages", "decode,sample,dawdle"], "this run's workers host square"),
    ],
)
def test_a_worker_that_would_give_other_results_is_told_why(stack, logos, caplog, flags, reason):
    run = stack.enter_context(listening(logos))

    result = cli("worker", *flags, "--connect", address_of(run))

    assert result.returncode == 2 and reason in result.stderr and reason in caplog.text
    assert_it_goes_on(run)


def hello(**changes):
    options = {"batch": 1, "fail_at": -1, "die_at": -1, "room": 999, "once": "", "opens": True}
    options |= {"knows_even": False}
    stages = {"square": {"options": options, "weights": "old"}}
    fields = {"version": VERSION, "name": "mock", "asked": ["square"], "stages": stages, "batch": 1}
    return wire.encode({"type": "hello"} | fields | changes)


def dealer(stack, run):
    mock = stack.enter_context(zmq.Context.instance().socket(zmq.DEALER))
    mock.linger, mock.rcvtimeo = 0, 30_000
    mock.connect(address_of(run))
    return mock


def test_other_versions_and_malformed_or_oversize_messages_are_refused(stack, logos, caplog):
    run = stack.enter_context(listening(logos))
    mock = dealer(stack, run)

    for frames, reason in [(hello(version=99), "protocol version 99"), ([b"\xc1"], "malformed")]:
        mock.send_multipart(frames)
        assert reason in wire.decode(mock.recv_multipart())["reason"] and reason in caplog.text
    with socket.create_connection(("127.0.0.1", run.ports["listen"])) as browser:
        browser.sendall(b"GET / HTTP/1.1\r\n\r\n" * 20)
    until(lambda: "refused a connection" in caplog.text)
    mock.send_multipart(hello())
    assert wire.decode(mock.recv_multipart())["type"] == "welcome"
    mock.send(bytes(MOST_BYTES + 1), copy=False)
    until(lambda: "or sent over 256 MB" in caplog.text)

    assert_it_goes_on(run)


VALUES = st.recursive(
    st.none() | st.booleans() | st.integers(-9, 9) | st.floats() | st.sampled_from(["square", "é"]),
    lambda inner: (
        st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(["square", "options"]), inner)
    ),
    max_leaves=4,
)


def test_no_greeting_or_reply_can_end_the_run_or_spoil_its_results(stack, logos):
    run = stack.enter_context(listening(logos))
    logging.disable(logging.WARNING)
    stack.callback(logging.disable, logging.NOTSET)

    @given(st.sampled_from(["version", "name", "asked", "stages", "batch"]), VALUES)
    def greet(field, value):
        mock.send_multipart(hello(**{field: value}))
        assert wire.decode(mock.recv_multipart())["type"] in ("refused", "welcome")

    @given(st.dictionaries(st.sampled_from(["type", "id", "parts", "seconds", "took"]), VALUES))
    def reply(fields):
        mock.send_multipart(wire.encode({"type": "reply"} | fields))
        assert wire.decode(mock.recv_multipart())["type"] in ("refused", "again")

    mock = dealer(stack, run)
    greet()
    reply()

    assert_it_goes_on(run)


def test_a_reply_that_is_not_what_was_asked_for_is_asked_of_another(stack, logos, caplog):
    run = stack.enter_context(listening(logos))
    mock = dealer(stack, run)
    mock.send_multipart(hello())
    mock.recv()
    run.add_source("a", "20")

    call = wire.decode(mock.recv_multipart())
    answer = {"type": "reply", "id": call["id"], "parts": call["parts"], "seconds": {}, "took": 0.0}
    mock.send_multipart(wire.encode(answer))

    until(lambda: "it holds what was not asked for" in caplog.text)
    assert_it_goes_on(run)
