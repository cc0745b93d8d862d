"""Particles in a double well. Kill it at any moment and run it again: the final state is bitwise identical.

python examples/langevin.py ws://127.0.0.1:8765 state.json
"""

import hashlib
import json
import sys
from pathlib import Path
from typing import Any

import numpy as np

from gaussstream_client.sync import connect

PARTICLE_COUNT, STEP_COUNT, DT, TEMPERATURE = 500, 100_000, 1e-3, 0.25

url, path = sys.argv[1], Path(sys.argv[2])
initial_fields = {"seed": 7, "shape": PARTICLE_COUNT, "std": (2 * TEMPERATURE * DT) ** 0.5, "stop": STEP_COUNT}
state: Any = json.loads(path.read_text()) if path.exists() else {"x": [0.0] * PARTICLE_COUNT, "noise": initial_fields}
x = np.array(state["x"])

with connect(url, **state["noise"]) as noise:
    print("starting at step", noise.position, flush=True)
    for chunk in noise.chunks(2000):
        for increment in chunk:
            x += (x - x * x * x) * DT + increment
        # The state and the checkpoint share one file, which is replaced atomically, so they are consistent.
        temporary_path = path.with_suffix(".part")
        temporary_path.write_text(json.dumps({"x": x.tolist(), "noise": noise.checkpoint()}))
        temporary_path.replace(path)

print(f"mean square {np.mean(x * x):.4f} digest {hashlib.sha256(x.data).hexdigest()[:16]}")
