"""The known answers in vectors.json, and the functions that recompute them. Stored answers never change.

To add cases: python -m tests.compatibility.vectors '{"seed": "1", "method": "philox"}' ...
"""

import hashlib
import json
import sys
from pathlib import Path

import numpy as np

from gaussstream import Brownian, Generator, box_muller, inverse_cdf, polar, uniform_to_normal

ANSWERS_PATH = Path(__file__).with_name("vectors.json")
KNOWN_ANSWERS = json.loads(ANSWERS_PATH.read_text())
STREAM_CASES = KNOWN_ANSWERS["streams"]


def hash_arrays(*arrays):
    return hashlib.sha256(b"".join(array.tobytes() for array in arrays)).hexdigest()


def compute_answer(case):
    return case | {"sha256": hash_arrays(Generator(**case["spec"]).take(case["count"]))}


def hash_uniform_transforms():
    v1, v2 = (np.arange(100_003) * step % 20_001 / 10_000 - 1 for step in (7919, 104_729))
    v1[::97] *= 2.0**-1040
    v2[::194] *= 2.0**-1040
    return {
        "polar": hash_arrays(*polar(v1, v2)),
        "box_muller": hash_arrays(*box_muller(v1, v2)),
        "uniform_to_normal": hash_arrays(uniform_to_normal(v1, seed=42)),
    }


def hash_paths():
    times = [step * 7919 % 1001 / 400 for step in range(300)]
    small_path = Brownian(42, t1=2.5, shape=3)
    large_path = Brownian(42, t1=2.5, shape=(3, 401), stream="wide", tol=1e-12)
    small_probabilities = np.ldexp(1 + np.arange(20_001) / 20_001, np.arange(20_001) % 1073 - 1074)
    field = Generator(42, method="philox", shape=10**9)
    return {
        "Brownian": hash_arrays(*map(small_path, times), *(large_path(t / 3, t) for t in times[:20])),
        "inverse_cdf": hash_arrays(
            *map(
                inverse_cdf,
                [
                    np.arange(1, 20_001) / 20_001,
                    small_probabilities,
                    1 - small_probabilities[small_probabilities > 2**-53],
                ],
            )
        ),
        "gather": hash_arrays(field[10**6, np.arange(20_001) ** 3 % 10**9]),
    }


HASH_FUNCTIONS = {"uniforms": hash_uniform_transforms, "paths": hash_paths}


def compute_answers(cases=STREAM_CASES, function_names=HASH_FUNCTIONS):
    function_answers = {name: HASH_FUNCTIONS[name]() for name in function_names}
    return {"streams": [compute_answer(case) for case in cases]} | function_answers


def add_cases(specs):
    """Each new case has about 20,000 values. Existing answers are preserved."""
    cases = list(STREAM_CASES)
    for spec in specs:
        if all(spec != case["spec"] for case in cases):
            cases.append(compute_answer({"spec": spec, "count": 20_000 // Generator(**spec).take(1).size + 1}))
    lines = ",\n".join(json.dumps(case) for case in cases)
    sections = [f'"streams": [\n{lines}\n]']
    for name, hash_function in HASH_FUNCTIONS.items():
        sections.append(f'"{name}": {json.dumps(hash_function() | KNOWN_ANSWERS.get(name, {}), indent=0)}')
    ANSWERS_PATH.write_text("{\n" + ",\n".join(sections) + "\n}\n")


if __name__ == "__main__":
    add_cases(map(json.loads, sys.argv[1:]))
