"""Every snippet in the docs runs against a real server, and every link resolves."""

import os
import re
import shutil
import sys
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pytest

from gaussstream import Generator
from tests.support.c_clients import build_program
from tests.support.helpers import (
    JS_CLIENT,
    ROOT,
    assert_bitwise_equal,
    build_node_command,
    extract_commit,
    extract_snippets,
    find_program,
    parse_port,
    run_command,
    run_python,
)

PROGRAMS = Path(__file__).with_name("programs")


def list_pages(tree):
    return ["README.md", *(str(path.relative_to(tree)) for path in sorted((tree / "docs").rglob("*.md")))]


PAGES = list_pages(ROOT)


def is_algorithm_page(page):
    return Path(page).name.startswith("algorithm")


def extract_python_programs(tree):
    """Return one program for each snippet, except that the snippets of the algorithm pages form a single program."""
    programs, algorithm_snippets = [], []
    for page in sorted(list_pages(tree), key=lambda page: Path(page).stem):
        (algorithm_snippets if is_algorithm_page(page) else programs).extend(extract_snippets(tree / page, "python"))
    return [*programs, "\n".join(algorithm_snippets)]


def parametrize_snippets(language):
    snippets = {f"{page}-{i}": code for page in PAGES for i, code in enumerate(extract_snippets(page, language))}
    return pytest.mark.parametrize("code", snippets.values(), ids=snippets)


def substitute_port(code, url):
    return code.replace("127.0.0.1:8765", f"127.0.0.1:{parse_port(url)}")


def run_python_programs(programs, url, directory):
    """Each program is written to a file, so that the worker processes that it starts can import it."""
    scripts = [directory / f"snippet_{i}.py" for i in range(len(programs))]
    for script, code in zip(scripts, programs, strict=True):
        script.write_text(substitute_port(code, url))
    run_command(sys.executable, "-W", "error", PROGRAMS / "run_scripts.py", *scripts, cwd=directory)


# tests/support/specification.py runs the algorithm pages.
@pytest.mark.parametrize(
    "page", [page for page in PAGES if extract_snippets(page, "python") and not is_algorithm_page(page)]
)
def test_python_snippets_run(page, url, tmp_path):
    programs = extract_snippets(page, "python")
    for module_name in set(re.findall(r"^import (torch|jax)$", "".join(programs), re.M)):
        if find_spec(module_name) is None:
            pytest.skip(f"{module_name} is not installed")
    run_python_programs(programs, url, tmp_path)


@pytest.mark.parametrize(("commit", "program_count"), [("53bf939", 9), ("fa395b3", 34)], ids=["1.0.0", "1.1.0"])
def test_python_snippets_of_earlier_releases_still_run(commit, program_count, url, tmp_path, tmp_path_factory):
    programs = extract_python_programs(extract_commit(commit, tmp_path_factory.mktemp(commit)))
    assert len(programs) == program_count
    current_programs = extract_python_programs(ROOT)
    run_python_programs([code for code in programs if code not in current_programs], url, tmp_path)


@parametrize_snippets("js")
def test_javascript_snippets_run(code, url):
    run_command(*build_node_command("")[:3], substitute_port(code, url), cwd=JS_CLIENT, timeout=60)


@parametrize_snippets("c")
def test_c_snippets_run(code, url, tmp_path):
    (tmp_path / "main.c").write_text(substitute_port(code, url))
    run_command(build_program(tmp_path / "main.c"))


@parametrize_snippets("fortran")
def test_fortran_snippets_run(code, url, tmp_path):
    (tmp_path / "main.f90").write_text(substitute_port(code, url))
    run_command(build_program(tmp_path / "main.f90"))


@parametrize_snippets("sh")
def test_shell_snippets_run(code, url, pki, tmp_path):
    for name in {"curl", "make"} & set(code.split()):
        find_program(name)
    for pem in pki.cert, pki.key:
        shutil.copy(pem, tmp_path)
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    env = {"ROOT": str(ROOT), "PATH": path, "no_proxy": "127.0.0.1"}
    prelude = (PROGRAMS / "shell_prelude.sh").read_text()
    run_command(find_program("bash"), "-c", prelude + substitute_port(code, url), cwd=tmp_path, env=env)


def test_every_snippet_language_is_tested():
    fences = {fence for page in PAGES for fence in re.findall(r"^```(\w+)", (ROOT / page).read_text(), re.M)}
    assert fences == {"python", "js", "c", "fortran", "sh", "text"}


def test_minimal_protocol_client_matches_generator(url, tmp_path):
    (code,) = extract_snippets("docs/reference/protocol.md", "python")
    run_python(substitute_port(code, url) + "np.save('values.npy', values)", cwd=tmp_path)
    assert_bitwise_equal(np.load(tmp_path / "values.npy"), Generator(42).take(300_001))


@pytest.mark.parametrize("page", PAGES)
def test_links_resolve(page):
    for target, anchor in re.findall(r"\]\(([^)#]*)#?([^)]*)\)", (ROOT / page).read_text()):
        path = (ROOT / page).parent / target if target else ROOT / page
        assert path.exists(), target
        if anchor:
            assert f"# {anchor.replace('-', ' ')}\n" in path.read_text().lower(), anchor
