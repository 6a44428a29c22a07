"""Frozen weights keep their bytes, cost no gradient or state, and leave other gradients alone."""

import random

import numpy as np
import pytest

from cli import compile_model, needs_simulator, plan, refusal, simulate
from models import (
    EMBEDDING,
    PLAIN_SGD,
    assert_close,
    assert_same_bits,
    gradients,
    random_weights,
    read_weights,
    weight_shapes,
    write_model,
)
from tiny import CONFIG, SHAPE

OPTIONS = {**SHAPE, "dropout": 0, "no_generate": True}


def pick(tensors, names):
    return {name: tensors[name] for name in names}


@pytest.mark.parametrize("seed", range(3))
def test_random_subsets(model, plain_program, data, tmp_path, seed):
    names = sorted(weight_shapes(CONFIG))
    frozen = set(random.Random(seed).sample(names, 8 * seed + 4)) | {EMBEDDING}
    program = compile_model(
        model, tmp_path / "a.rpx", **OPTIONS, **PLAIN_SGD, freeze=sorted(frozen)
    )
    _, expected = gradients(plain_program, model, data, tmp_path / "all")
    _, actual = gradients(program, model, data, tmp_path / "some")
    trained = set(names) - frozen
    assert_close(pick(actual, trained), pick(expected, trained), 1e-5)
    assert_same_bits(
        pick(read_weights(tmp_path / "some"), frozen), pick(read_weights(model), frozen)
    )


def test_frozen_weights_need_less_memory(model):
    whole = plan(model, **OPTIONS)
    frozen = plan(model, **OPTIONS, freeze="wte")
    narrow = plan(model, **OPTIONS, freeze="wte", frozen_precision="bf16")
    count = CONFIG["vocab_size"] * CONFIG["n_embd"]
    assert frozen["parameters"] == whole["parameters"]
    assert frozen["frozen_parameters"] == count
    assert frozen["peak_bytes"] <= whole["peak_bytes"] - 8 * count
    assert narrow["peak_bytes"] < frozen["peak_bytes"]


@pytest.mark.parametrize("target", ["cpu", pytest.param("cuda", marks=needs_simulator)])
def test_weights_that_bf16_holds_exactly_train_alike(data, tmp_path, target):
    weights = {
        name: (tensor.view(np.uint32) & 0xFFFF0000).view(np.float32)
        for name, tensor in random_weights(CONFIG).items()
    }
    model = write_model(tmp_path / "model", CONFIG, weights)
    options = {**OPTIONS, "freeze": ["wte", "wpe", "h.0", "mlp"]}
    expected = compile_model(model, tmp_path / "a.rpx", **options).train(data, steps=2, lr=1e-3)
    program = compile_model(
        model, tmp_path / "b.rpx", **options, frozen_precision="bf16", target=target
    )
    if target == "cpu":
        assert program.train(data, steps=2, lr=1e-3).losses == expected.losses
    else:
        losses = simulate(program.path, data, steps=2, lr=1e-3)
        np.testing.assert_allclose(losses, expected.losses, rtol=1e-5)


def test_useless_patterns_are_refused(model):
    assert "matches no parameter" in refusal("plan", model, freeze="encoder")
    assert "nothing to train" in refusal("plan", model, freeze="*")
    assert "--lora-rank" in refusal("plan", model, freeze="wte", lora_rank=4)
