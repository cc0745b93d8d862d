"""The service. docs/guide/operations.md describes its behaviour.

`admission.py`, `budget.py` and `size_limits.py` enforce the limits and do no I/O; `sockets.py` applies their actions.
`session.py` implements the WebSocket protocol and `download.py` the HTTP one. Both get their values from `chunks.py`,
which sizes each job with `slices.py` and runs it with `workers.py`. `routes.py` dispatches requests, `app.py` starts
and stops a server, and `process.py` supervises worker processes.

This module imports nothing, so that the command line can import `config.py` without loading NumPy or aiohttp.
"""
