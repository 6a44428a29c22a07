"""Holds the predictions that rest on a profile against training runs, at five budgets.

Profiles are of the program without a budget. The budgets run evenly from the smallest that
compiles to that program's peak. A shared machine's speed drifts by more than the errors in
question, so each run gets a profile of its own, taken just before it, and the budgets take turns.
Times are those that `reprise train` reports, and peaks are from /usr/bin/time, so neither comes
from the profiler. Exits with 1 if a budget's median error is above 10 % in time, or 3 % in memory.
With configs from the Hugging Face Hub:

    ~/.cache/reprise/venv/bin/python bench/prediction.py gpt2.json smollm2_135m.json
"""

import argparse
import json
import os
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from sides import BENCH, WARM_UP_STEPS, Side, output_of, positive, write_tokens

MIB = 1 << 20
MOST_TIME_ERROR = 0.10
MOST_MEMORY_ERROR = 0.03
HEADER = (
    "| Model | Budget, MiB | Recomputing adds | Peak predicted | Measured | Error "
    "| Step predicted, s | Measured | Error | Range of errors |"
)


@dataclass(frozen=True)
class Run:
    predicted: dict[str, float]
    measured: Side

    @property
    def memory_error(self) -> float:
        return self.predicted["peak_bytes"] / MIB / self.measured.peak_mib - 1

    @property
    def time_error(self) -> float:
        return self.predicted["step_seconds"] / self.measured.median - 1


@dataclass(frozen=True)
class Trial:
    budget_bytes: int
    runs: list[Run]

    @property
    def middle(self) -> Run:
        """The run whose error in time is the median."""
        return sorted(self.runs, key=lambda run: run.time_error)[len(self.runs) // 2]

    @property
    def holds(self) -> bool:
        run = self.middle
        return abs(run.memory_error) <= MOST_MEMORY_ERROR and abs(run.time_error) <= MOST_TIME_ERROR

    def row(self) -> str:
        def percent(fraction: float, sign: str = "+") -> str:
            return f"{100 * fraction:{sign}.1f} %"

        run, errors = self.middle, [run.time_error for run in self.runs]
        cells = [
            run.measured.name,
            f"{self.budget_bytes / MIB:,.0f}",
            percent(run.predicted["recompute_overhead"], sign=""),
            f"{run.predicted['peak_bytes'] / MIB:,.0f}",
            f"{run.measured.peak_mib:,.0f}",
            percent(run.memory_error),
            f"{run.predicted['step_seconds']:.2f}",
            f"{run.measured.median:.2f}",
            percent(run.time_error),
            f"{percent(min(errors))} to {percent(max(errors))}",
        ]
        return f"| {' | '.join(cells)} |"


def try_budgets(model: Path, args: argparse.Namespace, scratch: Path) -> list[Trial]:
    roomy, program = scratch / "roomy.rpx", scratch / "a.rpx"
    profile, data = scratch / "a.json", scratch / "a.safetensors"
    write_tokens(model, (WARM_UP_STEPS + args.steps) * args.batch, args.seq, data)
    # Clipping holds all gradients, which at so small a batch would leave nothing to recompute.
    options = ["--batch", args.batch, "--seq", args.seq, "--clip-norm", 0, "--no-generate"]
    compile_it = [args.reprise, "compile", model, *options, "--json"]
    train = [args.reprise, "train", program, "--data", data, "--json"]
    train += ["--steps", WARM_UP_STEPS + args.steps]

    def measure(budget: int) -> Run:
        output_of([args.reprise, "profile", roomy, "--steps", args.steps, "-o", profile])
        report = output_of([*compile_it, "--profile", profile, "--budget", budget, "-o", program])
        measured = Side(model.stem, train)
        measured.run()
        return Run(json.loads(report), measured)

    limits = json.loads(output_of([*compile_it, "-o", roomy]))
    budgets = np.linspace(limits["min_budget_bytes"], limits["peak_bytes"], args.budgets)
    # In whole MiB, as the compiler suggests them: a profile can move the floor by some bytes.
    trials = [Trial(int(np.ceil(budget / MIB)) * MIB, []) for budget in budgets]
    for trial in trials * args.rounds:
        trial.runs.append(measure(trial.budget_bytes))
    machine = json.loads(profile.read_text())
    print(
        f"{machine['device']}, {machine['threads']} threads, {machine['options']}", file=sys.stderr
    )
    return trials


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("models", type=Path, nargs="+", help="language models' configs or folders")
    parser.add_argument("--batch", type=positive, default=1)
    parser.add_argument("--seq", type=positive, default=512)
    parser.add_argument("--budgets", type=positive, default=5)
    parser.add_argument("--steps", type=positive, default=3, help="timed, after one that is not")
    parser.add_argument("--rounds", type=positive, default=3, help="runs at each budget")
    parser.add_argument("--reprise", type=Path, default=BENCH.parent / "build" / "bin" / "reprise")
    args = parser.parse_args()

    trials: list[Trial] = []
    with tempfile.TemporaryDirectory() as folder:
        os.environ.setdefault("REPRISE_KERNEL_CACHE", f"{folder}/kernels")
        for model in args.models:
            trials += try_budgets(model, args, Path(folder))
    print(HEADER, "| --- " * (HEADER.count("|") - 1) + "|", *map(Trial.row, trials), sep="\n")
    return 0 if all(trial.holds for trial in trials) else 1


if __name__ == "__main__":
    sys.exit(main())
