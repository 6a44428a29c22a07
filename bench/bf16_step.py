"""Times GPT-2 124M in bf16 on a processor with AVX512-BF16, beside f32 and PyTorch's autocast.

The weights are random, and no budget is set. After `scripts/setup peers`:

    ~/.cache/reprise/peers/bin/python bench/bf16_step.py
"""

import argparse
import sys
import tempfile
from pathlib import Path

from reference_models import BATCH, GPT2, OPTIONS, SEQ, write_model
from sides import (
    BENCH,
    LEARNING_RATE,
    WARM_UP_STEPS,
    Side,
    output_of,
    positive,
    print_sides,
    race_parser,
    take_turns,
    write_tokens,
)

PROGRAMS = [("f32", "cpu"), ("bf16", "cpu"), ("bf16", "cpu:x86-64-v4-bf16")]


def prepare(args: argparse.Namespace, scratch: Path) -> list[Side]:
    model, data = write_model(GPT2, scratch / "model"), scratch / "tokens.safetensors"
    steps = WARM_UP_STEPS + args.steps
    write_tokens(model, steps * BATCH, SEQ, data)
    shared = ["--data", data, "--lr", LEARNING_RATE, "--threads", args.threads]

    sides = []
    for number, (precision, target) in enumerate(PROGRAMS):
        program = scratch / f"{number}.rpx"
        options = ["--precision", precision, "--target", target, "--max-threads", args.threads]
        output_of([args.reprise, "compile", model, "-o", program, *OPTIONS, *options])
        train = [args.reprise, "train", program, *shared, "--steps", steps, "--no-shuffle"]
        sides.append(Side(f"Reprise, {precision} for {target}", [*train, "--json"]))

    # PyTorch gives matmuls of bf16 to oneDNN as it is, so its tuning is only huge pages.
    peer = ["env", "THP_MEM_ALLOC_ENABLE=1", sys.executable, BENCH / "pytorch_train.py", model]
    peer += [*shared, "--batch", BATCH, "--autocast"]
    return [
        *sides,
        Side("PyTorch, bf16, eager", peer),
        Side("PyTorch, bf16, torch.compile", [*peer, "--compile"]),
    ]


def main() -> None:
    parser = race_parser(__doc__)
    parser.add_argument("--steps", type=positive, default=4, help="timed steps of each side")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        sides = prepare(args, Path(folder))
        take_turns(sides)
    print_sides(sides)


if __name__ == "__main__":
    main()
