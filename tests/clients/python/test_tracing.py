"""The blocking client, in a function that JAX or PyTorch traces."""

import sys
from pathlib import Path

from tests.support.frameworks import skip_without
from tests.support.helpers import run_command


@skip_without("jax")
@skip_without("torch")
def test_a_read_raises_in_jax_and_breaks_the_graph_in_pytorch(url):
    program = Path(__file__).with_name("programs") / "read_while_tracing.py"
    assert run_command(sys.executable, program, url).stdout == "position 1006\n"
