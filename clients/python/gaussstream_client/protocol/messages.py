"""Encodes and decodes the messages of docs/reference/protocol.md, for both the client and the server."""

import math
import struct
from typing import Any

import msgpack
import numpy as np

from ..core.fields import FIELDS, Array, Spec, reject_unknown_fields
from ..core.fields.checks import MAX_VECTOR_LENGTH
from ..core.fields.text import format_value
from ..errors import ProtocolError

Message = dict[str, Any]

PATH = "/v1/stream"
TOKEN_VARIABLE = "GAUSSSTREAM_TOKEN"
MAX_SERVER_MESSAGE_BYTES = 2**20 - 1
MAX_CONTROL_BYTES = 1024  # The limit for every client message after `subscribe`.

# Fixed-width encodings pad the header to 40 bytes, so values are aligned and can be generated in place.
_CHUNK_HEADER = struct.Struct(">22sQ6sI")
_OFFSET_PREFIX = b"\xde\x00\x03\xa4type\xa5chunk\xa6offset\xcf"
_SIZE_PREFIX = b"\xa4data\xc6"
CHUNK_HEADER_BYTES = _CHUNK_HEADER.size

_CLIENT_FIELDS = {
    "subscribe": frozenset({*FIELDS, "type", "offset", "token", "request", "index"}),
    "request": frozenset({"type", "n"}),
    "seek": frozenset({"type", "offset", "id", "request", "index"}),
}
_ALL_CLIENT_FIELDS = frozenset().union(*_CLIENT_FIELDS.values())
_LIST_FIELDS = [name for name, field in FIELDS.items() if field.type.axes]
_MATRIX_FIELDS = [name for name, field in FIELDS.items() if field.type.axes == 2]
_MATRIX_REQUIREMENT = "must be a matrix: its number of rows, and a bin of little-endian float64"
_ARRAY_TAGS = frozenset(range(0x90, 0xA0)) | {0xDC, 0xDD}
_DECODING_ERRORS = (ValueError, IndexError, OverflowError, msgpack.UnpackException)


def encode_message(message_type: str, **fields: Any) -> bytes:
    return bytes(msgpack.packb({"type": message_type, **fields}))


def encode_subscription_fields(spec: Spec) -> Message:
    """A matrix is encoded as its row count and a msgpack bin."""
    fields = spec.describe()
    for name, value in fields.items():
        if isinstance(value, np.ndarray):
            fields[name] = value.tolist() if value.ndim == 1 else [len(value), value.data.cast("B")]
    return fields


def _decode_matrix(name: str, value: Any) -> Array:
    if isinstance(value, bytes):  # A square matrix may omit its row count.
        dimension = math.isqrt(len(value) // 8)
        value = [dimension, value] if 8 * dimension**2 == len(value) else None
    match value:
        case [int(row_count), bytes(data)] if 0 < row_count <= len(data) and len(data) % (8 * row_count) == 0:
            return np.frombuffer(data, "<f8").reshape(int(row_count), -1)
    raise ValueError(f"{name} {_MATRIX_REQUIREMENT}")


def decode_subscription_spec(message: Message) -> Spec:
    fields = {name: value for name, value in message.items() if name in FIELDS and value is not None}
    if "seed" not in fields:
        raise ValueError("seed is required: a client generates its own, so that it can resume")
    for name, value in fields.items():
        if FIELDS[name].type.axes == 2:
            fields[name] = _decode_matrix(name, value)
    return Spec(fields)


def describe_stream(spec: Spec) -> Message:
    """Return the stream description for the first `ready` message. Vectors and matrices are not echoed."""
    fields = spec.describe()
    omitted = [name for name, value in fields.items() if isinstance(value, np.ndarray)]
    return {
        "shape": spec.row_shape,
        "dtype": fields["dtype"],
        "end": spec.end,
        "fields": {name: value for name, value in fields.items() if name not in omitted},
        "omitted": omitted,
    }


def allocate_chunk(offset: int, count: int, dtype: np.dtype[Any]) -> tuple[memoryview, Array]:
    """Return a complete `chunk` message as bytes, and a view of its uninitialised values.

    The buffer is never reused: from Python 3.12 the transport may still reference it after the send returns.
    """
    message = np.empty(CHUNK_HEADER_BYTES + count * dtype.itemsize, np.uint8)
    _CHUNK_HEADER.pack_into(message.data, 0, _OFFSET_PREFIX, offset, _SIZE_PREFIX, count * dtype.itemsize)
    return message.data, message[CHUNK_HEADER_BYTES:].view(dtype)


def decode_from_server(data: bytes | memoryview) -> Message:
    if len(data) >= CHUNK_HEADER_BYTES:
        offset_prefix, offset, size_prefix, size = _CHUNK_HEADER.unpack_from(data)
        if (offset_prefix, size_prefix, size) == (_OFFSET_PREFIX, _SIZE_PREFIX, len(data) - CHUNK_HEADER_BYTES):
            # msgpack would copy the values.
            return {"type": "chunk", "offset": offset, "data": memoryview(data)[CHUNK_HEADER_BYTES:]}
    try:
        message = msgpack.unpackb(data)
    except (*_DECODING_ERRORS, TypeError):
        message = None
    if not isinstance(message, dict):
        raise ProtocolError(f"the server sent a {len(data)}-byte message that is not a msgpack map")
    return message


def decode_from_client(data: bytes) -> Message:
    """Decode field by field, so that a malicious message is rejected before it consumes much time or memory."""
    unpacker = msgpack.Unpacker(
        max_buffer_size=len(data) + 1, max_array_len=0, max_map_len=0, max_ext_len=0, max_str_len=MAX_CONTROL_BYTES
    )
    unpacker.feed(data)
    message: Message = {}
    current_field = None
    try:
        for _ in range(unpacker.read_map_header()):
            name = unpacker.unpack()
            if not isinstance(name, str) or name in message:
                raise TypeError(f"field names must be distinct strings, but one is {format_value(name)}")
            if name not in _ALL_CLIENT_FIELDS:  # The error lists the fields of one type, which may not be read yet.
                reject_unknown_fields(
                    (name,), _CLIENT_FIELDS.get(str(message.get("type")), _CLIENT_FIELDS["subscribe"])
                )
            current_field = name
            if data[unpacker.tell()] not in _ARRAY_TAGS:
                message[name] = unpacker.unpack()
            elif name in _LIST_FIELDS and (length := unpacker.read_array_header()) <= MAX_VECTOR_LENGTH:
                message[name] = [unpacker.unpack() for _ in range(length)]
            else:
                raise TypeError(
                    f"{name}: only {', '.join(_LIST_FIELDS)} may be arrays, of up to {MAX_VECTOR_LENGTH} items"
                )
            current_field = None
        if unpacker.tell() != len(data):
            extra_count = len(data) - unpacker.tell()
            raise TypeError(f"a message must be one msgpack map with nothing after it, but {extra_count} bytes follow")
    except _DECODING_ERRORS:
        if current_field in _MATRIX_FIELDS:
            raise ValueError(f"{current_field} {_MATRIX_REQUIREMENT}, not nested arrays") from None
        prefix = f"{current_field}: " if current_field else ""
        raise ValueError(
            f"{prefix}a message must be one msgpack map, with no nested arrays or maps "
            f"and no string over {MAX_CONTROL_BYTES} bytes"
        ) from None
    message_type = message.get("type")
    if not isinstance(message_type, str) or message_type not in _CLIENT_FIELDS:
        raise ValueError(f"type must be subscribe, request or seek, not {format_value(message_type)}")
    reject_unknown_fields(message, _CLIENT_FIELDS[message_type])
    return message
