"""Drives the command line as a user would.

Keywords become options, as in `clip_norm=0` and `json=True`. A list repeats its option.
"""

import json
import os
import subprocess
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
BIN = Path(os.environ.get("REPRISE_BIN", ROOT / "build" / "bin"))
EXAMPLE = ROOT / "examples" / "tiny-gpt"
GOLDEN = ROOT / "tests" / "e2e" / "golden"
SIMULATE = ROOT / "scripts" / "simulate"
# For `tool=`: the command line on a simulated GPU.
SIMULATED = (SIMULATE, BIN / "reprise")

# Where the Python package finds the library and the tools.
os.environ["REPRISE_PREFIX"] = str(BIN.parent)
# Most tests' models share most of their kernels.
os.environ.setdefault("REPRISE_KERNEL_CACHE", str(BIN.parent / "kernel-cache"))

MIB = 1 << 20
GIB = 1 << 30

RUN_FAILED = 1
BAD_INPUT = 2
OVER_BUDGET = 3

# Only there to turn a hang into a failure.
TIMEOUT_SECONDS = 900

needs_simulator = pytest.mark.skipif(
    not (BIN.parent / "simulator" / "libcuda.so.1").exists(), reason="needs the CUDA toolkit"
)


def spell(options: dict) -> list[str]:
    words = []
    for name, value in options.items():
        for item in value if isinstance(value, list) else [value]:
            words.append("--" + name.replace("_", "-"))
            if item is not True:
                words.append(str(item))
    return words


def run(
    *arguments,
    status: int = 0,
    tool: Sequence = (BIN / "reprise",),
    cwd: Path | None = None,
    **options,
) -> subprocess.CompletedProcess:
    """Runs the tool and checks its exit status."""
    command = [*map(str, tool), *map(str, arguments), *spell(options)]
    result = subprocess.run(
        command, capture_output=True, encoding="utf-8", cwd=cwd, timeout=TIMEOUT_SECONDS
    )
    assert result.returncode == status, (
        f"{' '.join(command)}\nexited with {result.returncode}, not {status}:\n{result.stderr}"
    )
    return result


def refusal(*arguments, status: int = BAD_INPUT, **options) -> str:
    """Runs a command that must be refused, and returns its message."""
    result = run(*arguments, status=status, **options)
    assert result.stdout == ""
    assert result.stderr != ""
    return result.stderr


def plan(model: Path, **options) -> dict:
    return json.loads(run("plan", model, json=True, **options).stdout)


def tokenize(model: Path, text_file: Path) -> list[int]:
    return [int(line) for line in run("tokenize", model, text_file).stdout.splitlines()]


def evaluate(program: Path, data: Path, **options) -> dict:
    return json.loads(run("eval", program, data=data, json=True, **options).stdout)


def losses_in(output: str) -> list[float]:
    """Of what `train --json` has printed."""
    return [json.loads(line)["loss"] for line in output.splitlines()]


def simulate(program: Path, data: Path, **options) -> list[float]:
    """Trains a CUDA program on the simulator, and returns its losses."""
    return losses_in(run("train", program, tool=SIMULATED, data=data, json=True, **options).stdout)


@dataclass(frozen=True)
class Training:
    """A finished run: what it printed for each step, and its peak resident memory."""

    steps: list[dict]
    peak_bytes: int

    @property
    def losses(self) -> list[float]:
        return [step["loss"] for step in self.steps]


@dataclass(frozen=True)
class Program:
    """A compiled program, with what the compiler printed about it."""

    path: Path
    report: dict

    def train(self, data: Path, **options) -> Training:
        # A child of this process would start with Python's memory counted in its peak.
        with tempfile.NamedTemporaryFile("r") as peak_kib:
            timed = ["/usr/bin/time", "--format=%M", "--output", peak_kib.name, BIN / "reprise"]
            result = run("train", self.path, tool=timed, data=data, json=True, **options)
            steps = [json.loads(line) for line in result.stdout.splitlines()]
            return Training(steps, int(peak_kib.read()) * 1024)


def compile_model(model: Path, path: Path, **options) -> Program:
    result = run("compile", model, "-o", path, json=True, **options)
    return Program(path, json.loads(result.stdout))
