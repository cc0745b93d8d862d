"""Runs JavaScript in Chromium."""

import contextlib
import functools
import http.server
import json
import threading

from tests.support.helpers import ROOT, find_program
from tests.support.javascript import SUPPORT_PROGRAMS, run_case_in_node


class _QuietHandler(http.server.SimpleHTTPRequestHandler):
    def log_message(self, *_):
        pass


@contextlib.contextmanager
def serve_repository():
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), functools.partial(_QuietHandler, directory=ROOT)) as server:
        threading.Thread(target=server.serve_forever, kwargs={"poll_interval": 0.005}).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


def run_in_page(code, *args):
    """Return the result of `code`, which runs in a page with `connect` and the strings `args` in scope."""
    with serve_repository() as site_url:
        arguments = find_program("chromium"), site_url, code, list(map(str, args))
        return run_case_in_node(SUPPORT_PROGRAMS / "chromium.mjs", "evaluateInPage", *arguments)


def run_case_in_page(module, case, *arguments):
    """The equivalent of `run_case_in_node`, for a module that imports nothing from Node."""
    code = "return (await import(args[0]))[args[1]](...JSON.parse(args[2]));"
    return run_in_page(code, f"/{module.relative_to(ROOT)}", case, json.dumps(arguments))
