import pytest

from gaussstream.rng import drawing


@pytest.fixture(scope="module")
def compiled_path():
    """Each method enables its compiled path at its first small draw, instead of after a warm-up."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(drawing, "_WARM_UP_DRAW_COUNT", 1)
        yield
