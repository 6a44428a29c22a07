"""Trains a causal language model in PyTorch, printing lines as `reprise train --json` does.

This is the peer of train_step.py, set up as one would for speed: fused AdamW, scaled dot-product
attention, no key-value cache, and gradients freed rather than zeroed.
"""

import argparse
import json
import time
from pathlib import Path

import torch
from safetensors.torch import load_file
from torch._functorch import config as functorch_config
from transformers import AutoConfig, AutoModelForCausalLM, PreTrainedModel


def load_model(path: Path, keep_dropout: bool) -> PreTrainedModel:
    config = AutoConfig.from_pretrained(path, use_cache=False)
    if not keep_dropout:
        for key in config.to_dict():
            if key.endswith(("pdrop", "dropout")):
                setattr(config, key, 0.0)
    options = {"dtype": torch.float32, "attn_implementation": "sdpa"}
    if any(path.glob("*.safetensors")):
        return AutoModelForCausalLM.from_pretrained(path, config=config, **options)
    return AutoModelForCausalLM.from_config(config, **options)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path, help="a Hugging Face folder or config file")
    parser.add_argument("--data", type=Path, required=True, help="input_ids, which are read once")
    parser.add_argument("--batch", type=int, required=True)
    parser.add_argument("--lr", type=float, required=True)
    parser.add_argument("--threads", type=int, required=True)
    parser.add_argument("--keep-dropout", action="store_true")
    parser.add_argument("--checkpoint", action="store_true", help="recompute every layer")
    parser.add_argument("--autocast", action="store_true", help="to bf16")
    parser.add_argument("--compile", action="store_true")
    parser.add_argument("--activation-budget", type=float, default=1, help="of --compile")
    args = parser.parse_args()

    torch.set_num_threads(args.threads)
    torch.manual_seed(0)
    model = load_model(args.model, args.keep_dropout).train()
    optimizer = torch.optim.AdamW(model.parameters(), lr=args.lr, weight_decay=0, fused=True)
    if args.checkpoint:
        model.gradient_checkpointing_enable({"use_reentrant": False})

    # Returning only the loss frees the logits before the backward pass.
    def loss_of(tokens: torch.Tensor) -> torch.Tensor:
        with torch.autocast("cpu", torch.bfloat16, enabled=args.autocast):
            return model(input_ids=tokens, labels=tokens).loss

    forward = loss_of
    if args.compile:
        functorch_config.activation_memory_budget = args.activation_budget
        forward = torch.compile(loss_of)

    for step, tokens in enumerate(load_file(args.data)["input_ids"].split(args.batch), start=1):
        start = time.perf_counter()
        loss = forward(tokens)
        loss.backward()
        optimizer.step()
        optimizer.zero_grad(set_to_none=True)
        seconds = time.perf_counter() - start
        print(json.dumps({"step": step, "loss": loss.item(), "seconds": seconds}), flush=True)


if __name__ == "__main__":
    main()
