"""Throughput with TLS and with high latency, against a plain socket that sends as many constant bytes."""

import ssl
import tempfile
from collections.abc import Iterator
from functools import partial

import trustme

from .peer_servers import CHUNK_SIZE
from .timing import Row, time_interleaved, time_job
from .transfers import (
    CLIENT_LABEL,
    TRANSFER_COUNT,
    create_read_job,
    open_socket,
    read_socket,
    run_module,
    run_peer_server,
    run_server,
)

_run_relay = partial(run_module, "benchmarks.relay")


def measure_tls() -> Iterator[Row]:
    count = TRANSFER_COUNT // 2
    authority = trustme.CA()
    certificate = authority.issue_cert("127.0.0.1")
    with tempfile.TemporaryDirectory() as temporary_directory:
        ca, cert, key = (f"{temporary_directory}/{name}.pem" for name in ("ca", "cert", "key"))
        authority.cert_pem.write_to_path(ca)
        certificate.cert_chain_pems[0].write_to_path(cert)
        certificate.private_key_pem.write_to_path(key)
        context = ssl.create_default_context(cafile=ca)
        with (
            run_server("--tls-cert", cert, "--tls-key", key) as url,
            run_peer_server("tcp", cert, key) as port,
            context.wrap_socket(open_socket(port), server_hostname="127.0.0.1") as connection,
        ):
            our_time, peer_time = time_interleaved(
                create_read_job(url, count, ca=ca), partial(read_socket, connection, count), round_count=3
            )
    yield Row(
        f"{CLIENT_LABEL}, `wss://`", "a Python socket under TLS, with nothing generated", our_time, peer_time, count
    )


def measure_long_link() -> Iterator[Row]:
    """The link's bandwidth is the bottleneck, so one transfer of about four seconds is enough."""
    count = TRANSFER_COUNT // 2
    with run_server() as url, _run_relay(url.rpartition(":")[2]) as port:
        create_read_job(url, 8 * CHUNK_SIZE)()
        our_time = time_job(create_read_job(f"ws://127.0.0.1:{port}", count))
    with run_peer_server("tcp") as peer, _run_relay(peer) as port, open_socket(port) as connection:
        read_socket(connection, CHUNK_SIZE)
        peer_time = time_job(partial(read_socket, connection, count))
    yield Row(f"{CLIENT_LABEL}, 1 Gbit/s and 40 ms", "raw TCP through the same relay", our_time, peer_time, count)
