"""Trains GPT-2 in plain PyTorch, and prints steps as `reprise train --json` does.

Usage: time_pytorch.py FOLDER STEPS, where FOLDER holds config.json and tokens.safetensors.

The step is Reprise's: bf16 with f32 weights, flash attention, clipping, and AdamW. The vocabulary
is padded to a multiple of 64, as any tuned training script does.
"""

import json
import sys
import time
from pathlib import Path

import torch
from torch import nn
from torch.nn import functional

BATCH_ROWS = 8


def make_block(width: int) -> nn.ModuleDict:
    return nn.ModuleDict(
        {
            "attention_norm": nn.LayerNorm(width),
            "qkv": nn.Linear(width, 3 * width),
            "out": nn.Linear(width, width),
            "mlp_norm": nn.LayerNorm(width),
            "up": nn.Linear(width, 4 * width),
            "down": nn.Linear(4 * width, width),
        }
    )


def make_model(config: dict[str, int]) -> nn.ModuleDict:
    width = config["n_embd"]
    model = nn.ModuleDict(
        {
            "tokens": nn.Embedding((config["vocab_size"] + 63) // 64 * 64, width),
            "positions": nn.Embedding(config["n_positions"], width),
            "blocks": nn.ModuleList(make_block(width) for _ in range(config["n_layer"])),
            "norm": nn.LayerNorm(width),
        }
    )
    for parameter in model.parameters():
        if parameter.dim() == 2:
            nn.init.normal_(parameter, std=0.02)
    return model


def loss_of(model: nn.ModuleDict, heads: int, ids: torch.Tensor) -> torch.Tensor:
    rows, length = ids.shape
    x = model.tokens(ids) + model.positions.weight[:length]
    for block in model.blocks:
        qkv = block.qkv(block.attention_norm(x)).view(rows, length, 3, heads, -1)
        query, key, value = qkv.permute(2, 0, 3, 1, 4)
        attended = functional.scaled_dot_product_attention(query, key, value, is_causal=True)
        x = x + block.out(attended.transpose(1, 2).flatten(2))
        x = x + block.down(functional.gelu(block.up(block.mlp_norm(x)), approximate="tanh"))
    logits = functional.linear(model.norm(x), model.tokens.weight)
    # Shifting the labels, not the logits, saves a copy of them.
    labels = functional.pad(ids[:, 1:], (0, 1), value=-100)
    return functional.cross_entropy(logits.flatten(0, 1), labels.flatten())


def read_rows(path: Path) -> torch.Tensor:
    contents = bytearray(path.read_bytes())
    start = 8 + int.from_bytes(contents[:8], "little")
    shape = json.loads(contents[8:start])["input_ids"]["shape"]
    return torch.frombuffer(contents, dtype=torch.int32, offset=start).view(shape).long()


def train(folder: Path, steps: int, device: str) -> None:
    config = json.loads((folder / "config.json").read_text())
    batches = read_rows(folder / "tokens.safetensors").to(device).split(BATCH_ROWS)
    model = make_model(config).to(device)
    optimizer = torch.optim.AdamW(model.parameters(), lr=1e-4, weight_decay=0, fused=True)
    for step in range(steps):
        start = time.perf_counter()
        with torch.autocast(device, dtype=torch.bfloat16):
            loss = loss_of(model, config["n_head"], batches[step % len(batches)])
        loss.backward()
        nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        optimizer.step()
        optimizer.zero_grad()
        # Reading the loss waits for the whole step.
        value = loss.item()
        print(json.dumps({"step": step + 1, "loss": value, "seconds": time.perf_counter() - start}))


if __name__ == "__main__":
    train(Path(sys.argv[1]), int(sys.argv[2]), "cuda")
