"""Sinks, against a real broker and a real HTTP receiver."""

import base64
import hmac
import io
import json
import ssl
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler

import pytest
from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion
from PIL import Image

from examples.servers import Program, free_port
from live import Log, certificates, need, until
from streamproc import Pipeline, SinkError, UsageError
from support import parsed, serving

SECRET = "whsec_" + base64.b64encode(b"a key for signing").decode()


def receiver():
    class Receiver(BaseHTTPRequestHandler):
        posts, status, awake = [], 200, threading.Event()
        awake.set()

        def do_POST(self):
            body = self.rfile.read(int(self.headers["Content-Length"]))
            is_heard = self.awake.is_set()
            self.awake.wait()
            if is_heard:
                self.send_response(status := self.status)
                self.send_header("Location", "/elsewhere")
                self.end_headers()
                self.posts.append((status, self.headers, body))

        @classmethod
        def ids(cls):
            return list(dict.fromkeys(h["webhook-id"] for s, h, _ in cls.posts if s == 200))

    return Receiver


@contextmanager
def toy(sinks, tmp_path, logos):
    """A run to which `emit` adds events."""
    fields = {"stages": ["count", "square", "tell"], "sinks": sinks, "journal": tmp_path / "j"}
    with Pipeline("forever", logos, **fields).start() as run:
        log = Log(event.to_dict() for event in run.events())
        log.run = run
        yield log


def emit(log, count=3, name=None):
    before = len(log.events)
    log.run.add_source(name or f"source {before}", str(count))
    until(lambda: len(log.events) == before + count)
    return [event["id"] for event in log.events]


def test_a_webhook_gets_signed_events_with_their_stills(media, logos, tmp_path):
    with serving(handler := receiver()) as address:
        sinks = [
            {"use": "webhook", "url": f"http://{address}/hook", "secret": SECRET},
            {"use": "jsonl", "path": tmp_path / "out", "events": ["disappeared"]},
        ]
        with Pipeline(
            media / "match.mp4", logos, sinks=sinks, journal=tmp_path / "j"
        ).start() as run:
            events = list(run.events())

    assert handler.ids() == [event.id for event in events] and len(events) == 6
    for event, (_, headers, body) in zip(events, handler.posts, strict=True):
        signed = f"{event.id}.{headers['webhook-timestamp']}.".encode() + body
        digest = base64.b64encode(hmac.digest(b"a key for signing", signed, "sha256")).decode()
        assert headers["webhook-signature"] == f"v1,{digest}"
        posted = json.loads(body)
        assert (posted["kind"], posted["still"]["displayed"]) == (event.kind, [640, 360])
        assert Image.open(io.BytesIO(base64.b64decode(posted["still"]["jpeg"]))).format == "JPEG"
    assert [e["id"] for e in parsed((tmp_path / "out").read_text())] == [
        event.id for event in events if event.kind == "disappeared"
    ]


def test_every_event_reaches_a_receiver_that_is_down_failing_or_frozen(logos, tmp_path):
    port, handler = free_port(), receiver()
    sinks = [
        {"use": "webhook", "url": f"http://127.0.0.1:{port}/", "timeout": 0.5},
        {"use": "jsonl", "path": tmp_path / "out"},
    ]
    with toy(sinks, tmp_path, logos) as log:
        hook = log.run.couriers[0]
        emit(log)
        until(lambda: hook.problem == "Connection refused")
        until(lambda: not log.run.couriers[1].backlog)
        with serving(handler, port=port):
            for handler.status in (500, 302):
                emit(log)
                until(lambda: str(handler.status) in hook.problem)
            handler.status = 200
            until(lambda: not hook.backlog)
            handler.awake.clear()
            ids = emit(log)
            until(lambda: hook.problem == "no data arrived in time")
            handler.awake.set()
            until(lambda: not hook.backlog)

    assert handler.ids() == ids == [e["id"] for e in parsed((tmp_path / "out").read_text())]


def test_what_a_run_could_not_deliver_is_an_error_and_the_next_run_delivers_it(logos, tmp_path):
    port, handler, events = free_port(), receiver(), []
    fields = {
        "stages": ["count", "square", "tell"],
        "journal": {"path": tmp_path / "j", "max_gb": 1e-9},
    }
    fields["sinks"] = [{"use": "webhook", "url": f"http://127.0.0.1:{port}/"}]
    with (
        Pipeline("5", logos, **fields).start() as run,
        pytest.raises(SinkError, match=r"webhook \(5\)"),
    ):
        events.extend(run.events())

    with serving(handler, port=port), Pipeline("0", logos, **fields).start() as run:
        list(run.events())

    assert handler.ids()[:5] == [event.id for event in events] and len(events) == 5


def test_a_webhooks_certificate_is_verified(logos, tmp_path):
    (authority, certificate), handler = certificates(tmp_path), receiver()
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate)
    with serving(handler, context) as address:
        sink = {"use": "webhook", "url": f"https://{address}/"}
        with toy([sink, sink | {"name": "trusting", "ca_file": authority}], tmp_path, logos) as log:
            ids = emit(log)
            until(
                lambda: (
                    "certificate" in (log.run.couriers[0].problem or "") and handler.ids() == ids
                )
            )

    assert len(handler.posts) == len(ids)


def test_a_cooldown_drops_repeated_alerts_with_their_endings(media, logos, tmp_path):
    sink = {"use": "jsonl", "path": tmp_path / "out", "cooldown": 10}
    (tmp_path / "out").write_text('{"cut": "sh')

    with Pipeline(media / "match.mp4", logos, sinks=[sink], journal=tmp_path / "j").start() as run:
        events = list(run.events())

    sent = parsed((tmp_path / "out").read_text().partition("\n")[2])
    assert [e["id"] for e in sent] == [event.id for event in events if event.time < 4.5]
    assert (len(sent), len(events)) == (4, 6)


@pytest.fixture
def broker(stack, tmp_path):
    """It keeps a subscriber's messages over a restart."""
    need("mosquitto")
    port = free_port()
    lines = [f"listener {port} 127.0.0.1", "allow_anonymous true", "user root", "persistence true"]
    lines += [f"persistence_location {tmp_path}", "autosave_interval 1", "autosave_on_changes true"]
    (tmp_path / "broker.conf").write_text("\n".join(lines) + "\n")
    program = stack.enter_context(Program(["mosquitto", "-c", tmp_path / "broker.conf"], port))
    client = Client(CallbackAPIVersion.VERSION2, "listener", clean_session=False)
    program.url, program.messages, subscribed = f"mqtt://127.0.0.1:{port}", [], threading.Event()
    client.on_message = lambda *given: program.messages.append(given[2])
    client.on_connect = lambda *_: client.subscribe("#", qos=1)
    client.on_subscribe = lambda *_: subscribed.set()
    client.reconnect_delay_set(1, 1)
    client.connect("127.0.0.1", port)
    client.loop_start()
    stack.callback(client.loop_stop)
    assert subscribed.wait(30)
    program.ids = lambda: list(dict.fromkeys(json.loads(m.payload)["id"] for m in program.messages))
    return program


def test_every_event_reaches_a_broker_that_is_frozen_killed_and_restarted(broker, logos, tmp_path):
    with toy([{"use": "mqtt", "url": broker.url, "timeout": 1}], tmp_path, logos) as log:
        (sink,) = log.run.couriers
        for fail, mend in ((broker.freeze, broker.thaw), (broker.kill, broker.start)):
            ids = emit(log)
            until(lambda ids=ids: broker.ids() == ids and not sink.problem)
            fail()
            emit(log, 40)
            until(lambda: sink.problem)
            mend()
        ids = emit(log)
        until(lambda: set(broker.ids()) == set(ids))

    assert broker.ids() == ids


def test_a_name_stays_one_level_of_a_topic(broker, logos, tmp_path):
    with toy([{"use": "mqtt", "url": broker.url, "topic": "site/7"}], tmp_path, logos) as log:
        emit(log, 1, name="../é #+\n")
        (message,) = until(lambda: broker.messages)

    assert message.topic == "site/7/..%2Fé %23%2B%0A/appeared"
    assert json.loads(message.payload)["source"] == "../é #+\n"


@pytest.mark.parametrize(
    ("sinks", "message"),
    [
        ([{"use": "webhok"}], "did you mean 'webhook'"),
        ([{"use": "webhook", "url": "example.com"}], "must start with http"),
        ([{"use": "mqtt", "url": "mqtt://user:pass:word/@host"}], "url must be mqtt://"),
        ([{"use": "jsonl", "path": "no/such/folder"}], "a folder that exists"),
        ([{"use": "jsonl", "path": "a", "events": "apeared"}], "did you mean 'appeared'"),
        ([{"use": "jsonl", "path": "a"}, {"use": "jsonl", "path": "b"}], "give each a name"),
        ([{"use": "track"}], "each of sinks"),
    ],
)
def test_a_wrong_sink_is_refused(sinks, message):
    with pytest.raises(UsageError, match=message):
        Pipeline(sinks=sinks, journal="never made").prepare()
