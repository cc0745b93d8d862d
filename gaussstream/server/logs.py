"""The server's logger, and the command line's log format. As a library, the project configures no logging."""

import logging

logger = logging.getLogger("gaussstream")


class _SingleLineFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return super().format(record).replace("\n", "\\n")


def log_to_stderr(level: int, log_format: str = "%(asctime)s %(levelname)s [%(process)d] %(message)s") -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(_SingleLineFormatter(log_format))
    logging.basicConfig(handlers=[handler])
    logger.setLevel(level)
