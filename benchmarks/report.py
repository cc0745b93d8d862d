"""Formats benchmark rows as a Markdown table and as a chart."""

from collections.abc import Sequence

from .timing import Row

HEADER = "| what | against | ours | theirs | ratio |\n|---|---|--:|--:|--:|"


def _format_measurement(seconds: float, value_count: int) -> str:
    if value_count:
        return f"{value_count / seconds / 1e6:.0f} M/s"
    scale, unit = next(pair for pair in [(1, "s"), (1e3, "ms"), (1e6, "µs"), (1e9, "ns")] if seconds * pair[0] >= 1)
    return f"{seconds * scale:.3g} {unit}"


def format_row(row: Row) -> str:
    comparison = (
        ["", ""]
        if row.peer_time is None
        else [_format_measurement(row.peer_time, row.value_count), f"{row.speedup:.2f}"]
    )
    cells = [row.label, row.peer_label, _format_measurement(row.our_time, row.value_count), *comparison]
    return f"| {' | '.join(cells)} |"


def save_chart(rows: Sequence[Row], path: str) -> None:
    """The chart omits the rows that time a single NumPy-style call."""
    from matplotlib.figure import Figure

    rows = [row for row in rows if row.peer_time is not None and not row.peer_label.startswith("the same NumPy call")][
        ::-1
    ]
    figure = Figure(figsize=(12, 0.25 * len(rows) + 1), dpi=100, layout="constrained")
    axes = figure.subplots()
    labels = [f"{row.label}  vs  {row.peer_label}".replace("`", "") for row in rows]
    colours = ["#2b7bba" if row.speedup >= 1 else "#d9822b" for row in rows]
    bars = axes.barh(labels, [row.speedup - 1 for row in rows], left=1, color=colours)
    axes.bar_label(bars, [f"{row.speedup:.2f}" for row in rows], padding=3, fontsize=8)
    axes.set(xscale="log", xlim=(0.3, 45), ylim=(-1, len(rows)), xlabel="times as fast as the peer")
    axes.set_xticks([0.5, 1, 2, 4, 8, 16, 32], ["0.5", "1", "2", "4", "8", "16", "32"])
    axes.minorticks_off()
    axes.tick_params(labelsize=8)
    axes.axvline(1, color="black", linewidth=0.8)
    figure.savefig(path)
