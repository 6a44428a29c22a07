"""Several steps of each optimizer, with clipping and weight decay, follow PyTorch's in f64."""

import numpy as np
import pytest
import torch

import reference
from cli import compile_model
from models import gpt2_config, random_tokens, read_weights, write_data, write_model

CONFIG = gpt2_config(n_embd=42, vocab_size=211)
STEPS, BATCH, SEQ = 6, 3, 37


def without_key_bias(name, tensor):
    """Softmax ignores the keys' bias, so its gradient is rounding noise, which AdamW magnifies."""
    if name.endswith("c_attn.bias"):
        queries, _, values = np.split(tensor, 3)
        return np.concatenate([queries, values])
    return tensor


# The norm of this model's gradient is near 2: one limit always clips, and the other never does.
@pytest.mark.parametrize("clip_norm", [0, 0.25, 100])
@pytest.mark.parametrize(("optimizer", "lr"), [("sgd", 0.125), ("adamw", 2e-3)])
def test_steps(tmp_path, optimizer, lr, clip_norm):
    model = write_model(tmp_path / "model", CONFIG)
    tokens = random_tokens(CONFIG, STEPS * BATCH, SEQ)
    data = write_data(tmp_path / "a.safetensors", input_ids=tokens)
    compiled = {"optimizer": optimizer, "clip_norm": clip_norm}
    settings = {"lr": lr, "weight_decay": 0.1}

    program = compile_model(model, tmp_path / "a.rpx", batch=BATCH, seq=SEQ, dropout=0, **compiled)
    training = program.train(data, steps=STEPS, no_shuffle=True, out=tmp_path / "out", **settings)
    peer = reference.load(model, torch.float64)
    expected_losses = reference.train(peer, np.split(tokens, STEPS), **compiled, **settings)

    assert training.losses == pytest.approx(expected_losses, rel=1e-5)
    initial, trained = read_weights(model), read_weights(tmp_path / "out")
    for name, expected in reference.weights_of(peer).items():
        # Against the distance moved, not the weight's size, which would hide a wrong step.
        error = np.linalg.norm(without_key_bias(name, trained[name] - expected))
        moved = np.linalg.norm(without_key_bias(name, expected - initial[name]))
        assert error <= 5e-4 * moved, name
