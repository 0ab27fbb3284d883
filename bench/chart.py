"""The chart of docs/performance.md."""

from statistics import median

import matplotlib.pyplot as plt
import numpy as np

from steps import Table

LEGEND = {
    "oarlock": ("Oarlock", "#6baed6"),
    "full_graph": ("Oarlock, full_graph", "#08519c"),
    "torch": ("PyTorch", "#fdae6b"),
    "t.compile": ("torch.compile", "#d94801"),
    "paddle": ("Paddle", "#969696"),
    "jax": ("jax.jit", "#41ab5d"),
}


def draw(table: Table, path: str) -> None:
    """Each step's time, as a multiple of the fastest for its workload."""
    figure, axes = plt.subplots(figsize=(9, 3.2), layout="constrained")
    for place, (name, (label, colour)) in enumerate(LEGEND.items()):
        heights = [
            median(row[name].steps) / min(median(r.steps) for r in row.values())
            if name in row
            else 0
            for row in table.values()
        ]
        left = np.arange(len(table)) + (place + 0.5 - len(LEGEND) / 2) / 7
        axes.bar(left, heights, 1 / 7, label=label, color=colour)
    axes.set(yscale="log", ylim=(0.8, None), ylabel="time / fastest (lower is better)")
    axes.set_xticks(range(len(table)), list(table))
    axes.yaxis.set_major_formatter("{x:g}")
    axes.legend(ncols=3, frameon=False)
    figure.savefig(path, dpi=100)
