"""Files that a release wrote must open in every later one.

golden/v1 was written by the first release, and never changes:

    reprise compile MODEL --batch 2 --seq 8 --max-threads 1 --target TARGET -o NAME.rpx
    reprise train x86_64.rpx --data data.safetensors --steps 2 --lr 0.01 --out checkpoint

MODEL is the checkpoint's config.json under another name, and TARGET is cpu:x86-64, cpu:arm64 or
cuda. losses.json has the losses of four steps of that training. The folder lora/ has the same for
an adapter on seeded weights, with the loss of `eval` and the greedy ids after "1,2":

    reprise compile lora/llama.json --seq 8 --accumulate 2 --lora-rank 2 --frozen-precision bf16 \\
        --max-threads 1 --target TARGET -o lora/NAME.rpx
    reprise train lora/x86_64.rpx --data data.safetensors --steps 2 --lr 0.1 --out lora/adapter
"""

import json
import platform

import pytest

from cli import GOLDEN, Program, compile_model, needs_simulator, run, simulate


@pytest.fixture
def folder():
    return GOLDEN / "v1"


def expected_losses(folder, first_step=1):
    losses = json.loads((folder / "losses.json").read_text())
    return pytest.approx(losses[first_step - 1 :], rel=1e-5)


def test_a_stored_program_trains(folder):
    program = Program(folder / f"{platform.machine()}.rpx", {})
    losses = program.train(folder / "data.safetensors", steps=4, lr=0.01).losses
    assert losses == expected_losses(folder)


@needs_simulator
def test_a_stored_cuda_program_trains(folder):
    losses = simulate(folder / "cuda.rpx", folder / "data.safetensors", steps=4, lr=0.01)
    assert losses == expected_losses(folder)


def test_every_stored_program_can_be_inspected(folder):
    for name in ("x86_64", "aarch64", "cuda"):
        assert "input_ids" in run("inspect", folder / f"{name}.rpx").stdout


def test_a_stored_checkpoint_resumes_under_a_new_program(folder, tmp_path):
    program = compile_model(folder / "checkpoint", tmp_path / "a.rpx", batch=2, seq=8)
    resumed = program.train(folder / "data.safetensors", steps=4, resume=folder / "checkpoint")
    assert resumed.losses == expected_losses(folder, first_step=3)


@pytest.mark.parametrize("is_new", [False, True], ids=["stored program", "new program"])
def test_a_stored_adapter_resumes_evaluates_and_generates(folder, tmp_path, is_new):
    lora, data = folder / "lora", folder / "data.safetensors"
    expected = json.loads((lora / "expected.json").read_text())
    program = Program(lora / f"{platform.machine()}.rpx", {})
    if is_new:
        options = {"seq": 8, "accumulate": 2, "lora_rank": 2, "frozen_precision": "bf16"}
        program = compile_model(lora / "llama.json", tmp_path / "a.rpx", **options)

    def ask(command, **options):
        result = run(command, program.path, adapter=lora / "adapter", json=True, **options)
        return json.loads(result.stdout)

    losses = program.train(data, steps=4, resume=lora / "adapter").losses
    assert losses == pytest.approx(expected["losses"][2:], rel=1e-5)
    assert ask("eval", data=data)["loss"] == pytest.approx(expected["eval"], rel=1e-5)
    assert ask("generate", prompt_ids="1,2", ignore_eos=True)["ids"] == expected["ids"]
