"""The fields of streams that have a device kernel, and of some that are copied to a GPU."""

_SCALED = {"mean": -0.5, "std": 1.7}
DEVICE_STREAMS = {
    f"{distribution} {method}": {"distribution": distribution, "method": method, **fields}
    for distribution, methods, fields in [
        ("normal", ["polar", "philox", "ziggurat"], _SCALED),
        ("lognormal", ["polar", "philox", "ziggurat"], _SCALED),
        ("uniform", ["sfc64", "philox"], {"parameters": [-3, 5]}),
        ("exponential", ["sfc64", "philox", "ziggurat"], {"parameters": [0.3]}),
    ]
    for method in methods
}
COPIED_STREAMS = {
    "box-muller": {"method": "box-muller", "shape": 3},
    "gamma": {"distribution": "gamma", "parameters": [0.4], "shape": 3},
    "vector std": {"std": [1, 2, 3]},
    "cov": {"cov": [[2, 1, 0], [1, 2, 0], [0, 0, 1]], "dtype": "float32"},
    "select": {"shape": 9, "select": "2:5"},
    "antithetic": {"shape": 3, "antithetic": True},
    "bridge": {"shape": 3, "bridge": True},
    "sobol": {"shape": 3, "method": "sobol"},
}
