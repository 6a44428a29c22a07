"""Trains GPT-2 124M and SmolLM2-135M in Reprise and in each of PyTorch's modes, side by side.

All sides train the same model on the same tokens with AdamW in f32, on the same number of threads.
Their processes take a step each in turn, so that a machine's drift falls on all. PyTorch runs as it
is installed, and also tuned: with oneDNN in place of its BLAS, and with huge pages. The results are
table.md and a plot of memory against time, pytorch.svg. After `scripts/setup peers`:

    ~/.cache/reprise/peers/bin/python bench/train_step.py -o results
"""

import argparse
import importlib.metadata
import sys
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from reference_models import BATCH, GPT2, SEQ, SMOLLM2, write_model
from sides import (
    BENCH,
    LEARNING_RATE,
    WARM_UP_STEPS,
    Side,
    describe_machine,
    output_of,
    positive,
    race_parser,
    take_turns,
    write_tokens,
)
from step_report import Race, draw_races, format_race

FAST_MODES = {"eager": [], "torch.compile": ["--compile"]}
FRUGAL_MODES = {
    "checkpointing": ["--checkpoint"],
    "torch.compile, budget 0.2": ["--compile", "--activation-budget", "0.2"],
}


@dataclass(frozen=True)
class Workload:
    name: str
    model: Path
    budgets: Sequence[str]
    keeps_dropout: bool = False


def parse_arguments() -> argparse.Namespace:
    parser = race_parser(__doc__)
    parser.add_argument("-o", "--out", type=Path, required=True, help="a folder for the results")
    parser.add_argument("--model", type=Path, help="a Hugging Face folder to train instead")
    parser.add_argument("--budget", action="append", default=[], help="for --model; may repeat")
    parser.add_argument("--keep-dropout", action="store_true", help="for --model")
    parser.add_argument("--batch", type=positive, default=BATCH)
    parser.add_argument("--seq", type=positive, default=SEQ)
    parser.add_argument("--steps", type=positive, default=4, help="timed steps of each side")
    args = parser.parse_args()
    if not args.model and (args.budget or args.keep_dropout):
        parser.error("--budget and --keep-dropout need --model")
    return args


def list_workloads(args: argparse.Namespace, scratch: Path) -> list[Workload]:
    if args.model:
        return [Workload(args.model.name, args.model, args.budget, args.keep_dropout)]
    gpt2 = write_model(GPT2, scratch / "gpt2")
    return [
        Workload("GPT-2 124M", gpt2, ["2GiB"]),
        Workload("SmolLM2-135M", write_model(SMOLLM2, scratch / "smollm2"), ["2.25GiB"]),
        Workload("GPT-2 124M with dropout", gpt2, ["2GiB"], keeps_dropout=True),
    ]


def find_tuning(reprise: Path) -> list[str]:
    """The start of a command that tunes PyTorch. It is empty if that cannot be done."""
    blas = reprise.resolve().parents[1] / "bench/libonednn_blas.so"
    torch = importlib.metadata.distribution("torch").locate_file("torch/lib/libtorch_cpu.so")
    if not blas.exists():
        reason = f"{blas} is not built"
    elif "sgemm_" not in output_of(["nm", "--dynamic", "--undefined-only", torch]).split():
        reason = "its BLAS is linked in; conda-forge's build of it can take another"
    else:
        return ["env", f"LD_PRELOAD={blas}", "THP_MEM_ALLOC_ENABLE=1"]
    print(f"note: PyTorch runs only as it is installed, since {reason}", file=sys.stderr)
    return []


def prepare(workload: Workload, args: argparse.Namespace, scratch: Path) -> Race:
    steps, data = WARM_UP_STEPS + args.steps, scratch / "tokens.safetensors"
    write_tokens(workload.model, steps * args.batch, args.seq, data)
    shared = ["--data", data, "--lr", LEARNING_RATE, "--threads", args.threads]

    def ours(budget: str | None) -> Side:
        program = scratch / f"{budget}.rpx"
        command = [args.reprise, "compile", workload.model, "-o", program, "--clip-norm", 0]
        command += ["--batch", args.batch, "--seq", args.seq, "--max-threads", args.threads]
        command += ["--budget", budget] if budget else []
        output_of(command if workload.keeps_dropout else [*command, "--dropout", 0])
        train = [args.reprise, "train", program, *shared, "--steps", steps]
        return Side(f"in {budget}" if budget else "no budget", [*train, "--no-shuffle", "--json"])

    peer = [sys.executable, BENCH / "pytorch_train.py", workload.model, *shared]
    peer += ["--batch", args.batch, *(["--keep-dropout"] if workload.keeps_dropout else [])]
    tuning = find_tuning(args.reprise)
    return Race(
        workload.name,
        [ours(budget) for budget in (None, *workload.budgets)],
        [Side(mode, [*peer, *options]) for mode, options in (FAST_MODES | FRUGAL_MODES).items()],
        [
            Side(f"{mode}, tuned", [*tuning, *peer, *options])
            for mode, options in FAST_MODES.items()
            if tuning
        ],
    )


def run(race: Race) -> None:
    """In two heats, since a process that awaits its turn holds its weights and optimizer state."""
    print(race.name, file=sys.stderr)
    rivals = race.tuned or [side for side in race.pytorch if side.name in FAST_MODES]
    take_turns([*race.reprise, *rivals])
    take_turns([side for side in race.pytorch if side not in rivals])


def main() -> None:
    args = parse_arguments()
    args.out.mkdir(parents=True, exist_ok=True)
    text = f"{describe_machine(args)}\nBatch {args.batch}, sequence {args.seq}\n"
    races = []
    with tempfile.TemporaryDirectory() as folder:
        for workload in list_workloads(args, Path(folder)):
            races.append(prepare(workload, args, Path(folder)))
            run(races[-1])
            # A later workload that fails must not cost the earlier ones.
            text += f"\n{format_race(races[-1])}"
            (args.out / "table.md").write_text(text)
            draw_races(races, args.out / "pytorch.svg")
    print(text, end="")


if __name__ == "__main__":
    main()
