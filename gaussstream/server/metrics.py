"""Prometheus metrics. Each worker writes its own row of a shared table, so any worker can report the totals."""

from typing import Any

from .errors import ERROR_CODES

# Each series' metric name, `code` label and help text.
_SERIES = [
    ("connections", "", "Streams and downloads being served."),
    ("buffered_bytes", "", "Bytes charged to the buffer budget."),
    ("subscriptions_total", "", "Subscriptions accepted."),
    ("downloads_total", "", "HTTP requests for values accepted."),
    ("values_total", "", "Values sent."),
    ("worker_restarts_total", "", "Worker processes restarted after an unexpected exit."),
    *[("refusals_total", code, "Requests rejected, by error code.") for code in ERROR_CODES],
]
_COLUMN_INDICES = {code or name: column for column, (name, code, _) in enumerate(_SERIES)}
ROW_BYTES = 8 * len(_SERIES)


class Metrics:
    def __init__(self, table: Any = None, worker_index: int = 0) -> None:
        self._table = memoryview(bytearray(ROW_BYTES) if table is None else table).cast("B").cast("q")
        self._row_offset = worker_index * len(_SERIES)

    def increment(self, name: str, amount: int = 1) -> None:
        """`name` is a metric's name or an error code."""
        self._table[self._row_offset + _COLUMN_INDICES[name]] += amount

    def record_worker_restart(self) -> None:
        for name in "connections", "buffered_bytes":
            self._table[self._row_offset + _COLUMN_INDICES[name]] = 0
        self.increment("worker_restarts_total")

    def render_text(self) -> str:
        lines = []
        for column, (name, code, help_text) in enumerate(_SERIES):
            if column == 0 or name != _SERIES[column - 1][0]:
                metric_type = "counter" if name.endswith("_total") else "gauge"
                lines.append(f"# HELP gaussstream_{name} {help_text}")
                lines.append(f"# TYPE gaussstream_{name} {metric_type}")
            label = f'{{code="{code}"}}' if code else ""
            lines.append(f"gaussstream_{name}{label} {sum(self._table[column :: len(_SERIES)])}")
        return "\n".join(lines) + "\n"
