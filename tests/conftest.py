import gc
import os
import random
import signal
import ssl
from types import SimpleNamespace

import pytest
import trustme
from hypothesis import HealthCheck, settings

from gaussstream.pipeline.known_answers import KNOWN_ANSWERS
from gaussstream.server import selftest
from tests.support.helpers import ROOT, ServerProcess, extract_commit

os.environ.pop("GAUSSSTREAM_TOKEN", None)
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # Otherwise, each of hundreds of subprocesses compiles the project.
os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, [os.getenv("PYTHONPATH"), str(ROOT / "tests/support/startup")]))
gc.set_threshold(50_000)
# A background job inherits SIG_IGN for these signals, and would pass it on to the subprocesses that the tests signal.
for signal_number in signal.SIGINT, signal.SIGQUIT:
    if signal.getsignal(signal_number) is signal.SIG_IGN:
        signal.signal(signal_number, signal.default_int_handler)
settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck)
)
settings.register_profile("long", settings.get_profile("seeded"), max_examples=300)


def pytest_addoption(parser):
    parser.addoption("--no-skips", action="store_true", help="count a skipped test as a failure")
    parser.addoption("--long", action="store_true", help="run the long forms of tests/soak, and more random examples")
    parser.addoption("--skip-precompile", action="store_true", help="compile each kernel only when a test uses it")


def pytest_configure(config):
    settings.load_profile("long" if config.getoption("--long") else "seeded")


def pytest_collection_finish():
    gc.freeze()  # Later garbage collections skip the imported modules and the test items.


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    report = yield
    if report.skipped and item.config.getoption("--no-skips"):
        report.outcome, report.longrepr = "failed", f"no skips are allowed: {report.longrepr[-1]}"
    return report


@pytest.fixture(scope="session")
def url():
    """A server in another process, with default settings."""
    with ServerProcess() as server:
        yield server.url


@pytest.fixture(scope="session")
def select_size(request):
    """A function that selects the short or the long form of a test parameter, according to --long."""
    return lambda short, long: long if request.config.getoption("--long") else short


@pytest.fixture(scope="session")
def pki(tmp_path_factory):
    """A private CA, and a certificate from it for loopback."""
    directory, authority = tmp_path_factory.mktemp("pki"), trustme.CA()
    certificate = authority.issue_cert("127.0.0.1", "localhost")
    files = {"ca": authority.cert_pem, "cert": certificate.cert_chain_pems[0], "key": certificate.private_key_pem}
    for name, pem in files.items():
        pem.write_to_path(directory / f"{name}.pem")
    paths = {name: directory / f"{name}.pem" for name in files}
    return SimpleNamespace(context=ssl.create_default_context(cafile=paths["ca"]), **paths)


@pytest.fixture(scope="session")
def release_1_0_tree(tmp_path_factory):
    """The source tree of release 1.0.0."""
    return extract_commit("53bf939", tmp_path_factory.mktemp("release-1.0.0"))


@pytest.fixture(scope="session", autouse=True)
def precompile_kernels(request):
    """Populate the kernel cache, so that no test's timeout expires during compilation."""
    is_unit_run = all(item.path.is_relative_to(ROOT / "tests/unit") for item in request.session.items)
    if is_unit_run or request.config.getoption("--skip-precompile"):
        return
    # Each worker has its own order, so it loads most kernels from the cache that the others fill.
    order = random.Random(os.environ.get("PYTEST_XDIST_WORKER", ""))
    for kernel_name in order.sample(sorted(KNOWN_ANSWERS), len(KNOWN_ANSWERS)):
        selftest.check_kernels((kernel_name,))
