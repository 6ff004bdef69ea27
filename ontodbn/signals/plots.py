"""The graphs behind a finding, with the evidence marked."""

import textwrap
from collections.abc import Sequence
from typing import TYPE_CHECKING

from ontodbn.figures import new_figure
from ontodbn.signals.vibration import Graph

if TYPE_CHECKING:
    from matplotlib.figure import Figure

CURVE, MARK = "#1f4e79", "#d95f02"
MARGIN = 1.3  # how far a spectrum is shown beyond its last mark
WIDTH = 115  # characters of a title


def plot(title: str, graphs: Sequence[tuple[str, Graph]]) -> "Figure":
    """A panel for each graph, under its words."""
    figure = new_figure(10, 0.5 + 2.8 * len(graphs))
    figure.suptitle(textwrap.fill(title, WIDTH - 15), fontweight="bold", parse_math=False)
    for axes, (words, graph) in zip(figure.subplots(len(graphs), squeeze=False)[:, 0] if graphs else (), graphs):
        edges = [edge for band in graph.marks.values() for edge in band]
        low, high = min(edges), max(edges)
        if low == high:  # a moment in a waveform
            low, high = graph.x[0], graph.x[-1]
        elif len(graph.marks) > 1 and high < 2 * low:  # sidebands crowd around their carrier
            low, high = low - (high - low) / 2, high + (high - low) / 2
        else:
            low, high = 0, high * (4 if high < MARGIN * low else MARGIN)
        # The first lines hold drift, which integration and whitening blow up.
        shown = (graph.x >= max(low, min(edges) / 8 if graph.y.min() >= 0 else 0)) & (graph.x <= high)
        axes.plot(graph.x[shown], graph.y[shown], color=CURVE, linewidth=0.7)
        for name, band in graph.marks.items():
            axes.axvspan(*band, color=MARK, alpha=0.25, linewidth=1.5, zorder=0)
            axes.text(sum(band) / 2, 0.98, name, transform=axes.get_xaxis_transform(), ha="center", va="top")
        axes.margins(x=0, y=0.15)
        axes.set_ylim(bottom=0 if graph.y.min() >= 0 else None)
        axes.set_title(textwrap.fill(words, WIDTH), loc="left", fontsize=10, parse_math=False)
        axes.set_xlabel(graph.axes[0])
        axes.set_ylabel(graph.axes[1], parse_math=False)
    return figure
