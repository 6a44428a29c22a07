"""The table and the plot of train_step.py."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import matplotlib.pyplot as plt
from matplotlib.axes import Axes

from sides import Side

# Text stays text, and equal figures give equal files.
STYLE = {"svg.fonttype": "none", "svg.hashsalt": "", "font.size": 9, "text.parse_math": False}
REPRISE_COLOR, PYTORCH_COLOR, TUNED_COLOR = "#1558b0", "#b4500f", "#555555"


@dataclass(frozen=True)
class Race:
    name: str
    reprise: Sequence[Side]
    pytorch: Sequence[Side]
    tuned: Sequence[Side]


def format_race(race: Race) -> str:
    """Speeds are over PyTorch's fastest mode as installed, and its fastest of all."""
    peer = min(race.pytorch, key=lambda side: side.median)
    best = min([peer, *race.tuned], key=lambda side: side.median)
    lines = [
        f"| {race.name} | Step, s | Range | Speed | Over the best | Peak, MiB | Memory |",
        "| --- " * 7 + "|",
    ]
    for maker, sides in (("Reprise", race.reprise), ("PyTorch", [*race.pytorch, *race.tuned])):
        lines += [
            f"| {maker}, {side.name} | {side.median:#.3g} "
            f"| {min(side.seconds):#.3g} to {max(side.seconds):#.3g} "
            f"| {peer.median / side.median:.2f} | {best.median / side.median:.2f} "
            f"| {side.peak_mib:,.0f} | {side.peak_mib / peer.peak_mib:.2f} |"
            for side in sides
        ]
    return "\n".join(lines) + "\n"


def draw_side(axes: Axes, side: Side, style: str, color: str, label: str | None) -> None:
    """A mark at the median, on a line over the range."""
    spread = [side.median - min(side.seconds)], [max(side.seconds) - side.median]
    gib = side.peak_mib / 1024
    axes.errorbar(gib, side.median, spread, fmt=style, color=color, elinewidth=0.8, label=label)


def draw_race(axes: Axes, race: Race) -> None:
    for side in race.reprise:
        is_first = side is race.reprise[0]
        draw_side(axes, side, "o", REPRISE_COLOR, "Reprise" if is_first else None)
        axes.annotate(
            side.name,
            (side.peak_mib / 1024, min(side.seconds) if is_first else max(side.seconds)),
            xytext=(0, -6 if is_first else 6),
            textcoords="offset points",
            ha="center",
            va="top" if is_first else "bottom",
            color=REPRISE_COLOR,
        )
    for peers, color in ((race.pytorch, PYTORCH_COLOR), (race.tuned, TUNED_COLOR)):
        for side, marker in zip(peers, itertools.cycle("sD^v")):
            draw_side(axes, side, marker, color, f"PyTorch, {side.name}")
    sides = [*race.reprise, *race.pytorch, *race.tuned]
    axes.set_xlim(0, 1.1 * max(side.peak_mib for side in sides) / 1024)
    axes.set_ylim(0, 1.1 * max(max(side.seconds) for side in sides))
    axes.set(title=race.name, xlabel="Peak memory, GiB", ylabel="Seconds a step")
    axes.spines[["top", "right"]].set_visible(False)


def draw_races(races: Sequence[Race], path: Path) -> None:
    with plt.rc_context(STYLE):
        figure = plt.figure(figsize=(max(6, 3.2 * len(races)), 3.1), layout="constrained")
        for place, race in enumerate(races, start=1):
            draw_race(figure.add_subplot(1, len(races), place), race)
        handles, labels = figure.axes[0].get_legend_handles_labels()
        columns = 4 if len(races) > 2 else 3
        figure.legend(handles, labels, loc="outside lower center", ncols=columns, frameon=False)
        figure.savefig(path, metadata={"Date": None, "Creator": None})
        plt.close(figure)
