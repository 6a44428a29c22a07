"""A slip on the command line loses no work, and gives no wrong result in silence."""

import os
import subprocess

import numpy as np

from cli import BIN, RUN_FAILED, compile_model, evaluate, refusal, run
from models import (
    IGNORED,
    gpt2_config,
    random_tokens,
    random_weights,
    write_data,
    write_model,
)
from tiny import CONFIG, SEQ, SHAPE


def test_forgetting_resume_spares_an_unfinished_run(program, data, tmp_path):
    program.train(data, steps=4, stop_after=2, out=tmp_path)
    assert "--resume" in refusal("train", program.path, data=data, steps=4, out=tmp_path)
    assert program.train(data, resume=tmp_path, out=tmp_path).steps[0]["step"] == 3
    assert "already holds a run" in run("train", program.path, data=data, out=tmp_path).stderr


def test_a_closed_pipe_still_saves(program, data, tmp_path):
    reader, writer = os.pipe()
    os.close(reader)
    command = [BIN / "reprise", "train", program.path, "--data", data, "--json", "--out", tmp_path]
    result = subprocess.run(command, stdout=writer, stderr=subprocess.PIPE, text=True)
    os.close(writer)
    assert result.returncode == RUN_FAILED
    assert program.train(data, resume=tmp_path).steps[0]["step"] == 2


def test_validation_without_labels_is_refused_before_training(program, data, tmp_path):
    tokens = random_tokens(CONFIG, 3, SEQ)
    empty = write_data(
        tmp_path / "empty.safetensors", input_ids=tokens, labels=np.full_like(tokens, IGNORED)
    )
    message = refusal("train", program.path, data=data, validation_data=empty, json=True)
    assert "empty.safetensors: every label is ignored" in message


def test_the_weights_of_a_deeper_model_get_a_notice(model, program, data, tmp_path):
    deeper = write_model(tmp_path, gpt2_config(n_layer=3))
    assert "does not use" not in run("eval", program.path, data=data, weights=model).stderr
    notice = run("eval", program.path, data=data, weights=deeper).stderr
    assert "12 tensors that the model does not use" in notice


def test_logits_replace_only_logits(program, model_copy):
    weights = model_copy / "model.safetensors"
    before = weights.read_bytes()
    assert "--logits" in refusal("generate", program.path, prompt="a", logits=weights)
    assert weights.read_bytes() == before
    for _ in range(2):
        run("generate", program.path, prompt="a", max_tokens=1, logits=model_copy / "logits")


def test_an_adapter_goes_back_onto_its_own_base(model, data, tmp_path):
    other = write_model(tmp_path / "other", CONFIG, random_weights(CONFIG, seed=5))
    program = compile_model(model, tmp_path / "a.rpx", **SHAPE, lora_rank=2, no_generate=True)
    adapter = tmp_path / "adapter"
    program.train(data, steps=2, lr=1e-2, weights=other, out=adapter)

    def loss(**options):
        return evaluate(program.path, data, **options)["loss"]

    expected = loss(adapter=adapter, weights=other)
    assert loss(adapter=adapter) == loss(weights=adapter) == expected
    assert loss(adapter=adapter, weights=model) != expected

    program.train(data, steps=1, merge=True, out=tmp_path / "run")
    assert "holds a run" in refusal("merge", program.path, adapter=adapter, out=tmp_path / "run")
    other.rename(tmp_path / "moved")
    assert "--weights" in refusal("eval", program.path, data=data, adapter=adapter)
