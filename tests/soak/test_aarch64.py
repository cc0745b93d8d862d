"""The known answers are reproduced on another architecture. Only `--long` collects this file."""

import json

from tests.compatibility import vectors
from tests.support.helpers import ROOT, run_command

from .aarch64 import build_python_command


def test_aarch64_reproduces_known_answers():
    command, env = build_python_command()
    result = run_command(*command, "-m", "tests.soak.programs.print_answers", input="[]", env=env, cwd=ROOT)
    assert json.loads(result.stdout) == ["aarch64", vectors.KNOWN_ANSWERS]
