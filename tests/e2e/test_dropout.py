"""Dropout masks are fresh everywhere, and the backward pass uses those of the forward pass.

A gradient is zero exactly where dropout cut it off, so saved weights give the masks away.
"""

import itertools

import numpy as np
import pytest

from cli import compile_model
from models import (
    EMBEDDING,
    IGNORED,
    PLAIN_SGD,
    gpt2_config,
    gradients,
    random_tokens,
    random_weights,
    read_weights,
    write_data,
    write_model,
)
from tiny import BATCH, CONFIG, SEQ, SHAPE

NO_DROPOUT = {"embd_pdrop": 0, "attn_pdrop": 0, "resid_pdrop": 0}


def assert_rate(events, probability):
    """Checks the share of true `events` to five standard deviations."""
    deviation = np.sqrt(probability * (1 - probability) / events.size)
    assert events.mean() == pytest.approx(probability, abs=5 * deviation)


def test_masks_are_independent_across_steps_rows_and_positions(tmp_path):
    steps, batch, seq, rate = 2, 4, 32, 0.25
    config = gpt2_config(tie_word_embeddings=False, **NO_DROPOUT | {"embd_pdrop": rate})
    model = write_model(tmp_path / "model", config)
    # No token occurs twice, so each row of the embedding meets a single mask.
    tokens = np.arange(steps * batch * seq).reshape(steps, batch, seq)
    data = write_data(tmp_path / "a.safetensors", input_ids=tokens.reshape(-1, seq))

    program = compile_model(model, tmp_path / "a.rpx", batch=batch, seq=seq, **PLAIN_SGD)
    program.train(data, steps=steps, lr=0.25, no_shuffle=True, out=tmp_path / "out")

    unchanged = read_weights(tmp_path / "out")[EMBEDDING] == read_weights(model)[EMBEDDING]
    # The last position predicts nothing.
    dropped = unchanged[tokens[..., :-1]]
    assert_rate(dropped, rate)
    for axis in range(dropped.ndim):
        along = np.moveaxis(dropped, axis, 0)
        assert_rate(along[:-1:2] & along[1::2], rate**2)


def test_masks_are_independent_across_layers(tmp_path):
    config = gpt2_config(n_embd=384, **NO_DROPOUT | {"resid_pdrop": 0.5})
    model = write_model(tmp_path / "model", config)
    # Only the first position counts, so the gradient of a bias meets a single mask.
    tokens = random_tokens(config, 1, 8)
    labels = np.where(np.arange(8) == 1, tokens, IGNORED)
    data = write_data(tmp_path / "a.safetensors", input_ids=tokens, labels=labels)

    program = compile_model(model, tmp_path / "a.rpx", batch=1, seq=8, **PLAIN_SGD)
    _, slopes = gradients(program, model, data, tmp_path / "out")

    masks = [slope == 0 for name, slope in slopes.items() if name.endswith("c_proj.bias")]
    assert len(masks) == 2 * config["n_layer"]
    for first, second in itertools.combinations(masks, 2):
        assert_rate(first == second, 0.5)


def test_attention_masks_change_from_step_to_step(tmp_path):
    model = write_model(tmp_path / "model", gpt2_config(**NO_DROPOUT | {"attn_pdrop": 0.5}))
    data = write_data(tmp_path / "a.safetensors", input_ids=random_tokens(CONFIG, BATCH, SEQ))
    program = compile_model(model, tmp_path / "a.rpx", **SHAPE, **PLAIN_SGD)
    assert len(set(program.train(data, steps=3, lr=0, no_shuffle=True).losses)) == 3


def test_dropout_can_be_turned_off(plain_program, tmp_path):
    data = write_data(tmp_path / "a.safetensors", input_ids=random_tokens(CONFIG, BATCH, SEQ))
    assert len(set(plain_program.train(data, steps=3, lr=0, no_shuffle=True).losses)) == 1


def test_the_seed_picks_the_masks(program, data):
    first, again, other = (
        program.train(data, steps=1, no_shuffle=True, seed=seed).losses for seed in (7, 7, 8)
    )
    assert first == again != other


def test_gradients_with_dropout_match_finite_differences(tmp_path):
    # Long enough for attention to span several tiles.
    batch, seq = 2, 150
    config = gpt2_config(n_positions=seq)
    weights = random_weights(config)
    model = write_model(tmp_path / "model", config, weights)
    data = write_data(tmp_path / "a.safetensors", input_ids=random_tokens(config, batch, seq))
    program = compile_model(
        model, tmp_path / "a.rpx", batch=batch, seq=seq, dropout=0.4, **PLAIN_SGD
    )
    _, slopes = gradients(program, model, data, tmp_path / "out")

    def loss_after_moving(name, offset):
        moved = weights | {name: (weights[name] + offset).astype(np.float32)}
        folder = write_model(tmp_path / "moved", config, moved)
        return program.train(data, weights=folder, steps=1, no_shuffle=True).losses[0]

    # Each lies behind one kind of dropout: the embedding's, attention's and the residual's.
    for name in ("wpe", "h.1.attn.c_attn", "h.1.mlp.c_fc"):
        name = f"transformer.{name}.weight"
        norm = np.linalg.norm(slopes[name])
        distance = 0.03
        offset = distance * slopes[name] / norm
        rise = loss_after_moving(name, offset) - loss_after_moving(name, -offset)
        # The f32 loss leaves the difference about four digits.
        assert rise / (2 * distance) == pytest.approx(norm, rel=2e-3), name
