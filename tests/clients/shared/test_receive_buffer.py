"""The rules for offsets, credit, seeks and reconnections, with no socket. Python and JavaScript run the same traces."""

import json
import random
from collections import deque
from pathlib import Path

import msgpack
import numpy as np
import pytest

from gaussstream_client import ProtocolError
from gaussstream_client.core.fields import Spec
from gaussstream_client.protocol.messages import describe_stream
from gaussstream_client.protocol.receive_buffer import ReceiveBuffer
from tests.support.javascript import run_case_in_node

DEFAULT_OPTIONS = {"seed": 1, "window": 2**24}


def read_traces():
    """Return the options, the steps and the expected outputs of each trace, by title."""
    traces = {}
    for block in Path(__file__).with_name("receive_buffer_traces.txt").read_text().split("\n\n")[1:]:
        title, options, *lines = block.splitlines()
        step_texts, _, expected_outputs = zip(*(line.partition(" -> ") for line in lines), strict=True)
        steps = [[int(word) if word.isdigit() else word for word in text.split()] for text in step_texts]
        traces[title] = (DEFAULT_OPTIONS | json.loads(options), steps, list(expected_outputs))
    return traces


TRACES = read_traces()


def format_range(message):
    return " ".join(str(message[name]) for name in ("offset", "request", "index") if name in message)


class TraceRunner:
    """Runs steps against the Python client's receive buffer. programs/receive_buffer.mjs mirrors it."""

    def __init__(self, options):
        self.spec = spec = Spec({name: value for name, value in options.items() if name != "window"})
        self.buffer = ReceiveBuffer(spec, options["window"])
        self.first_ready = {"type": "ready", "id": 0, "offset": spec.position * spec.row_size}
        self.first_ready |= {"algorithm": spec.algorithm, **describe_stream(spec)}
        self.out = None
        self.handlers = {
            "open": self.open_stream,
            "reconnect": self.resubscribe,
            "read": self.start_read,
            "index": self.start_index_read,
            "cancel": self.cancel_read,
            "ready": self.receive_ready,
            "chunk": self.receive_chunk,
            "bytes": self.receive_bytes,
        }

    def run_step(self, step):
        action, *arguments = step
        try:
            outputs = self.handlers[action](*arguments) or []
            return "; ".join([*outputs, *self.continue_read(), *self.flush_messages()])
        except ProtocolError as error:
            return f"error {error}"

    def open_stream(self):
        message = msgpack.unpackb(self.buffer.subscribe(None))
        self.buffer.receive(self.first_ready)
        return ["credit {offset} {request}".format(**message)]

    def resubscribe(self):
        return [f"subscribe {format_range(msgpack.unpackb(self.buffer.subscribe(None)))}"]

    def start_read(self, offset, count, index=None):
        self.index = index
        self.offset = offset
        self.out = np.empty(count, self.spec.dtype)
        self.copied_count = self.buffer.read(offset, self.out, index)

    def start_index_read(self, text, size):
        self.start_read(0, size, self.spec.index(text))

    def cancel_read(self):
        self.buffer.unread(self.offset, self.out[: self.copied_count], self.index)
        self.out = None

    def receive_ready(self, seek_id, offset, algorithm="gaussstream/1"):
        self.buffer.receive({"type": "ready", "id": seek_id, "offset": offset, "algorithm": algorithm})

    def receive_chunk(self, offset, count):
        data = np.arange(offset, offset + count, dtype=self.spec.dtype).tobytes()
        self.buffer.receive({"type": "chunk", "offset": offset, "data": data})

    def receive_bytes(self, offset, size):
        self.buffer.receive({"type": "chunk", "offset": offset, "data": bytes(size)})

    def continue_read(self):
        out = self.out
        if out is None:
            return []
        if self.copied_count < len(out) and self.buffer.is_read_satisfied:
            self.copied_count += self.buffer.read(self.offset + self.copied_count, out[self.copied_count :], self.index)
        if self.copied_count < len(out):
            return []
        self.out = None
        assert (out == np.arange(self.offset, self.offset + len(out))).all()
        return [f"values {out[0]:.0f} {out[-1]:.0f}"]

    def flush_messages(self):
        if not self.buffer.has_outgoing:
            return []
        message = msgpack.unpackb(self.buffer.pop_outgoing_message())
        if message["type"] == "seek":
            return [f"seek {message['id']} {format_range(message)}"]
        return [f"request {message['n']}"]


def run_traces_in_javascript(traces):
    inputs = [[options, TraceRunner(options).first_ready, steps] for options, steps, _ in traces]
    module = Path(__file__).parent / "programs/receive_buffer.mjs"
    return run_case_in_node(module, "runTraces", input=json.dumps(inputs))


@pytest.fixture(scope="module")
def javascript_outputs():
    return dict(zip(TRACES, run_traces_in_javascript(TRACES.values()), strict=True))


@pytest.mark.parametrize("title", TRACES)
def test_traces_in_python(title):
    options, steps, expected_outputs = TRACES[title]
    assert list(map(TraceRunner(options).run_step, steps)) == expected_outputs


@pytest.mark.parametrize("title", TRACES)
def test_traces_in_javascript(title, javascript_outputs):
    assert javascript_outputs[title] == TRACES[title][2]


class SimulatedServer:
    """Responds correctly and immediately to each client message. The responses are queued as steps in `in_flight`."""

    def __init__(self, rng):
        self.rng = rng
        self.in_flight = deque()

    def handle_message(self, message_type, *arguments):
        if message_type == "subscribe":
            self.in_flight.clear()
            self.in_flight.append(["ready", 0, arguments[0]])
        if message_type == "seek":
            self.in_flight.append(["ready", *arguments[:2]])
        if message_type != "request":
            self.offset = arguments[-2]
        end_offset = self.offset + arguments[-1]
        while self.offset < end_offset:
            count = self.rng.randint(1, end_offset - self.offset)
            self.in_flight.append(["chunk", self.offset, count])
            self.offset += count


def generate_random_trace(seed):
    """Record the outputs of the Python receive buffer for random reads, cancellations and reconnections."""
    rng = random.Random(seed)
    stop = rng.choice([50, 3000, 10**6])
    options = DEFAULT_OPTIONS | {"stop": stop, "window": rng.choice([8, 100, 9000, 2**24])}
    runner = TraceRunner(options)
    server = SimulatedServer(rng)
    steps = [["open"]]
    outputs = []
    position = 0
    for _ in range(300):
        outputs.append(runner.run_step(steps[-1]))
        assert "error" not in outputs[-1]
        for output_type, *arguments in map(str.split, filter(None, outputs[-1].split("; "))):
            if output_type == "values":
                position = int(arguments[1]) + 1
            else:
                server.handle_message(output_type, *map(int, arguments))
        is_read_pending = runner.out is not None
        assert server.in_flight or not is_read_pending, "deadlock: a read is pending and no message is in flight"
        assert runner.buffer.is_expecting_data == bool(server.in_flight)
        if rng.random() < 0.03:
            steps.append(["reconnect"])
        elif server.in_flight and rng.random() < 0.8:
            steps.append(server.in_flight.popleft())
        elif is_read_pending:
            steps.append(["cancel"])
        else:
            position = (position + rng.choice([0, 0, 0, -3, 5, 900, -5000])) % stop
            steps.append(["read", position, min(rng.choice([1, 7, 300, 5000]), stop - position)])
    return options, steps[:-1], outputs


def test_javascript_matches_python_on_random_traces():
    traces = [generate_random_trace(seed) for seed in range(100)]
    for (_, _, expected_outputs), outputs in zip(traces, run_traces_in_javascript(traces), strict=True):
        assert outputs == expected_outputs
