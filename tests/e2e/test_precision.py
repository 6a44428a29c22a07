"""Activations in bf16, on the CPU."""

import numpy as np
import pytest

from cli import EXAMPLE, compile_model, plan
from models import assert_same_bits, gpt2_config, read_weights, write_config
from tiny import SHAPE


def test_two_hundred_steps_stay_within_two_percent_of_f32(tmp_path):
    def losses(precision):
        program = compile_model(EXAMPLE, tmp_path / "a.rpx", batch=2, seq=64, precision=precision)
        return np.array(program.train(EXAMPLE / "text.txt", steps=200, lr=1e-3).losses)

    exact, rounded = losses("f32"), losses("bf16")
    assert exact[-10:].mean() < 0.75 * exact[:10].mean()
    assert not np.array_equal(rounded, exact)
    np.testing.assert_allclose(rounded, exact, rtol=0.02)


def test_activations_take_half_the_memory(tmp_path):
    model = write_config(tmp_path, gpt2_config(n_layer=12, n_embd=64, n_head=2, n_positions=256))

    def bytes_for_more_rows(precision):
        few, many = (plan(model, batch=n, precision=precision)["peak_bytes"] for n in (128, 256))
        return many - few

    assert bytes_for_more_rows("bf16") / bytes_for_more_rows("f32") == pytest.approx(0.5, abs=0.02)


def test_recomputation_rounds_the_same_way(model, data, tmp_path):
    options = {**SHAPE, "precision": "bf16"}
    roomy = compile_model(model, tmp_path / "roomy.rpx", **options)
    roomy.train(data, steps=3, lr=1e-3, out=tmp_path / "roomy")
    for name, choice in {
        "least": {"budget": roomy.report["min_budget_bytes"]},
        "full": {"recompute": "full"},
    }.items():
        tight = compile_model(model, tmp_path / "tight.rpx", **options, **choice)
        assert tight.report["recompute_overhead"] > 0
        tight.train(data, steps=3, lr=1e-3, threads=1, out=tmp_path / name)
        assert_same_bits(read_weights(tmp_path / name), read_weights(tmp_path / "roomy"))
