"""Plots histograms of samples against the normal density."""

from collections.abc import Mapping
from typing import BinaryIO

import numpy as np

from gaussstream.io.extras import require_extra
from gaussstream_client.core.fields import Array

with require_extra("lab"):
    from matplotlib.figure import Figure


def plot_histograms(file: BinaryIO, title: str, samples: Mapping[str, Array], bin_edges: Array) -> None:
    """Write a PNG of each sample's relative frequencies and of those expected under N(0, 1)."""
    figure = Figure(figsize=(8, 4.5), dpi=110, layout="constrained")
    axes = figure.subplots()
    width = bin_edges[1] - bin_edges[0]
    for label, values in samples.items():
        frequencies = np.histogram(values, bin_edges)[0] / values.size
        axes.stairs(frequencies, bin_edges, label=label, fill=len(samples) == 1, alpha=0.8, linewidth=1.5)
    x = np.linspace(bin_edges[0], bin_edges[-1], 400)
    axes.plot(
        x, width * np.exp(-x * x / 2) / np.sqrt(2 * np.pi), "k--", linewidth=1, label="N(0, 1) density × bin width"
    )
    axes.set(title=title, xlabel="value", ylabel=f"relative frequency in bins of {width:.3g}", xlim=(x[0], x[-1]))
    axes.legend(loc="upper right", frameon=False, fontsize=9)
    figure.savefig(file, format="png")
