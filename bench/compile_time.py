"""Times `reprise compile` on GPT-2 124M and SmolLM2-135M, and with ten times their layers.

No kernel cache is used. Under a budget, the deep models get the same share of the way from their
floor to their unlimited peak as the others.

    ~/.cache/reprise/venv/bin/python bench/compile_time.py
"""

import argparse
import os
import statistics
import tempfile
from pathlib import Path

from reference_models import GPT2, OPTIONS, SMOLLM2, write_model
from sides import BENCH, positive
from tuner_tools import GIB, print_table, reprise

MODELS = [
    ("GPT-2 124M", GPT2, "n_layer", 2 * GIB),
    ("SmolLM2-135M", SMOLLM2, "num_hidden_layers", 9 * GIB // 4),
]


def time_compiling(args: argparse.Namespace, model: Path, budget: int | None) -> float:
    command = ["compile", model, "-o", model / "a.rpx", *OPTIONS]
    command += ["--budget", budget] if budget else []
    return statistics.median(reprise(args, *command).seconds for _ in range(args.runs))


def limits_of(args: argparse.Namespace, model: Path) -> tuple[int, int]:
    plan = reprise(args, "plan", model, *OPTIONS).json
    return plan["min_budget_bytes"], plan["peak_bytes"]


def measure(args: argparse.Namespace, scratch: Path) -> list[list[str]]:
    rows = []
    for name, config, layers, budget in MODELS:
        model = write_model(config, scratch / "model")
        deep = write_model(config | {layers: 10 * config[layers]}, scratch / "deep")
        (least, most), (deep_least, deep_most) = limits_of(args, model), limits_of(args, deep)
        deep_budget = deep_least + (deep_most - deep_least) * (budget - least) // (most - least)
        for label, own, deeper in (
            (name, None, None),
            (f"{name} in {budget / GIB:g} GiB", budget, deep_budget),
        ):
            short, long = time_compiling(args, model, own), time_compiling(args, deep, deeper)
            rows.append([label, f"{short:.1f}", f"{long:.1f}", f"{long / short:.1f}"])
    return rows


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--runs", type=positive, default=3, help="of which the median counts")
    parser.add_argument("--reprise", type=Path, default=BENCH.parent / "build/bin/reprise")
    args = parser.parse_args()
    os.environ.pop("REPRISE_KERNEL_CACHE", None)
    with tempfile.TemporaryDirectory() as folder:
        rows = measure(args, Path(folder))
    print_table(["Model", "Compiling, s", "With 10 times the layers, s", "Ratio"], rows)


if __name__ == "__main__":
    main()
