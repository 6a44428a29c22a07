"""The table and the plot of train_step.py."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import matplotlib.pyplot as plt
from matplotlib.axes import Axes

from sides import Side

# Text stays text, and equal figures give equal files.
STYLE = {"svg.fonttype": "none", "svg.hashsalt": "", "font.size": 9, "text.parse_math": False}


@dataclass(frozen=True)
class Race:
    name: str
    reprise: Sequence[Side]
    pytorch: Sequence[Side]


def format_race(race: Race) -> str:
    """Speed and memory are relative to PyTorch's fastest mode."""
    peer = min(race.pytorch, key=lambda side: side.median)
    lines = [f"| {race.name} | Step, s | Range | Speed | Peak, MiB | Memory |", "| --- " * 6 + "|"]
    for maker, sides in (("Reprise", race.reprise), ("PyTorch", race.pytorch)):
        lines += [
            f"| {maker}, {side.name} | {side.median:#.3g} "
            f"| {min(side.seconds):#.3g} to {max(side.seconds):#.3g} "
            f"| {peer.median / side.median:.2f} "
            f"| {side.peak_mib:,.0f} | {side.peak_mib / peer.peak_mib:.2f} |"
            for side in sides
        ]
    return "\n".join(lines) + "\n"


def draw_sides(axes: Axes, sides: Sequence[Side], maker: str, color: str, marker: str) -> None:
    gib, seconds = [side.peak_mib / 1024 for side in sides], [side.median for side in sides]
    below = [side.median - min(side.seconds) for side in sides]
    above = [max(side.seconds) - side.median for side in sides]
    axes.errorbar(gib, seconds, (below, above), fmt=marker, color=color, elinewidth=1, label=maker)
    # The faster half is named below its marks and the slower half above, so that names stay apart.
    for rank, side in enumerate(sorted(sides, key=lambda side: side.median)):
        is_fast = rank < len(sides) / 2
        axes.annotate(
            side.name.replace(", ", ",\n"),
            (side.peak_mib / 1024, min(side.seconds) if is_fast else max(side.seconds)),
            xytext=(0, -6 if is_fast else 6),
            textcoords="offset points",
            ha="center",
            va="top" if is_fast else "bottom",
            color=color,
            fontsize=8,
        )


def draw_races(races: Sequence[Race], path: Path) -> None:
    with plt.rc_context(STYLE):
        figure = plt.figure(figsize=(3.4 * len(races), 3.1), layout="constrained")
        for place, race in enumerate(races, start=1):
            axes = figure.add_subplot(1, len(races), place, title=race.name)
            draw_sides(axes, race.pytorch, "PyTorch", "#b4500f", "s")
            draw_sides(axes, race.reprise, "Reprise", "#1558b0", "o")
            sides = [*race.reprise, *race.pytorch]
            axes.set_xlim(0, 1.2 * max(side.peak_mib for side in sides) / 1024)
            axes.set_ylim(0, 1.25 * max(max(side.seconds) for side in sides))
            axes.set(xlabel="Peak memory, GiB", ylabel="Seconds a step")
            axes.spines[["top", "right"]].set_visible(False)
        figure.axes[0].legend(loc="lower right", frameon=False)
        figure.savefig(path, metadata={"Date": None, "Creator": None})
        plt.close(figure)
