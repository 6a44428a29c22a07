"""Times `reprise compile` on GPT-2 124M and SmolLM2-135M, and with ten times their layers.

No kernel cache is used. Under a budget, every depth gets the same share of the way from its floor
to its unlimited peak. A model may have 256 layers, so SmolLM2's tenfold is taken from 25 of its 30.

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

MOST_LAYERS = 256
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


def time_depth(args: argparse.Namespace, model: Path, share: float | None) -> float:
    if share is None:
        return time_compiling(args, model, None)
    least, most = limits_of(args, model)
    return time_compiling(args, model, least + round(share * (most - least)))


def measure(args: argparse.Namespace, scratch: Path) -> list[list[str]]:
    rows = []
    for name, config, key, budget in MODELS:
        few = min(config[key], MOST_LAYERS // 10)
        models = {
            layers: write_model(config | {key: layers}, scratch / str(layers))
            for layers in (config[key], few, 10 * few)
        }
        least, most = limits_of(args, models[config[key]])
        for label, share in (
            (name, None),
            (f"{name} in {budget / GIB:g} GiB", (budget - least) / (most - least)),
        ):
            times = {layers: time_depth(args, model, share) for layers, model in models.items()}
            short, long = times[few], times[10 * few]
            growth = f"{few} in {short:.1f} s, {10 * few} in {long:.1f} s"
            rows.append([label, f"{times[config[key]]:.1f}", growth, f"{long / short:.1f}"])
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
    print_table(["Model", "Compiling, s", "By layers", "Ratio"], rows)


if __name__ == "__main__":
    main()
