"""Compares a decoder that is read from its own files with the same one exported to ONNX.

Both programs train on the same tokens with no budget and no dropout. They take turns, each in a
fresh process. After `scripts/setup peers`:

    ~/.cache/reprise/peers/bin/python bench/onnx_step.py ~/.cache/reprise/models/gpt2
"""

import argparse
import json
import tempfile
from pathlib import Path

import torch
from safetensors.torch import save_file
from transformers import AutoModelForCausalLM

from pytorch_export import EXPORTERS, export
from sides import WARM_UP_STEPS, Side, describe_machine, output_of, positive, race_parser


def parse_arguments() -> argparse.Namespace:
    parser = race_parser(__doc__)
    parser.add_argument("model", type=Path, help="a Hugging Face folder")
    parser.add_argument("--batch", type=positive, default=2)
    parser.add_argument("--seq", type=positive, default=1024)
    parser.add_argument("--steps", type=positive, default=2, help="timed steps in each round")
    parser.add_argument("--rounds", type=positive, default=2, help="runs of each side")
    return parser.parse_args()


def write_inputs(args: argparse.Namespace, data: Path) -> dict[str, Path]:
    """Writes the tokens, and beside them a file from each exporter."""
    model = AutoModelForCausalLM.from_pretrained(args.model).eval()
    torch.manual_seed(0)
    rows = (WARM_UP_STEPS + args.steps) * args.batch
    tokens = torch.randint(model.config.vocab_size, (rows, args.seq))
    columns = {"input_ids": tokens, "attention_mask": torch.ones_like(tokens), "labels": tokens}
    save_file({name: column.clone() for name, column in columns.items()}, data)
    batch = {name: column[: args.batch] for name, column in columns.items()}
    files = {}
    for exporter in EXPORTERS:
        files[f"ONNX, {exporter}"] = path = data.with_name(f"{exporter}.onnx")
        export(model, batch, path, exporter)
    return files


def main() -> None:
    args = parse_arguments()
    sides: list[tuple[Side, dict[str, float]]] = []
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        data = scratch / "tokens.safetensors"
        for name, model in ({"Native": args.model} | write_inputs(args, data)).items():
            program = scratch / f"{len(sides)}.rpx"
            compiling = [args.reprise, "compile", model, "-o", program, "--json", "--dropout", 0]
            compiling += ["--batch", args.batch, "--seq", args.seq, "--max-threads", args.threads]
            training = [args.reprise, "train", program, "--data", data, "--no-shuffle", "--json"]
            training += ["--steps", WARM_UP_STEPS + args.steps, "--threads", args.threads]
            sides.append((Side(name, training), json.loads(output_of(compiling))))
        for _ in range(args.rounds):
            for side, _ in sides:
                side.run()

    print(describe_machine(args))
    print(f"{args.model.name}, batch {args.batch}, sequence {args.seq}\n")
    print(
        "| Frontend | Median s a step | Against native | Peak MiB | Smallest budget, MiB | Loss |"
    )
    print("| --- | --- | --- | --- | --- | --- |")
    for side, report in sides:
        print(
            f"| {side.name} | {side.median:.2f} | {side.median / sides[0][0].median:.2f} "
            f"| {side.peak_mib:,.0f} | {report['min_budget_bytes'] / 2**20:,.0f} "
            f"| {side.last_loss:.4f} |"
        )


if __name__ == "__main__":
    main()
