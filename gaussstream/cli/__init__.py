"""The `gaussstream` command. Each subcommand is a module, which is imported only when the subcommand runs."""

import atexit
import gc
import logging
import os
import sys
from argparse import Namespace
from importlib import import_module

from gaussstream.server.logs import log_to_stderr
from gaussstream_client.errors import GaussStreamError

from .arguments import parse_arguments
from .flags import reject_empty_values


def dispatch_command(args: Namespace) -> int:
    """Run the subcommand that `args` names, and return its exit status."""
    reject_empty_values(args)
    return import_module(f".{args.command}", __name__).run_command(args) or 0


def main() -> int:
    args = parse_arguments(sys.argv[1:])
    if args.command == "serve":
        log_to_stderr(getattr(logging, args.log_level.upper()))
    else:
        from .output_files import install_signal_handlers  # The import is deferred to keep `--help` fast.

        log_to_stderr(logging.INFO, "%(message)s")
        install_signal_handlers()
        # Garbage collection of Numba's objects, during its import and at exit, takes a third of a short command.
        gc.set_threshold(100_000)
        atexit.register(gc.freeze)
    try:
        exit_status = dispatch_command(args)
        sys.stdout.flush()
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # Otherwise, the flush at exit raises again.
        if getattr(args, "manifest", None):  # Status 0 would imply that the manifest was written or verified.
            print(f"gaussstream {args.command}: broken pipe: the output is incomplete", file=sys.stderr)
            return 2
        return 0
    except KeyboardInterrupt:
        return 130
    except (ValueError, TypeError, OSError, MemoryError, ModuleNotFoundError, GaussStreamError) as error:
        message = str(error)
        if isinstance(error, OSError) and error.strerror:
            message = f"{error.filename}: {error.strerror}" if error.filename else error.strerror
        print(f"gaussstream {args.command}: {message}", file=sys.stderr)
        return 2
    return exit_status
