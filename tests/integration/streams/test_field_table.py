"""Every field works through the server."""

import json
import urllib.parse
import urllib.request

import pytest

from gaussstream import Generator
from gaussstream_client import sync
from gaussstream_client.core.fields import FIELDS
from tests.support.helpers import assert_bitwise_equal, to_http_url
from tests.unit.client.field_examples import ROW_COUNT, check_reply, format_as_text, get_example


@pytest.mark.parametrize("name", FIELDS)
def test_a_field_is_accepted_in_a_subscription(name, url):
    fields = get_example(name)
    local = Generator(**fields)
    with sync.connect(url, **fields) as remote:
        assert_bitwise_equal(next(remote.chunks(10)), next(local.chunks(10)))
        assert remote.checkpoint() == local.checkpoint()


@pytest.mark.parametrize("name", FIELDS)
def test_a_field_is_accepted_in_a_query_string(name, url):
    fields = get_example(name)
    query = urllib.parse.urlencode({name: format_as_text(value) for name, value in fields.items()})
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with opener.open(f"{to_http_url(url)}/v1/normals?count={ROW_COUNT}&{query}") as reply:
        check_reply(json.load(reply), fields)
