"""The server and the JavaScript client parse a seed's text as a Generator does."""

import json
from pathlib import Path

import aiohttp
import numpy as np
from yarl import URL

from gaussstream import Generator
from tests.support.helpers import ProtocolClient, assert_bitwise_equal, run_node, to_http_url
from tests.unit.client.test_seed_text import INVALID_SEEDS, VALID_SEEDS


async def fetch_seed(url, query="", body=None):
    """Return None if the seed is rejected. The query is sent verbatim, so the server decodes a + in it as a space."""
    target = URL(f"{to_http_url(url)}/v1/normals?{query}", encoded=True)
    async with aiohttp.request("POST" if body else "GET", target, data=body) as reply:
        assert reply.status in (200, 400)
        return int(reply.headers["Gaussstream-Seed"]) if reply.ok else None


async def test_the_server_parses_every_notation_exactly(url):
    for text in *VALID_SEEDS, *INVALID_SEEDS:
        expected = VALID_SEEDS.get(text)
        assert await fetch_seed(url, f"seed={text}") == expected
        assert await fetch_seed(url, f"seed={text.replace('+', '%2B')}") == expected
        assert await fetch_seed(url, body=f'{{"seed": "{text}"}}') == expected
        assert await fetch_seed(url, body=f'{{"seed": {text}}}') == expected
        async with ProtocolClient(url) as client:
            reply = await client.subscribe(seed=text)
        assert (int(reply["fields"]["seed"]) if reply["type"] == "ready" else None) == expected


async def test_other_numbers_in_a_query_may_have_an_unescaped_exponent_sign(url):
    query = "seed=1&count=1e+01&position=1e+05&distribution=truncated-normal&parameters=0,1e+01&mean=1e+05,0&format=raw"
    async with aiohttp.request("GET", URL(f"{to_http_url(url)}/v1/normals?{query}", encoded=True)) as reply:
        values = np.frombuffer(await reply.read())
    expected = Generator(1, position=10**5, distribution="truncated-normal", parameters=(0, 10), mean=[1e5, 0])
    assert_bitwise_equal(values, expected.take(10).ravel())


def test_javascript_parses_every_notation_exactly(url):
    code = (Path(__file__).with_name("programs") / "seed_text.mjs").read_text()
    run_node(code, url, json.dumps({text: str(seed) for text, seed in VALID_SEEDS.items()}), json.dumps(INVALID_SEEDS))
