"""The argument parser. It imports neither NumPy nor Numba at module level, so that `--help` is fast."""

import argparse
import re
from collections.abc import Sequence
from typing import Any

from gaussstream import __version__
from gaussstream.server.config import Config

from .flags import format_flag


class _ArgumentParser(argparse.ArgumentParser):
    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        self._negative_number_matcher = re.compile(r"-\.?\d")  # Parse -1e-3 and -1,2 as values, not flags.


def _add_stream_flags(subparser: argparse.ArgumentParser) -> None:
    # These imports load NumPy, so they are deferred.
    from gaussstream_client.core.fields.table import FIELDS, FLAG

    from .fields import FILE_FIELDS

    group = subparser.add_argument_group("the stream")
    group.add_argument("--spec", metavar="FILE", help="Read fields from a manifest, a checkpoint or take's JSON.")
    for name, field in FIELDS.items():
        if field.type is FLAG:
            group.add_argument(format_flag(name), action="store_const", const="true", help=field.help)
        else:
            file_help = " Or a .npy, MatrixMarket or table file." if name in FILE_FIELDS else ""
            group.add_argument(format_flag(name), help=field.help + file_help)
    group.add_argument("--url", help="read from this server (default: generate in process)")
    group.add_argument("--ca", metavar="PEM", help="certificate of a private CA, for wss://")
    _add_token_flags(group)
    group = subparser.add_argument_group(
        "reading one field's table",
        f"--FIELD-decimal, --FIELD-skip-rows, --FIELD-label-columns and --FIELD-encoding apply to the file of one "
        f"FIELD: {', '.join(FILE_FIELDS)}.",
    )
    for name in FILE_FIELDS:
        _add_text_flags(group, f"{name}-")


def _add_token_flags(group: Any) -> None:
    group.add_argument(
        "--token-file", metavar="FILE", help="file that contains the token (default: $GAUSSSTREAM_TOKEN)"
    )
    group.add_argument("--allow-plaintext", action="store_true", help="allow a token without TLS beyond loopback")


def _add_output_flags(subparser: argparse.ArgumentParser) -> None:
    subparser.add_argument("-o", "--output", metavar="FILE", help="default: standard output")
    subparser.add_argument(
        "--format", choices=["csv", "json", "npy", "raw"], help="default: by FILE's suffix; csv if none"
    )


def _add_input_flags(subparser: argparse.ArgumentParser) -> None:
    group = subparser.add_argument_group("reading FILE")
    group.add_argument("--column", metavar="C", help="a header name, a 1-based number, or all (in row-major order)")
    group.add_argument("--raw", action="store_true", help="little-endian floats (default: if FILE ends in .raw)")
    _add_text_flags(group)


def _add_text_flags(group: Any, prefix: str = "") -> None:
    def add_flag(name: str, help_text: str, **options: Any) -> None:
        group.add_argument(f"--{prefix}{name}", help=argparse.SUPPRESS if prefix else help_text, **options)

    add_flag("decimal", "'.' or ',', where the file is ambiguous", choices=[".", ","], metavar="MARK")
    add_flag("skip-rows", "lines that are not data (default: detected)", type=int, metavar="N")
    add_flag("label-columns", "leading columns that contain row labels (default: detected)", type=int, metavar="N")
    add_flag("encoding", "of a text file (default: UTF-8)", metavar="NAME")


def _add_serve_flags(subparser: argparse.ArgumentParser) -> None:
    add_flag = subparser.add_argument
    add_flag("--host", default=Config.host, help="default: %(default)s; beyond loopback needs a token and TLS")
    add_flag("--port", type=int, default=Config.port, help="default: %(default)s; 0 selects a free port")
    add_flag("--workers", type=int, default=1, metavar="N", help="processes that share the port; limits apply to each")
    add_flag("--log-level", choices=["info", "warning", "error"], default="info")
    add_flag = (access_group := subparser.add_argument_group("access")).add_argument
    _add_token_flags(access_group)
    add_flag("--allow-anonymous", action="store_true", help="listen beyond loopback without a token")
    add_flag(
        "--allow-origin", action="append", default=[], metavar="ORIGIN", help="allow pages from this origin; repeatable"
    )
    add_flag("--tls-cert", metavar="PEM")
    add_flag("--tls-key", metavar="PEM")
    add_flag = subparser.add_argument_group("limits").add_argument
    add_flag("--max-connections", type=int, metavar="N", help="default: 10000, or what the descriptor limit allows")
    for name, value_type, metavar, help_text in [
        ("max_buffered_mib", float, "MIB", "budget for all buffers, half for input and half for output"),
        ("max_cov", int, "N", "maximum dimension of cov"),
        ("max_factor", int, "N", "maximum entry count of factor"),
        ("subscribe_timeout", float, "S", "timeout for a new connection's first request"),
        ("idle_timeout", float, "S", "timeout between a subscriber's requests"),
        ("stall_timeout", float, "S", "timeout for a peer to read one chunk"),
    ]:
        add_flag(
            format_flag(name),
            type=value_type,
            default=getattr(Config, name),
            metavar=metavar,
            help=help_text + " (default: %(default)s)",
        )


def _add_take_flags(subparser: argparse.ArgumentParser) -> None:
    subparser.add_argument("count", metavar="N", help="number of rows, such as 1000 or 1e9")
    _add_output_flags(subparser)
    subparser.add_argument("--manifest", metavar="FILE", help="record the fields, rows and SHA-256, for verify")
    _add_stream_flags(subparser)
    _add_text_flags(subparser.add_argument_group("reading tables"))


def _add_verify_flags(subparser: argparse.ArgumentParser) -> None:
    subparser.add_argument("data", metavar="DATA", help="the output of take, or - for standard input")
    subparser.add_argument("manifest", metavar="MANIFEST", help="the output of take --manifest")
    subparser.set_defaults(url=None)


def _add_demo_flags(subparser: argparse.ArgumentParser) -> None:
    subparser.add_argument("-n", default="2e8", help="number of paths (default: %(default)s)")
    subparser.add_argument("--seed", default="42")


def _add_convert_flags(subparser: argparse.ArgumentParser) -> None:
    subparser.add_argument("file", metavar="FILE", help=".npy, .raw, text, or - for standard input")
    subparser.add_argument("--seed", help="for the angles (default: a random seed, which is reported)")
    subparser.add_argument("--range", nargs=2, type=float, metavar=("LOW", "HIGH"), help="of the input (default: -1 1)")
    subparser.add_argument("--plot", metavar="PNG", help="plot a histogram against the density")
    _add_output_flags(subparser)
    _add_input_flags(subparser)


def _add_experiment_flags(subparser: argparse.ArgumentParser) -> None:
    subparser.add_argument("-n", default="10000", help="size of each sample (default: %(default)s)")
    subparser.add_argument("--seed", help="default: a random seed, which is reported")
    subparser.add_argument("-o", "--output", metavar="PNG", help="plot both samples against the density")


def _add_check_flags(subparser: argparse.ArgumentParser) -> None:
    subparser.add_argument("file", metavar="FILE", nargs="?", help=".npy, .raw, text, or - for standard input")
    subparser.add_argument("-n", help="number of values (default: 1e8, or all of FILE)")
    _add_stream_flags(subparser)
    _add_input_flags(subparser)


_COMMANDS = {
    "serve": (_add_serve_flags, "run the server"),
    "take": (_add_take_flags, "write rows of a stream"),
    "verify": (_add_verify_flags, "regenerate a file's rows from its manifest; exit status 1 if they differ"),
    "demo": (_add_demo_flags, "start a server and price an option with its normals"),
    "convert": (_add_convert_flags, "transform n uniforms into 2n normals by Box-Muller"),
    "experiment": (_add_experiment_flags, "test whether the polar method needs its spare variate"),
    "check": (_add_check_flags, "run statistical tests on a stream or a file; exit status 1 if one fails"),
}


def parse_arguments(argv: Sequence[str]) -> argparse.Namespace:
    parser = _ArgumentParser(
        prog="gaussstream", description="Reproducible random numbers, in process or over a socket."
    )
    parser.add_argument("--version", action="version", version=f"gaussstream {__version__}")
    subparsers = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, (add_flags, help_text) in _COMMANDS.items():
        subparser = subparsers.add_parser(name, help=help_text, description=help_text[0].upper() + help_text[1:] + ".")
        if name in argv[:1]:
            add_flags(subparser)
    return parser.parse_args(argv)
