import json
import re
from functools import partial

import numpy as np
import pytest

from gaussstream import Generator
from gaussstream_client.core.fields import distributions, parse_text_fields
from tests.support.helpers import assert_bitwise_equal

INVALID_FIELDS = [
    *[("seed", value) for value in (-1, 2**128, 1.0, True, "0x10", "", "-1", "１", b"1", [1])],
    *[("stream", value) for value in ("é" * 129, 1.5, b"a", True, "\ud800")],
    *[("method", value) for value in ("ratio-of-uniforms", 1, ["polar"])],
    *[("shape", value) for value in (0, (3, 0), -1, 2.0, "3", (1,) * 17, (2**30, 2**30))],
    *[("position", value) for value in (-1, 2**53, 1.0, "1")],
    *[("mean", value) for value in (np.nan, np.inf, "1", [], [[1]], [1, None], 1j, 10**400, np.zeros(65_537))],
    *[("std", value) for value in (-1, [1, -1], 1e308)],
    *[("cov", value) for value in (1, [1], [[1, 2]], [[1], [1, 2]], [[-1]], [[1, 2], [2, 1]], [[1, 0.5], [0, 1]])],
    *[("cov", value) for value in ([[np.nan]], [[0, 1], [1, 1]], np.broadcast_to(1.0, (4097, 4097)))],
    *[("dtype", value) for value in ("float16", np.int64, 8)],
    ("antithetic", "false"),
    ("stop", -1),
    ("algorithm", "gaussstream/4"),
    ("sede", 1),
]


@pytest.mark.parametrize(
    ("name", "value"), INVALID_FIELDS, ids=[f"{name}-{i}" for i, (name, _) in enumerate(INVALID_FIELDS)]
)
def test_the_error_names_an_invalid_field(name, value):
    with pytest.raises((ValueError, TypeError), match=name):
        Generator(**{name: value})


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"std": 2, "cov": [[1]]}, "not both"),
        ({"shape": (4, 3), "mean": [1, 2]}, "last axis"),
        ({"mean": [1, 2], "std": [1, 2, 3]}, "last axis"),
        ({"std": 1e38, "dtype": "float32"}, "overflow float32"),
        ({"cov": [[1e76]], "dtype": "float32"}, "overflow float32"),
        ({"position": 5, "stop": 4}, "position"),
        ({"shape": 1000, "position": 2**50}, "position"),
    ],
)
def test_conflicting_fields_are_rejected(fields, message):
    with pytest.raises(ValueError, match=message):
        Generator(**fields)


@pytest.mark.parametrize(
    ("fields", "equivalent_fields"),
    [
        ({"seed": 7}, {"seed": "7"}),
        ({"seed": 7}, {"seed": np.uint8(7)}),
        ({"stream": 7}, {"stream": "7"}),
        ({"dtype": np.float32}, {"dtype": "float32"}),
        ({"shape": 3}, {"mean": [0, 0, 0]}),
        ({"shape": (2, 3)}, {"shape": np.array([2, 3])}),
    ],
)
def test_equivalent_fields_generate_the_same_values(fields, equivalent_fields):
    assert_bitwise_equal(
        Generator(**{"seed": 1} | fields).take(9), Generator(**{"seed": 1} | equivalent_fields).take(9)
    )


def test_zero_is_a_valid_seed_and_a_generated_seed_is_readable():
    assert_bitwise_equal(Generator(0).take(5), Generator(0).take(5))
    unseeded = Generator()
    assert unseeded.seed != Generator().seed
    assert_bitwise_equal(unseeded.take(5), Generator(unseeded.seed).take(5))


def test_the_callers_arrays_are_copied():
    mean = np.zeros(2)
    g = Generator(1, mean=mean)
    mean += 100
    assert g.checkpoint()["mean"] == [0, 0]
    assert_bitwise_equal(g.take(3), Generator(1, shape=2).take(3))


def test_checkpoint_format():
    g = Generator(2**100, stream=3, cov=[[1, 0], [0, 4]], antithetic=True, stop=9)
    g.take(3)
    assert json.loads(json.dumps(g.checkpoint())) == {
        "algorithm": "gaussstream/3",
        "seed": "1267650600228229401496703205376",
        "stream": "3",
        "method": "polar",
        "dtype": "float64",
        "mean": 0,
        "cov": [[1, 0], [0, 4]],
        "shape": [2],
        "antithetic": True,
        "position": 3,
        "stop": 9,
    }


def test_fields_are_parsed_from_text():
    texts = {"shape": "(4,2)", "mean": "-1,2e3", "cov": "1,0,0,2", "position": "1e12", "antithetic": "True"}
    assert parse_text_fields(texts) == {
        "shape": [4, 2],
        "mean": [-1, 2000],
        "cov": [[1, 0], [0, 2]],
        "position": 10**12,
        "antithetic": True,
    }


def test_negative_zero_is_stored_as_zero():
    assert repr(Generator(1, mean=-0.0).checkpoint()["mean"]) == "0.0"


@pytest.mark.parametrize(
    ("fields", "suffix"),
    [
        ({"position": -1}, ", not -1"),
        ({"position": 2**100_000}, ", not an integer of 100001 bits"),
        ({"method": "\x1bé"}, r", not '\x1b\xe9'"),
        ({"method": "x" * 10**6}, f", not '{'x' * 40}'..."),
        ({"method": ["x"] * 10**6}, ", not a value of type list"),
        ({"mean": [0, np.nan]}, ", but contains nan"),
        ({"cov": [[1, 2]]}, ", but has shape (1, 2)"),
    ],
    ids=["integer", "huge integer", "control character", "long string", "list", "nan", "shape"],
)
def test_the_error_quotes_the_value_in_bounded_ascii(fields, suffix):
    with pytest.raises(ValueError, match=f"{re.escape(suffix)}$"):
        Generator(**fields)


def test_a_scale_family_needs_only_its_table_row(monkeypatch):
    monkeypatch.setitem(distributions.DISTRIBUTIONS, "trial", distributions._define_scale_family(("philox",), 10))
    resolve_parameters = partial(distributions.resolve_parameters, "trial", dtype=np.dtype("float32"))
    assert resolve_parameters(()) == (1.0,)
    assert resolve_parameters((3e37,)) == (3e37,)
    for parameters, message in ((4e37,), "overflow float32"), ((0.0,), "positive"), ((1.0, 2.0), r"\[scale\]"):
        with pytest.raises(ValueError, match=message):
            resolve_parameters(parameters)
