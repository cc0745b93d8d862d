"""The normal methods match their known answers, a NumPy reference and the specification."""

import re
import sys

import numpy as np
import pytest

from gaussstream import Generator
from tests.compatibility import vectors
from tests.support import reference
from tests.support.helpers import ROOT, assert_bitwise_equal, run_command
from tests.support.specification import specification

KNOWN_VALUES = {
    "polar": [1.0069538980258, -2.0783681401710, 1.1548070873230, -0.4245412346288],
    "polar-stateless": [-0.4954798403896, -1.2593940512630, 0.7013283669212, 0.3452351496116],
    "box-muller": [-0.0766179925395, 0.9072507830798, 0.4249203195169, 0.6329317384833],
}
METHODS = list(KNOWN_VALUES)


@pytest.mark.parametrize("method", METHODS)
def test_known_values(method):
    distant_value = next(Generator(42, stream="paths/7", method=method, position=10**12 + 1))
    assert [*Generator(42, method=method).take(3), distant_value] == pytest.approx(KNOWN_VALUES[method], abs=6e-14)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(
    ("seed", "stream", "offset"), [(0, "", 0), (2**128 - 1, "é/7", 8191), (5, "x", 2**53 - 30_002)]
)
def test_matches_numpy_reference(method, seed, stream, offset):
    actual = Generator(seed, stream=stream, method=method, position=offset).take(30_001)
    # The reference rounds s without fma, which causes a measurable difference near s = 1.
    np.testing.assert_allclose(
        actual, reference.generate_values(seed, stream, method, offset, 30_001), rtol=0, atol=1e-12
    )


@pytest.mark.parametrize("method", METHODS)
def test_bits_match_the_specification(method):
    expected = np.array(specification.block(7, "paths", method, 10**9))
    assert_bitwise_equal(Generator(7, stream="paths", method=method, position=8192 * 10**9).take(8192), expected)


@pytest.mark.parametrize("method", METHODS)
def test_error_is_within_five_ulp(method):
    """This covers one block. test_uniforms.py applies the same formulas to extreme inputs."""
    z = Generator(3, method=method).take(8192)
    v1, v2 = reference.generate_candidates(3, "", method, 0)
    if method != "box-muller":
        v1, v2 = v1[v1 * v1 + v2 * v2 < 1], v2[v1 * v1 + v2 * v2 < 1]
    pairs = [(None, x) for x in z] if method == "polar-stateless" else z.reshape(-1, 2)
    compute_error = reference.compute_box_muller_error if method == "box-muller" else reference.compute_polar_error
    assert max(compute_error(a, b, *pair) for a, b, pair in zip(v1, v2, pairs, strict=False)) <= 5


def test_golden_digests():
    """This covers the host CPU. soak/test_targets.py covers the other targets."""
    assert vectors.compute_answers() == vectors.KNOWN_ANSWERS


def test_coefficients_match_the_output_of_their_script():
    generated_source = run_command(sys.executable, ROOT / "scripts/derive_coefficients.py").stdout
    assert generated_source == (ROOT / "gaussstream/kernel/coefficients.py").read_text()


def test_the_kernel_imports_no_other_project_package():
    for path in (ROOT / "gaussstream/kernel").rglob("*.py"):
        depth = len(path.relative_to(ROOT / "gaussstream/kernel").parts)
        external_import = rf"^\s*(from|import) (gaussstream(?!\.kernel\b)|\.{{{depth + 1}}})"
        assert not re.search(external_import, path.read_text(), re.M), path
