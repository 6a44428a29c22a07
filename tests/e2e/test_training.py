"""A training run from start to end: progress, settings, resuming, and stopping on divergence."""

import math

import numpy as np
import pytest

from cli import BIN, EXAMPLE, RUN_FAILED, compile_model, run
from models import assert_same_bits, read_weights
from tiny import SHAPE


def snapshot(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_the_example_learns_its_text(tmp_path):
    program = compile_model(EXAMPLE, tmp_path / "a.rpx", batch=4, seq=64)
    losses = program.train(EXAMPLE / "text.txt", steps=80, lr=2e-3).losses
    assert losses[0] == pytest.approx(math.log(640), abs=0.1)
    assert np.mean(losses[-5:]) < losses[0] - 1


def test_json_has_one_line_a_step(program, data):
    steps = program.train(data, steps=5).steps
    assert [step["step"] for step in steps] == [1, 2, 3, 4, 5]
    assert all(step["seconds"] > 0 and math.isfinite(step["loss"]) for step in steps)


def test_progress_goes_to_stderr(program, data):
    progress = run("train", program.path, data=data, steps=2).stderr
    assert "loss" in progress
    assert "tokens/s" in progress


def test_the_runner_works_alone(program, data, tmp_path):
    program.train(data, steps=2, out=tmp_path / "expected")
    run("train", program.path, tool=[BIN / "reprise-run"], data=data, steps=2, out=tmp_path / "out")
    assert_same_bits(read_weights(tmp_path / "out"), read_weights(tmp_path / "expected"))


def test_weight_decay_spares_biases_and_norms(model, program, data, tmp_path):
    lr, decay = 0.125, 0.5
    program.train(data, steps=1, lr=lr, out=tmp_path / "plain")
    program.train(data, steps=1, lr=lr, weight_decay=decay, out=tmp_path / "decayed")
    plain, decayed = read_weights(tmp_path / "plain"), read_weights(tmp_path / "decayed")
    for name, initial in read_weights(model).items():
        expected = lr * decay * initial if initial.ndim == 2 else 0
        np.testing.assert_allclose(plain[name] - decayed[name], expected, atol=2e-7, err_msg=name)


@pytest.mark.parametrize("order", [{"seed": 3}, {"no_shuffle": True}], ids=str)
@pytest.mark.parametrize("pause", [2, 5], ids=["first epoch", "second epoch"])
def test_resuming_gives_the_same_bits(program, data, tmp_path, pause, order):
    options = {"lr": 1e-3, "weight_decay": 0.1, **order}
    unbroken = program.train(data, steps=9, out=tmp_path / "unbroken", **options)
    program.train(data, steps=pause, out=tmp_path / "out", **options)
    resumed = program.train(data, steps=9, resume=tmp_path / "out", out=tmp_path / "out", **options)
    assert resumed.steps[0]["step"] == pause + 1
    assert resumed.losses == unbroken.losses[pause:]
    assert_same_bits(read_weights(tmp_path / "out"), read_weights(tmp_path / "unbroken"))


def test_a_run_can_resume_under_another_policy(model, program, data, tmp_path):
    other = compile_model(model, tmp_path / "a.rpx", **SHAPE, recompute="full")
    program.train(data, steps=4, out=tmp_path / "unbroken")
    program.train(data, steps=2, out=tmp_path / "paused")
    other.train(data, steps=4, resume=tmp_path / "paused", out=tmp_path / "resumed")
    assert_same_bits(read_weights(tmp_path / "resumed"), read_weights(tmp_path / "unbroken"))


def test_divergence_stops_the_run_and_spares_saved_weights(plain_program, data, tmp_path):
    out = tmp_path / "out"
    plain_program.train(data, steps=1, out=out)
    before = snapshot(tmp_path)
    result = run(
        "train", plain_program.path, data=data, steps=50, lr=1e30, out=out, status=RUN_FAILED
    )
    assert "finite" in result.stderr
    assert snapshot(tmp_path) == before
