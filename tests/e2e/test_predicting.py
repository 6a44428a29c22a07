"""Programs that predict: beside training, or with no training state at all."""

import platform

import numpy as np
import pytest
from safetensors.numpy import load_file

from cli import GOLDEN, SIMULATED, compile_model, evaluate, needs_simulator, plan, refusal, run
from models import read_weights
from tiny import CONFIG, ROWS, SEQ, SHAPE


def predict(program, data, out, **options):
    run("predict", program, data=data, output=out, **options)
    return load_file(out)["predictions"]


@pytest.fixture(scope="module")
def inference(model, workshop):
    return compile_model(model, workshop / "inference.rpx", **SHAPE, inference=True)


def test_the_logits_give_the_loss_of_training_programs(inference, program, data, tmp_path):
    logits = predict(inference.path, data, tmp_path / "a.safetensors").astype(np.float64)
    assert logits.shape == (ROWS, SEQ, CONFIG["vocab_size"])
    labels = load_file(data)["input_ids"][:, 1:, None]
    picked = np.take_along_axis(logits[:, :-1], labels, -1)[..., 0]
    loss = (np.log(np.exp(logits[:, :-1]).sum(-1)) - picked).mean()
    for each in (inference, program):
        assert evaluate(each.path, data)["loss"] == pytest.approx(loss, rel=1e-6)


def test_inference_holds_the_weights_once_and_does_not_train(inference, program, model, data):
    weight_bytes = sum(weight.nbytes for weight in read_weights(model).values())
    assert inference.report["peak_bytes"] < program.report["peak_bytes"] - 2 * weight_bytes
    assert "--inference" in refusal("train", inference.path, data=data)
    assert "--optimizer" in refusal("plan", model, inference=True, optimizer="sgd")
    texts = {run("generate", each.path, prompt="The").stdout for each in (inference, program)}
    assert len(texts) == 1


def test_inference_keeps_to_a_budget(model):
    least = plan(model, **SHAPE, inference=True)["min_budget_bytes"]
    assert plan(model, **SHAPE, inference=True, budget=least)["peak_bytes"] <= least
    assert "--budget" in refusal(
        "plan", model, **SHAPE, inference=True, budget=least // 2, status=3
    )


def test_forward_changes_no_bit_of_training(program, model, data, tmp_path):
    both = compile_model(model, tmp_path / "a.rpx", **SHAPE, forward=True)
    assert both.train(data, steps=3).losses == program.train(data, steps=3).losses


def test_a_refusal_leaves_the_output_alone(program, inference, data, tmp_path):
    out = tmp_path / "a.safetensors"
    assert "--forward" in refusal("predict", program.path, data=data, output=out)
    assert list(tmp_path.iterdir()) == []
    out.write_bytes(data.read_bytes())
    assert "a.safetensors" in refusal("predict", inference.path, data=out, output=out)
    assert out.read_bytes() == data.read_bytes()


@needs_simulator
def test_cuda_predicts_as_the_cpu_does(inference, model, data, tmp_path):
    cuda = compile_model(model, tmp_path / "a.rpx", **SHAPE, inference=True, target="cuda")
    np.testing.assert_allclose(
        predict(cuda.path, data, tmp_path / "a.safetensors", tool=SIMULATED),
        predict(inference.path, data, tmp_path / "b.safetensors"),
        atol=1e-4,
    )


def test_stored_programs_predict(tmp_path):
    """The files of golden/predicting never change. These made them:

    reprise compile llama.json --batch 2 --seq 32 --lora-rank 2 --lora-dropout 0.1 --forward \\
        --max-threads 4 --target TARGET -o NAME.rpx
    reprise predict x86_64.rpx --data data.safetensors -o expected.safetensors

    TARGET is cpu:x86-64, cpu:arm64 or cuda.
    """
    folder = GOLDEN / "predicting"
    program = folder / f"{platform.machine()}.rpx"
    actual = predict(program, folder / "data.safetensors", tmp_path / "a.safetensors")
    expected = load_file(folder / "expected.safetensors")["predictions"]
    np.testing.assert_allclose(actual, expected, atol=1e-4)
