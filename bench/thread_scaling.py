"""Times a step of GPT-2 124M and of SmolLM2-135M on one thread and on several, in turns.

The weights are random, and no budget is set.

    ~/.cache/reprise/venv/bin/python bench/thread_scaling.py
"""

import argparse
import tempfile
from pathlib import Path

from reference_models import BATCH, GPT2, OPTIONS, SEQ, SMOLLM2, write_model
from sides import (
    WARM_UP_STEPS,
    Side,
    output_of,
    positive,
    race_parser,
    take_turns,
    write_tokens,
)
from tuner_tools import print_table


def measure(args: argparse.Namespace, model: Path) -> list[str]:
    program, data = model.with_suffix(".rpx"), model.with_suffix(".safetensors")
    steps = WARM_UP_STEPS + args.steps
    output_of(
        [args.reprise, "compile", model, "-o", program, *OPTIONS, "--max-threads", args.threads]
    )
    write_tokens(model, steps * BATCH, SEQ, data)
    train = [args.reprise, "train", program, "--data", data, "--steps", steps, "--json"]
    one, several = (Side(f"--threads {n}", [*train, "--threads", n]) for n in (1, args.threads))
    take_turns([one, several])
    return [f"{one.median:.1f}", f"{several.median:.1f}", f"{one.median / several.median:.2f}"]


def main() -> None:
    parser = race_parser(__doc__)
    parser.add_argument("--steps", type=positive, default=3, help="timed steps of each side")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        rows = [
            [name, *measure(args, write_model(config, Path(folder) / "model"))]
            for name, config in (("GPT-2 124M", GPT2), ("SmolLM2-135M", SMOLLM2))
        ]
    print_table(["Model", "One thread, s", f"{args.threads} threads, s", "Ratio"], rows)


if __name__ == "__main__":
    main()
