from tests.support.helpers import run_python


def test_neither_framework_is_imported_and_a_missing_one_is_named():
    run_python(
        "import sys, gaussstream, pytest\n"
        "gaussstream.Generator(1), gaussstream.default_rng(1), gaussstream.Brownian(1), gaussstream.connect\n"
        "for name in 'torch', 'jax':\n"
        "    assert name not in sys.modules\n"
        "    sys.modules[name] = None\n"
        "    pytest.raises(ModuleNotFoundError, getattr, gaussstream, name).match(f'pip install {name}')"
    )
