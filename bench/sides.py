"""Times commands that train, each in a process of its own."""

import argparse
import json
import os
import platform
import re
import statistics
import subprocess
import sys
from collections.abc import Sequence
from dataclasses import dataclass, field
from importlib.metadata import version
from pathlib import Path

import numpy as np
from safetensors.numpy import save_file

BENCH = Path(__file__).resolve().parent
# The first step touches the memory and, in PyTorch, creates the optimizer's state.
WARM_UP_STEPS = 1
LEARNING_RATE = 5e-5

Command = Sequence[object]


def output_of(command: Command) -> str:
    words = [str(word) for word in command]
    result = subprocess.run(words, capture_output=True, text=True)
    if result.returncode != 0:
        sys.exit(f"{result.stderr}error: {' '.join(words)} exited with {result.returncode}")
    return result.stdout


@dataclass
class Side:
    """A command that prints one JSON line a step, and what its runs have measured so far."""

    name: str
    command: Command
    seconds: list[float] = field(default_factory=list)
    peak_mib: float = 0
    last_loss: float = 0

    def run(self, scratch: Path) -> None:
        peak_kib = scratch / "peak"
        output = output_of(["/usr/bin/time", "--format=%M", "--output", peak_kib, *self.command])
        steps = [json.loads(line) for line in output.splitlines()]
        seconds = [step["seconds"] for step in steps[WARM_UP_STEPS:]]
        print(f"{self.name}:", *(f"{s:.3f}" for s in seconds), "s", file=sys.stderr)
        self.seconds += seconds
        self.peak_mib = max(self.peak_mib, int(peak_kib.read_text()) / 1024)
        self.last_loss = steps[-1]["loss"]

    @property
    def median(self) -> float:
        return statistics.median(self.seconds)


def positive(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError("must be at least 1")
    return int(text)


def write_tokens(model: Path, rows: int, seq: int, path: Path) -> None:
    config_file = model / "config.json" if model.is_dir() else model
    vocabulary = json.loads(config_file.read_bytes())["vocab_size"]
    save_file({"input_ids": np.random.default_rng(0).integers(vocabulary, size=(rows, seq))}, path)


def describe_machine(args: argparse.Namespace) -> str:
    model_name = re.search(r"Model name:\s*(.*)", output_of(["env", "LC_ALL=C", "lscpu"]))
    processor = model_name[1] if model_name else platform.machine()
    memory_gib = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 2**30
    return (
        f"{processor}, {args.threads} threads, {memory_gib:.0f} GiB, Linux {platform.release()}\n"
        f"{output_of([args.reprise, '--version']).strip()}, "
        f"PyTorch {version('torch')}, Transformers {version('transformers')}"
    )


def print_sides(sides: Sequence[Side]) -> None:
    print("| Side | Median s a step | Range | Peak MiB | Last loss |")
    print("| --- | --- | --- | --- | --- |")
    for side in sides:
        print(
            f"| {side.name} | {side.median:.3f} "
            f"| {min(side.seconds):.3f} to {max(side.seconds):.3f} "
            f"| {side.peak_mib:,.0f} | {side.last_loss:.4f} |"
        )
