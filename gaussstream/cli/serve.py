"""`gaussstream serve` runs the server."""

from argparse import Namespace
from dataclasses import fields
from typing import Any

from gaussstream.server import process
from gaussstream.server.config import Config
from gaussstream_client.core.fields import check_integer

from .flag_values import read_token


def run_command(args: Namespace) -> None:
    settings: dict[str, Any] = vars(args) | {"token": read_token(args)}
    config = Config(**{field.name: settings[field.name] for field in fields(Config)})
    process.run_server(config, check_integer("workers", args.workers, 1, 1024))
