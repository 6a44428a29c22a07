"""One executable that holds the runtime, a program and perhaps its weights."""

import json
import platform
import shutil
from pathlib import Path

import pytest

from cli import BAD_INPUT, GOLDEN, compile_model, evaluate, refusal, run
from elf import C_LIBRARY, needed_libraries
from models import assert_same_bits, read_weights, write_config
from tiny import CONFIG, SHAPE


@pytest.fixture(scope="module")
def executable(model, tmp_path_factory):
    """Moved away from its model, which is gone."""
    folder = tmp_path_factory.mktemp("standalone")
    copy = shutil.copytree(model, folder / "copy")
    compile_model(copy, folder / "built", **SHAPE, standalone=True, with_weights=True)
    shutil.rmtree(copy)
    return (folder / "built").rename(folder / "tiny")


def test_it_needs_only_the_c_library(executable):
    assert needed_libraries(executable) <= C_LIBRARY


def test_it_trains_saves_and_generates_as_the_program_does(executable, program, data, tmp_path):
    alone = ["env", "-i", executable]
    run("train", tool=alone, data=data, steps=3, out=tmp_path / "a")
    program.train(data, steps=3, out=tmp_path / "b")
    assert_same_bits(read_weights(tmp_path / "a"), read_weights(tmp_path / "b"))
    expected = run("generate", program.path, prompt="The").stdout
    assert run("generate", tool=alone, prompt="The").stdout == expected
    assert run("generate", executable, prompt="The").stdout == expected
    assert "FILE.rpx" not in run("train", "--help", tool=alone).stdout


def test_an_adapter_resumes_on_its_own_weights(model_copy, data, tmp_path):
    tool = [tmp_path / "tiny"]
    compile_model(model_copy, tool[0], **SHAPE, lora_rank=2, standalone=True, with_weights=True)
    shutil.rmtree(model_copy)
    unbroken = run("train", tool=tool, data=data, steps=3, json=True).stdout.splitlines()
    run("train", tool=tool, data=data, steps=2, out=tmp_path / "a")
    resumed = run("train", tool=tool, data=data, steps=3, resume=tmp_path / "a", json=True).stdout
    assert json.loads(resumed)["loss"] == json.loads(unbroken[-1])["loss"]


def test_weights_may_stay_outside(model, program, data, tmp_path):
    config = write_config(tmp_path / "config", CONFIG) / "config.json"
    options = {**SHAPE, "standalone": True, "output": tmp_path / "tiny"}
    assert "--weights" in refusal("compile", config, **options, with_weights=True)
    assert not (tmp_path / "tiny").exists()
    run("compile", config, **options)
    evaluation = run("eval", tool=[tmp_path / "tiny"], weights=model, data=data, json=True)
    assert evaluation.stdout == run("eval", program.path, data=data, json=True).stdout


def test_damage_is_refused(executable, model, data, tmp_path):
    weight_bytes = (model / "model.safetensors").stat().st_size
    in_trailer, in_weights, in_program = -40, -weight_bytes // 2, -weight_bytes - 5000
    for at in (in_trailer, in_weights, in_program):
        contents = bytearray(executable.read_bytes())
        contents[at] ^= 1
        damaged = Path(shutil.copy(executable, tmp_path))
        damaged.write_bytes(contents)
        assert "damaged" in run("eval", tool=[damaged], data=data, status=BAD_INPUT).stderr


def test_a_stored_executable_opens(tmp_path):
    """golden/standalone never changes. Its files are of `compile golden/v1/checkpoint --batch 2
    --seq 8 --max-threads 1 --inference --standalone --with-weights`, less the runtime."""
    stored, data = GOLDEN / "standalone" / platform.machine(), GOLDEN / "v1" / "data.safetensors"
    new = compile_model(GOLDEN / "v1" / "checkpoint", tmp_path / "a.rpx", batch=2, seq=8)
    assert evaluate(stored, data) == pytest.approx(evaluate(new.path, data), rel=1e-5)
