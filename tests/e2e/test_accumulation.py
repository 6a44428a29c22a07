"""A step of several micro-steps equals one large batch."""

import numpy as np
import pytest

from cli import ROOT, compile_model, needs_simulator, plan, simulate
from models import (
    IGNORED,
    PLAIN_SGD,
    assert_close,
    assert_same_bits,
    gpt2_config,
    gradients,
    random_tokens,
    read_weights,
    write_data,
    write_model,
)
from tiny import CONFIG, SEQ

SHAPE = {"seq": SEQ, "dropout": 0, "no_generate": True}


@pytest.fixture(scope="module")
def uneven(tmp_path_factory):
    """The three batches of two rows count 64 labels, 5, and none."""
    tokens = random_tokens(CONFIG, 6, SEQ)
    labels = tokens.copy()
    labels[2, 6:] = labels[3:] = IGNORED
    path = tmp_path_factory.mktemp("uneven") / "data.safetensors"
    return write_data(path, input_ids=tokens, labels=labels)


@pytest.mark.parametrize("tied", [True, False], ids=["tied", "untied"])
def test_every_label_weighs_the_same(uneven, tmp_path, tied):
    model = write_model(tmp_path / "model", gpt2_config(tie_word_embeddings=tied))
    whole = compile_model(model, tmp_path / "a.rpx", **SHAPE, **PLAIN_SGD, batch=6)
    split = compile_model(model, tmp_path / "b.rpx", **SHAPE, **PLAIN_SGD, batch=2, accumulate=3)
    expected_loss, expected = gradients(whole, model, uneven, tmp_path / "whole")
    loss, actual = gradients(split, model, uneven, tmp_path / "split")
    assert loss == pytest.approx(expected_loss, rel=1e-6)
    assert_close(actual, expected, 1e-5)


def test_later_steps_start_from_cleared_sums(model, uneven, tmp_path):
    def losses(**options):
        program = compile_model(model, tmp_path / "a.rpx", **SHAPE, **options)
        return program.train(uneven, steps=4, lr=1e-3, no_shuffle=True).losses

    np.testing.assert_allclose(losses(batch=2, accumulate=3), losses(batch=6), rtol=1e-5)


@pytest.mark.parametrize("precision", ["f32", "bf16"])
def test_the_same_bits_under_another_policy(model, data, tmp_path, precision):
    def weights(policy):
        options = {"batch": 2, "seq": SEQ, "accumulate": 2, "precision": precision}
        program = compile_model(model, tmp_path / "a.rpx", **options, recompute=policy)
        program.train(data, steps=2, lr=1e-3, out=tmp_path / policy)
        return read_weights(tmp_path / policy)

    assert_same_bits(weights("full"), weights("none"))


def test_a_loss_without_a_count_is_averaged(tmp_path):
    random = np.random.default_rng(0)
    x, y = (random.normal(size=(32, width)).astype(np.float32) for width in (8, 1))
    data = write_data(tmp_path / "data.safetensors", x=x, labels=y)

    def losses(count):
        model = ROOT / "examples" / "regression" / "model.mlir"
        program = compile_model(
            model, tmp_path / "a.rpx", loss="mse", **PLAIN_SGD, accumulate=count
        )
        return program.train(data, steps=3, lr=0.1, no_shuffle=True).losses

    # Every micro-step sees the same batch.
    np.testing.assert_allclose(losses(3), losses(1), rtol=1e-5)


def test_time_grows_and_memory_does_not(model):
    two, eight = (plan(model, **SHAPE, batch=2, accumulate=count) for count in (2, 8))
    assert two["peak_bytes"] == eight["peak_bytes"]
    assert 2 * two["step_seconds"] < eight["step_seconds"] < 4 * two["step_seconds"]


@needs_simulator
def test_on_simulated_cuda(model, uneven, tmp_path):
    options = {**SHAPE, "batch": 2, "accumulate": 3}
    run = {"steps": 2, "lr": 1e-3, "no_shuffle": True}
    expected = compile_model(model, tmp_path / "cpu.rpx", **options).train(uneven, **run).losses
    program = compile_model(model, tmp_path / "cuda.rpx", **options, target="cuda")
    np.testing.assert_allclose(simulate(program.path, uneven, **run), expected, rtol=1e-5)
