"""The loss and every gradient match PyTorch's in f64, at sizes that fit no vector and no tile."""

import numpy as np
import pytest
import torch

import reference
from cli import compile_model
from models import (
    IGNORED,
    PLAIN_SGD,
    assert_close,
    gpt2_config,
    gradients,
    random_tokens,
    write_data,
    write_model,
)

# Each case is a batch size, a sequence length and changes to the config.
CASES = {
    "odd width, heads of 7": (3, 37, {"n_embd": 21, "n_head": 3}),
    "heads of 20, several tiles": (2, 131, {"n_embd": 60, "n_head": 3, "n_positions": 131}),
    "one head, one row": (1, 37, {"n_embd": 33, "n_head": 1, "n_layer": 3}),
    "two tokens": (5, 2, {"n_embd": 10, "n_head": 5}),
    "untied, exact gelu": (2, 37, {"tie_word_embeddings": False, "activation_function": "gelu"}),
    "relu, narrow inside": (3, 37, {"activation_function": "relu", "n_inner": 19}),
    "scaled by layer": (2, 131, {"n_layer": 3, "scale_attn_by_inverse_layer_idx": True}),
    "unscaled, large epsilon": (2, 37, {"scale_attn_weights": False, "layer_norm_epsilon": 0.01}),
    "several panels and chunks": (
        3,
        401,
        {"n_embd": 130, "n_head": 2, "n_inner": 1031, "n_positions": 401, "vocab_size": 4099},
    ),
}


@pytest.mark.parametrize(("batch", "seq", "changes"), CASES.values(), ids=CASES)
def test_loss_and_gradients(tmp_path, batch, seq, changes):
    config = gpt2_config(**{"vocab_size": 211, "n_positions": 140} | changes)
    model = write_model(tmp_path / "model", config)
    program = compile_model(model, tmp_path / "a.rpx", batch=batch, seq=seq, dropout=0, **PLAIN_SGD)

    tokens = random_tokens(config, batch, seq)
    sparse = random_tokens(config, batch, seq, seed=2)
    sparse[np.random.default_rng(3).random(sparse.shape) < 0.4] = IGNORED
    for name, labels in {"dense": tokens, "sparse": sparse}.items():
        peer = reference.load(model, torch.float64)
        expected_loss = reference.loss_of(peer, tokens, labels)
        expected_loss.backward()

        data = write_data(tmp_path / f"{name}.safetensors", input_ids=tokens, labels=labels)
        loss, actual = gradients(program, model, data, tmp_path / name)

        assert loss == pytest.approx(expected_loss.item(), rel=1e-5), name
        assert_close(actual, reference.gradients_of(peer), tolerance=1e-4)
