"""Activations in bf16, on the CPU."""

from pathlib import Path

import numpy as np
import pytest

from cli import EXAMPLE, compile_model, plan
from models import assert_same_bits, gpt2_config, read_weights, write_config
from tiny import SHAPE

needs_dot = pytest.mark.skipif(
    "avx512_bf16" not in Path("/proc/cpuinfo").read_text(), reason="needs AVX512-BF16"
)
on_each_target = pytest.mark.parametrize(
    "target", ["cpu", pytest.param("cpu:x86-64-v4-bf16", marks=needs_dot)]
)


@on_each_target
def test_two_hundred_steps_stay_within_two_percent_of_f32(tmp_path, target):
    def losses(precision):
        options = {"batch": 2, "seq": 64, "precision": precision, "target": target}
        program = compile_model(EXAMPLE, tmp_path / "a.rpx", **options)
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


@on_each_target
def test_recomputation_rounds_the_same_way(model, data, tmp_path, target):
    options = {**SHAPE, "precision": "bf16", "target": target}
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
