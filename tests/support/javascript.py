"""Runs the named cases of a JavaScript module in Node.

A case is an exported function. Its arguments and its result are passed as JSON. The process must exit by itself, so a
case that leaves a connection open fails by timeout.
"""

import json

from tests.support.helpers import ROOT, build_node_command, run_command

SUPPORT_PROGRAMS = ROOT / "tests/support/programs"


def find_node():
    """Return the path of Node, or skip the test if Node is missing or the client is not built."""
    return build_node_command("")[0]


def build_case_command(module, case, *arguments):
    return [find_node(), SUPPORT_PROGRAMS / "run_case.mjs", module, case, json.dumps(arguments)]


def run_case_in_node(module, case, *arguments, **options):
    command = build_case_command(module, case, *arguments)
    return json.loads(run_command(*command, timeout=120, **options).stdout)
