"""Drives the command line on several ranks, under Open MPI."""

import shutil
import subprocess
from pathlib import Path

import pytest

from cli import BIN, ROOT, losses_in, run

MPIRUN = ROOT / "tests" / "mpirun"

needs_mpi = pytest.mark.skipif(
    not (BIN.parent / "lib" / "libreprise_mpi.so").exists() or not shutil.which("mpirun"),
    reason="needs Open MPI",
)


def launcher(ranks: int, *wrapper) -> list:
    """For `tool=`. Each rank runs `wrapper`, such as scripts/simulate, around `reprise`."""
    return [MPIRUN, "-n", ranks, *wrapper, BIN / "reprise"]


def run_ranks(ranks: int, *arguments, **options) -> subprocess.CompletedProcess:
    """As `cli.run`."""
    return run(*arguments, tool=launcher(ranks), **options)


def train_ranks(ranks: int, program: Path, data: Path, **options) -> list[float]:
    """Returns the losses."""
    result = run_ranks(ranks, "train", program, data=data, json=True, **options)
    return losses_in(result.stdout)
