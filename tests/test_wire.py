from contextlib import suppress

import msgpack
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

from streamproc import Frame, Queries
from streamproc.transport import wire
from streamproc.transport.protocol import CallCodec
from toy_stages import Number

DTYPES = st.sampled_from(["bool", "uint8", "int64", "float16", "float32", ">f8"])
SHAPES = arrays.array_shapes(min_dims=0, min_side=0, max_side=4)


def sent(message):
    return wire.decode([bytes(frame) for frame in wire.encode(message)])


@given(arrays.arrays(DTYPES, SHAPES), st.booleans(), st.text())
def test_a_part_arrives_as_it_was_sent(array, transposed, text):
    array = array.T if transposed else array

    received = sent({"parts": [Number(array, np.int64(7))], "text": text})

    np.testing.assert_array_equal(received["parts"][0].value, array, strict=True)
    assert (received["parts"][0].weight, received["text"]) == (7, text)


@given(st.data())
def test_a_damaged_message_raises_nothing_but_a_wire_error(data):
    header, *buffers = wire.encode({"parts": [Number(np.arange(6).reshape(2, 3))]})
    damaged = bytearray(header)
    damaged[data.draw(st.integers(0, len(header) - 1))] = data.draw(st.integers(0, 255))

    with suppress(wire.WireError):
        assert isinstance(wire.decode([bytes(damaged), *buffers]), dict)


def test_a_message_can_only_name_known_parts():
    foreign = msgpack.ExtType(2, msgpack.packb(["os.system", {"command": "true"}]))

    with pytest.raises(wire.WireError, match=r"os\.system"):
        wire.decode([msgpack.packb({"parts": [foreign]})])


def test_objects_are_never_pickled():
    with pytest.raises(TypeError, match="cannot be sent"):
        wire.encode({"parts": [Number(np.array([object()]))]})


def test_queries_go_to_a_worker_once_and_again_when_they_change():
    runner, worker, first, second = CallCodec(), CallCodec(), Queries("1", {}), Queries("2", {})
    log = []
    for queries in (first, first, second):
        call = runner.fields(Frame("a", 0).add(queries)) | {"id": 0, "stages": [], "wanted": []}
        runner.remember(call)
        log.append((len(call["parts"]), worker.frame(sent(call))[Queries].key))

    assert log == [(1, "1"), (0, "1"), (1, "2")]
