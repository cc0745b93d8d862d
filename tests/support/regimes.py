"""Fields that cover each distribution's parameter range, including both sides of every algorithm threshold."""

import pytest


def build_fields(distribution, *parameters, **other_fields):
    return {"distribution": distribution, "parameters": list(parameters), **other_fields}


def format_text(case):
    text_fields = {name: str(value) for name, value in case.items() if name != "parameters"}
    return text_fields | ({"parameters": ",".join(map(str, case["parameters"]))} if case.get("parameters") else {})


def format_flags(case):
    return [word for name, text in format_text(case).items() for word in (f"--{name}", text)]


def parametrize_regimes(cases):
    test_ids = [" ".join(str(value) for value in case.values()).replace(" []", "") for case in cases]
    return pytest.mark.parametrize("case", cases, ids=test_ids)


_TRUNCATION_BOUNDS = [(-2, 2), (1, 1.0001), (None, None), (0, None), (7.999, None), (8, None), (9, 9.01), (1000, None)]
_TRUNCATION_BOUNDS += [(None, -7.999), (None, -8), (None, -40), (-8.2, -8.1)]

ZIGGURAT_REGIMES = [
    build_fields("normal", method="ziggurat"),
    build_fields("lognormal", method="ziggurat", mean=1, std=0.5),
    build_fields("exponential", 0.3, method="ziggurat"),
    *(build_fields("gamma", shape, 2, method="ziggurat") for shape in (0.001, 0.4, 0.999, 1, 2.5, 1e6)),
]
REGIMES = [
    build_fields("normal", method="philox"),
    build_fields("lognormal", mean=1, std=0.5),
    build_fields("lognormal", method="philox", std=30),
    build_fields("uniform", 0, 1),
    build_fields("uniform", -3, 0.1, method="philox"),
    build_fields("exponential", 1),
    build_fields("exponential", 0.3, method="philox"),
    *(build_fields("gamma", shape, 1) for shape in (0.001, 0.4, 0.999, 1, 2.5, 1e6)),
    build_fields("gamma", 30, 0.1),
    *(build_fields("poisson", rate) for rate in (0.001, 0.1, 5, 23.999, 24, 24.14, 50, 1000.5, 1e6, 1e9)),
    *(build_fields("truncated-normal", *bounds) for bounds in _TRUNCATION_BOUNDS),
    build_fields("truncated-normal", -1, 3, mean=0.1, std=7),
    *ZIGGURAT_REGIMES,
]
# One case for each distribution.
TYPICAL_CASES = [
    build_fields("normal", method="philox"),
    build_fields("lognormal", mean=1, std=0.5),
    build_fields("truncated-normal", 8, None),
    build_fields("uniform", -1, 2),
    build_fields("exponential", 3),
    build_fields("gamma", 0.4, 2),
    build_fields("poisson", 50),
]
