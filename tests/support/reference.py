"""An unoptimised reference implementation of the stream, built on NumPy's Philox, SFC64, log and trigonometry."""

import hashlib

import mpmath
import numpy as np

BLOCK_SIZE = 8192


def fma(x, y, z):
    """Return x·y + z, rounded once. Python's true division of integers is correctly rounded."""
    (x_numerator, x_denominator), (y_numerator, y_denominator) = x.as_integer_ratio(), y.as_integer_ratio()
    z_numerator, z_denominator = z.as_integer_ratio()
    denominator = x_denominator * y_denominator
    return (x_numerator * y_numerator * z_denominator + z_numerator * denominator) / (denominator * z_denominator)


def generate_candidates(seed, stream, method, block_index, step_count=900):
    key_message = b"gaussstream/1\0" + method.encode() + b"\0" + seed.to_bytes(16, "little") + stream.encode()
    key = np.frombuffer(hashlib.sha256(key_message).digest()[:16], "<u8")
    words = np.random.Philox(key=key, counter=[0, block_index, 0, 0]).random_raw(48)
    lanes = []
    for j in range(16):
        lane = np.random.SFC64()
        lane.state = lane.state | {"state": {"state": np.array([*words[j::16], 1], np.uint64)}}
        lanes.append(lane.random_raw(2 * step_count))
    v = ((np.array(lanes).T >> np.uint64(12)) | np.uint64(1)) * 2.0**-51 - 1
    return v[0::2].ravel(), v[1::2].ravel()


def generate_block(seed, stream, method, block_index):
    v1, v2 = generate_candidates(seed, stream, method, block_index)
    if method == "box-muller":
        r, theta = np.sqrt(-2 * np.log((1 - v1) / 2)), np.pi * (v2 + 1)
        return np.column_stack([r * np.cos(theta), r * np.sin(theta)]).ravel()[:BLOCK_SIZE]
    s = v1 * v1 + v2 * v2
    v1, v2, s = v1[s < 1], v2[s < 1], s[s < 1]
    f = np.sqrt(-2 * np.log(s) / s)
    return (np.column_stack([v2 * f, v1 * f]).ravel() if method == "polar" else v1 * f)[:BLOCK_SIZE]


def generate_values(seed, stream, method, offset, count):
    block_indices = range(offset // BLOCK_SIZE, (offset + count) // BLOCK_SIZE + 1)
    blocks = [generate_block(seed, stream, method, block_index) for block_index in block_indices]
    return np.concatenate(blocks)[offset % BLOCK_SIZE :][:count]


def count_ulps(actual, exact, scale):
    return float(abs(mpmath.mpf(float(actual)) - exact) / float(np.spacing(abs(float(scale)))))


@mpmath.workprec(200)
def compute_polar_error(v1, v2, first, second):
    """Return the error in ulp, given the rounded s. If s would underflow, it is rounded with an unbounded exponent."""
    scale = 2.0**600 if abs(v1) + abs(v2) < 2.0**-400 else 1.0
    s = mpmath.mpf(fma(v1 * scale, v1 * scale, (v2 * scale) * (v2 * scale))) / mpmath.mpf(scale) ** 2
    f = mpmath.sqrt(-2 * mpmath.log(s) / s)
    return max(count_ulps(actual, v * f, v * f) for actual, v in [(first, v2), (second, v1)] if actual is not None)


@mpmath.workprec(200)
def compute_box_muller_error(v1, v2, x, y):
    """Return the error in ulp of the radius r."""
    v1, v2 = mpmath.mpf(-1.0 if v1 == 1 else v1), mpmath.mpf(v2)
    r = mpmath.sqrt(-2 * mpmath.log((1 - v1) / 2))
    return max(count_ulps(x, r * mpmath.cospi(v2 + 1), r), count_ulps(y, r * mpmath.sinpi(v2 + 1), r))
