import pytest

from tests.support.emulated_cuda import emulate_driver


@pytest.fixture
def driver():
    with emulate_driver() as emulated_driver:
        yield emulated_driver
