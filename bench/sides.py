"""Times commands that train, each in a process of its own."""

import argparse
import itertools
import json
import os
import platform
import re
import signal
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Generator, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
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


@contextmanager
def started(command: Command) -> Iterator[subprocess.Popen[str]]:
    """Runs a command in a process group of its own, which does not outlive the block."""
    words = [str(word) for word in command]
    with (
        tempfile.TemporaryFile("w+") as errors,
        subprocess.Popen(
            words, stdout=subprocess.PIPE, stderr=errors, text=True, process_group=0
        ) as process,
    ):
        try:
            yield process
        except BaseException:
            os.killpg(process.pid, signal.SIGKILL)
            raise
        if process.wait() != 0:
            errors.seek(0)
            sys.exit(f"{errors.read()}error: {' '.join(words)} exited with {process.returncode}")


@dataclass
class Side:
    """A command that prints one JSON line a step, and what its runs have measured so far."""

    name: str
    command: Command
    seconds: list[float] = field(default_factory=list)
    peak_mib: float = 0
    last_loss: float = 0

    def run(self) -> None:
        take_turns([self])

    def run_by_steps(self) -> Generator[None, None, None]:
        """Yields after each step, with the process stopped until the next is asked for."""
        with tempfile.NamedTemporaryFile("r") as peak_kib:
            timed = ["/usr/bin/time", "--format=%M", "--output", peak_kib.name, *self.command]
            with started(timed) as process:
                assert process.stdout is not None
                stopped = resumed = time.monotonic()
                for number, line in enumerate(process.stdout, start=1):
                    os.killpg(process.pid, signal.SIGSTOP)
                    pause, stopped = resumed - stopped, time.monotonic()
                    step = json.loads(line)
                    # A step that began just before the last stop has timed that pause too.
                    was_paused = step["seconds"] > max(pause, stopped - resumed)
                    if number > WARM_UP_STEPS:
                        self.seconds.append(step["seconds"] - (pause if was_paused else 0))
                        print(f"{self.name}: {self.seconds[-1]:.3f} s", file=sys.stderr)
                    self.last_loss = step["loss"]
                    yield
                    resumed = time.monotonic()
                    os.killpg(process.pid, signal.SIGCONT)
            self.peak_mib = max(self.peak_mib, int(peak_kib.read()) / 1024)

    @property
    def median(self) -> float:
        return statistics.median(self.seconds)


def take_turns(sides: Sequence[Side]) -> None:
    """Runs the sides a step each in turn, so that a machine's drift falls on all alike."""
    with ExitStack() as stack:
        runs = [stack.enter_context(closing(side.run_by_steps())) for side in sides]
        for _ in itertools.zip_longest(*runs):
            pass


def positive(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError("must be at least 1")
    return int(text)


def race_parser(description: str | None) -> argparse.ArgumentParser:
    """With the options that every race of training steps takes."""
    parser = argparse.ArgumentParser(
        description=description, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--threads", type=positive, default=len(os.sched_getaffinity(0)))
    parser.add_argument("--reprise", type=Path, default=BENCH.parent / "build/bin/reprise")
    return parser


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
