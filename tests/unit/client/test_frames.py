"""However TCP splits the bytes, the receiver forwards the same messages in the same order."""

import itertools
import random
from unittest.mock import Mock

from hypothesis import given, settings
from hypothesis import strategies as st
from websockets.client import ClientProtocol
from websockets.frames import Frame, Opcode
from websockets.protocol import OPEN

from gaussstream_client.transport.frames import FrameReceiver


@settings(max_examples=300)
@given(
    st.lists(st.sampled_from([1, 125, 126, 65_535, 65_536, 70_001, 200_000, "ping"]), min_size=1, max_size=8),
    st.lists(st.integers(1, 12) | st.integers(1, 300_000), max_size=30),
)
def test_messages_are_independent_of_read_boundaries(sizes, read_sizes):
    frames = [
        Frame(Opcode.PING, b"?") if n == "ping" else Frame(Opcode.BINARY, random.Random(n).randbytes(n)) for n in sizes
    ]
    remaining = memoryview(b"".join(frame.serialize(mask=False) for frame in frames))
    parser = ClientProtocol(None, state=OPEN)
    receiver = FrameReceiver(
        Mock(get_protocol=lambda: Mock(data_received=parser.receive_data), get_extra_info=lambda _: None)
    )
    for max_read_size in itertools.cycle([*read_sizes, 65_540]):
        if not remaining:
            break
        buffer = receiver.get_buffer(-1)
        n = min(max_read_size, len(buffer), len(remaining))
        buffer[:n], remaining = remaining[:n], remaining[n:]
        receiver.buffer_updated(n)
    assert [(f.opcode, bytes(receiver.resolve_payload(f.data))) for f in parser.events_received()] == [
        (f.opcode, f.data) for f in frames
    ]
