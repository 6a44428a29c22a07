"""Times a training step of ResNet-50 in Reprise beside one in eager PyTorch.

All sides train the same weights on the same batch with AdamW in f32, on the same number of threads,
each in a fresh process. PyTorch runs in both of its layouts. Reprise runs with no budget, and in a
third of the lower of PyTorch's peaks. After `scripts/setup peers`:

    ~/.cache/reprise/peers/bin/python bench/resnet_step.py
"""

import argparse
import sys
import tempfile
from pathlib import Path

import numpy as np
from safetensors.numpy import save_file

from sides import (
    BENCH,
    LEARNING_RATE,
    WARM_UP_STEPS,
    Side,
    describe_machine,
    output_of,
    positive,
    print_sides,
    race_parser,
)

PEER = [sys.executable, BENCH / "pytorch_resnet.py"]
CLASSES = 1000


def parse_arguments() -> argparse.Namespace:
    parser = race_parser(__doc__)
    parser.add_argument("--batch", type=positive, default=32)
    parser.add_argument("--pixels", type=positive, default=224, help="an image's height and width")
    parser.add_argument("--steps", type=positive, default=3, help="timed steps in each round")
    parser.add_argument("--rounds", type=positive, default=1, help="runs of each side")
    return parser.parse_args()


def write_batch(args: argparse.Namespace, path: Path) -> None:
    random = np.random.default_rng(0)
    images = random.standard_normal((args.batch, 3, args.pixels, args.pixels), np.float32)
    save_file({"images": images, "labels": random.integers(CLASSES, size=args.batch)}, path)


def measure(args: argparse.Namespace, scratch: Path) -> list[Side]:
    model, data = scratch / "resnet50.onnx", scratch / "batch.safetensors"
    output_of([*PEER, "export", model, "--pixels", args.pixels])
    write_batch(args, data)
    shared = ["--data", data, "--lr", LEARNING_RATE, "--threads", args.threads]
    shared += ["--steps", WARM_UP_STEPS + args.steps]

    def compiled(name: str, *options: object) -> Side:
        program = scratch / f"{name}.rpx"
        command = [args.reprise, "compile", model, "-o", program, "--loss", "cross-entropy"]
        command += ["--batch", args.batch, "--clip-norm", 0, "--max-threads", args.threads]
        output_of([*command, "--kernel-cache", scratch / "kernels", *options])
        return Side(name, [args.reprise, "train", program, *shared, "--no-shuffle", "--json"])

    peers = [
        Side("Eager PyTorch", [*PEER, "train", *shared]),
        Side("Eager PyTorch, channels last", [*PEER, "train", *shared, "--channels-last"]),
    ]
    sides = [*peers, compiled("Reprise")]
    for side in sides:
        side.run()
    budget = f"{min(peer.peak_mib for peer in peers) // 3:,.0f} MiB"
    sides.append(compiled(f"Reprise, in {budget}", "--budget", budget.replace(",", "")))
    for side in sides[-1:] + sides * (args.rounds - 1):
        side.run()
    return sides


def main() -> None:
    args = parse_arguments()
    with tempfile.TemporaryDirectory() as folder:
        sides = measure(args, Path(folder))
    print(describe_machine(args))
    print(
        f"ResNet-50, batch {args.batch}, {args.pixels} pixels, "
        f"{args.rounds} rounds of {args.steps} steps\n"
    )
    print_sides(sides)


if __name__ == "__main__":
    main()
