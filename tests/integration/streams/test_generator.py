"""A Generator's attributes behave like those of the remote streams. Its other tests need no server."""

import pytest

from gaussstream import Generator
from gaussstream_client import connect, sync


@pytest.mark.parametrize("name", ["std", "mean", "seed", "position", "stop", "shape"])
def test_attributes_are_read_only(name, url):
    with sync.connect(url) as blocking:
        for source in Generator(1), blocking, connect(url):
            with pytest.raises(AttributeError, match=name):
                setattr(source, name, 3)
