"""Generated malformed messages, each sent to a real server on a separate connection."""

import collections
import itertools

import msgpack
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from websockets.client import ClientProtocol
from websockets.protocol import OPEN

from gaussstream import Generator
from gaussstream_client import sync
from gaussstream_client.core.fields import FIELDS, Spec, parse_text_fields
from tests.support.helpers import ServerProcess, assert_bitwise_equal, encode_frame, fetch_metrics, open_raw_websocket

SUBSCRIBE = {"type": "subscribe", "seed": "1", "shape": [2], "mean": [0.5, 1], "offset": 3}
VALID_MESSAGES = [SUBSCRIBE, {"type": "request", "n": 0}, {"type": "seek", "offset": 0, "id": 1}]
# An error message that states its cause contains at least one of these.
CAUSE_KEYWORDS = [*FIELDS, "must", "field", "required", "only", "has", "not", "could", "ends"]
field_names = st.sampled_from(sorted(FIELDS.keys() | {"type", "offset", "request", "token", "n", "id"})) | st.text(
    max_size=4
)
scalars = (
    st.none()
    | st.booleans()
    | st.integers(-(2**63), 2**64 - 1)
    | st.floats()
    | st.text(max_size=9)
    | st.binary(max_size=40)
)
values = st.recursive(
    scalars, lambda inner: st.lists(inner, max_size=3) | st.dictionaries(field_names, inner, max_size=2), max_leaves=5
)
encoded_messages = st.sampled_from(VALID_MESSAGES).map(msgpack.packb)
messages = st.one_of(
    st.binary(max_size=60),
    values.map(msgpack.packb),
    st.builds(
        lambda message, changes: msgpack.packb(message | changes),
        st.sampled_from(VALID_MESSAGES),
        st.dictionaries(field_names, values, min_size=1, max_size=3),
    ),
    st.builds(
        lambda data, i, inserted_bytes, deleted_count: data[:i] + inserted_bytes + data[i + deleted_count :],
        encoded_messages,
        st.integers(0, 50),
        st.binary(max_size=6),
        st.integers(0, 60),
    ),
)


def iterate_responses(sock):
    parser = ClientProtocol(None, state=OPEN)
    while data := sock.recv(2**16):
        parser.receive_data(data)
        yield from (msgpack.unpackb(event.data) for event in parser.events_received())


@pytest.mark.timeout(0)
def test_a_malformed_message_gets_a_specific_error_and_affects_no_other_client(select_size):
    code_counts, expected, probe = collections.Counter(), Generator(1), {"type": "seek", "offset": 0, "id": 987_654_321}

    with ServerProcess("--log-level", "warning") as server, sync.connect(server.url, seed=1, window=64) as other_stream:

        @settings(max_examples=select_size(500, 125_000))
        @given(messages, st.booleans())
        def check_message(message, is_subscribed):
            with open_raw_websocket(server.url) as sock:
                payloads = [msgpack.packb(SUBSCRIBE)] * is_subscribed + [message, msgpack.packb(probe)]
                sock.sendall(b"".join(map(encode_frame, payloads)))
                # A few messages happen to be valid. Then the server responds to the probe.
                response = next(
                    m for m in iterate_responses(sock) if m["type"] == "error" or m.get("id") == probe["id"]
                )
            if response["type"] == "error":
                assert (response["code"], response["retry"]) in [("invalid", False), ("protocol", False)]
                assert 10 < len(response["message"]) < 600 and response["message"].isprintable()
                assert any(word in response["message"] for word in CAUSE_KEYWORDS)
            code_counts[response.get("code", "valid")] += 1
            assert_bitwise_equal(other_stream.take(3), expected.take(3))

        check_message()
        assert fetch_metrics(server.url)["internal"] == 0
        assert server.log == ""
    assert code_counts.total() - code_counts["valid"] >= select_size(400, 100_000)
    print(f"\n{dict(code_counts)}")


def test_random_fields_raise_an_error_that_names_one_or_generate_finite_values(select_size):
    @settings(max_examples=select_size(400, 1500))
    @given(st.dictionaries(field_names, values | st.text("0123456789.,-e[]", max_size=12), max_size=3))
    def check_fields(fields):
        for parse in dict, lambda fields: parse_text_fields({name: str(value) for name, value in fields.items()}):
            try:
                spec = Spec(parse(fields))
                rows = Generator(**parse(fields)).take(int(spec.row_size < 10**5 and spec.position < spec.end))
            except (ValueError, TypeError) as error:
                assert any(name in str(error) for name in itertools.chain(fields, ["unknown field"]))
            else:
                assert (abs(rows) < float("inf")).all()

    check_fields()
