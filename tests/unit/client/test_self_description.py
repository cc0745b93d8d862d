"""The API describes itself to `dir`, `help`, `inspect` and mypy."""

import inspect
import pydoc
import re
import sys
from pathlib import Path

import pytest

import gaussstream
import gaussstream.dask
import gaussstream_client
from gaussstream_client import sync
from gaussstream_client.core.fields import FIELDS
from gaussstream_client.options import DEFAULTS
from tests.support.helpers import ROOT, run_cli, run_command, run_python

PACKAGES = [gaussstream, gaussstream_client]
READER_CLASSES = [gaussstream.Generator, sync.Stream, gaussstream_client.Stream]
CONNECT_FUNCTIONS = [gaussstream_client.connect, sync.connect]


def get_qualified_name(target):
    return f"{target.__module__}.{target.__name__}"


def test_dir_lists_every_public_name_before_its_first_use():
    code = "import gaussstream as a, gaussstream_client as b; print(*dir(a)); print(*dir(b))"
    for package, dir_output in zip(PACKAGES, run_python(code).stdout.splitlines(), strict=True):
        assert {*package.__all__, "__version__"} <= set(dir_output.split())


@pytest.mark.parametrize("package", PACKAGES, ids=lambda package: package.__name__)
def test_every_public_name_has_a_docstring(package):
    assert [name for name in package.__all__ if not getattr(package, name).__doc__] == []


@pytest.mark.parametrize("reader", READER_CLASSES, ids=get_qualified_name)
def test_every_method_and_field_of_a_reader_has_a_docstring(reader):
    public = {name for name in dir(reader) if not name.startswith("_")}
    assert public >= {*FIELDS, "take", "fill", "rows", "chunks", "seek", "checkpoint"}
    assert [name for name in public if not getattr(reader, name).__doc__] == []


@pytest.mark.parametrize(
    "target", [gaussstream.Generator, gaussstream.dask.array, *CONNECT_FUNCTIONS], ids=get_qualified_name
)
def test_the_signature_and_help_show_every_field(target):
    parameters = inspect.signature(target).parameters
    text = " ".join(pydoc.render_doc(target, renderer=pydoc.plaintext).replace("|", " ").split())
    for name, field in FIELDS.items():
        assert parameters[name].default == field.default
        assert f"{name}: {field.help}" in text
    assert all(parameter.kind is not parameter.VAR_KEYWORD for parameter in parameters.values())


@pytest.mark.parametrize("connect", CONNECT_FUNCTIONS, ids=get_qualified_name)
def test_connect_shows_every_option(connect):
    for name, default in DEFAULTS.items():
        assert inspect.signature(connect).parameters[name].default == default
        assert f"{name}: " in connect.__doc__


@pytest.mark.parametrize("name", ["serve", "polar", "box_muller", "uniform_to_normal"])
def test_a_function_describes_each_argument(name):
    function = getattr(gaussstream, name)
    assert [
        keyword for keyword in inspect.signature(function).parameters if f" {keyword}: " not in function.__doc__
    ] == []


def test_the_command_and_both_packages_report_the_same_version():
    assert re.fullmatch(r"\d+\.\d+\.\d+", gaussstream.__version__)
    assert gaussstream_client.__version__ == gaussstream.__version__
    assert run_cli("--version").stdout == f"gaussstream {gaussstream.__version__}\n"


def test_mypy_rejects_misspelt_keywords_and_infers_return_types():
    """It passes no options, so that it reuses the cache of `make lint`."""
    program = Path(__file__).with_name("programs") / "typed_usage.py"
    report = run_command(sys.executable, "-m", "mypy", program, status=1, cwd=ROOT).stdout
    errors = re.findall(r"error: (.*)", report)
    assert [error.partition(" for ")[0] for error in errors] == [
        f'Unexpected keyword argument "{keyword}"' for keyword in ("shpae", "chunksize", "sead", "prot")
    ]
