"""Runs subcommands in the test's process, which avoids the start-up time of a subprocess."""

import json
from pathlib import Path

import numpy as np

from gaussstream.cli import dispatch_command
from gaussstream.cli.arguments import parse_arguments
from gaussstream.cli.fields import build_spec
from gaussstream.cli.sources import read_file
from tests.support.regimes import format_flags


def run_in_process(*argv):
    return dispatch_command(parse_arguments(list(map(str, argv))))


def run_check(capsys, *argv, **fields):
    """Return the exit status and the names of the failed tests."""
    field_flags = [flag for flag in format_flags(fields) if flag != "True"]  # A Boolean flag has no value.
    exit_status = run_in_process("check", *argv, *field_flags)
    return exit_status, [line[:34].strip() for line in capsys.readouterr().out.splitlines() if line.endswith("FAIL")]


def parse_spec(*flags):
    return build_spec(parse_arguments(["take", "1", *flags]))


def read_samples(*argv):
    """Return the values that `check` reads from its FILE."""
    return np.concatenate(list(read_file(parse_arguments(["check", *argv]))))


def read_json(path):
    return json.loads(Path(path).read_text())
