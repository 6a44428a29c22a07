"""Recomputation and threads never change a bit of the weights, with dropout on."""

import numpy as np
import pytest

from cli import compile_model, plan
from models import (
    assert_same_bits,
    gpt2_config,
    random_tokens,
    read_weights,
    write_data,
    write_model,
)

# Activations far outweigh the weights, and no size is a multiple of a tile.
CONFIG = gpt2_config(n_layer=4, n_embd=60, n_positions=200, vocab_size=1009)
OPTIONS = {"batch": 5, "seq": 197, "max_threads": 5}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("same_bits")
    write_model(folder / "model", CONFIG)
    write_data(folder / "data.safetensors", input_ids=random_tokens(CONFIG, 15, OPTIONS["seq"]))
    return folder


@pytest.fixture(scope="module")
def unlimited(folder):
    return compile_model(folder / "model", folder / "unlimited.rpx", **OPTIONS)


@pytest.fixture(scope="module")
def train(folder, tmp_path_factory):
    def three_steps(program, **options):
        out = tmp_path_factory.mktemp("run") / "out"
        training = program.train(folder / "data.safetensors", steps=3, lr=1e-3, out=out, **options)
        return training.losses, read_weights(out)

    return three_steps


@pytest.fixture(scope="module")
def assert_trains_alike(folder, unlimited, train):
    expected_losses, expected_weights = train(unlimited, threads=1)
    # Weights that never moved, or that are all NaN, would agree for nothing.
    for name, initial in read_weights(folder / "model").items():
        assert np.isfinite(expected_weights[name]).all(), name
        assert (expected_weights[name] != initial).any(), name

    def check(program, **options):
        losses, weights = train(program, **options)
        assert losses == expected_losses
        assert_same_bits(weights, expected_weights)

    return check


@pytest.mark.parametrize("share", [0, 0.2, 0.5])
def test_every_budget(folder, unlimited, assert_trains_alike, tmp_path, share):
    least, most = unlimited.report["min_budget_bytes"], unlimited.report["peak_bytes"]
    budget = least + int(share * (most - least))
    program = compile_model(folder / "model", tmp_path / "a.rpx", **OPTIONS, budget=budget)
    assert program.report["peak_bytes"] <= budget < most
    assert program.report["recompute_overhead"] > 0
    assert_trains_alike(program, threads=2)


@pytest.mark.parametrize("policy", ["none", "full", "uniform:3", "fine_grained"])
def test_every_policy(folder, assert_trains_alike, tmp_path, policy):
    program = compile_model(folder / "model", tmp_path / "a.rpx", **OPTIONS, recompute=policy)
    assert (program.report["recompute_overhead"] > 0) == (policy != "none")
    assert_trains_alike(program, threads=2)


@pytest.mark.parametrize("threads", [2, 3, 5])
def test_every_thread_count(unlimited, assert_trains_alike, threads):
    assert_trains_alike(unlimited, threads=threads)


def test_a_program_planned_for_one_thread(folder, assert_trains_alike, tmp_path):
    options = OPTIONS | {"max_threads": 1}
    assert_trains_alike(compile_model(folder / "model", tmp_path / "a.rpx", **options))


def test_updates_in_the_middle_of_the_backward_pass(folder, train, tmp_path):
    """Without clipping, a weight may be updated while a recomputation still needs its old value."""
    options = OPTIONS | {"clip_norm": 0}
    least = plan(folder / "model", **options)["min_budget_bytes"]
    loose = compile_model(folder / "model", tmp_path / "loose.rpx", **options, recompute="none")
    tight = compile_model(folder / "model", tmp_path / "tight.rpx", **options, budget=least)
    assert tight.report["recompute_overhead"] > 0
    assert_same_bits(train(tight)[1], train(loose)[1])
