"""Fine-tuning the published GPT-2, which `scripts/setup peers` downloads."""

import numpy as np
import pytest
import torch
from transformers import AutoTokenizer

import reference
from cli import EXAMPLE, GIB, OVER_BUDGET, compile_model, refusal
from models import write_data

TEXT = EXAMPLE / "text.txt"


def test_ten_steps_follow_pytorch_and_the_output_opens(gpt2, tmp_path):
    steps, batch, seq = 10, 2, 48
    ids = AutoTokenizer.from_pretrained(gpt2)(TEXT.read_text(), verbose=False).input_ids
    *batches, unseen = np.reshape(ids[: (steps + 1) * batch * seq], (steps + 1, batch, seq))
    data = write_data(tmp_path / "a.safetensors", input_ids=np.concatenate(batches))
    settings = {"lr": 5e-5, "weight_decay": 0.01}

    program = compile_model(gpt2, tmp_path / "a.rpx", batch=batch, seq=seq, dropout=0)
    training = program.train(data, steps=steps, no_shuffle=True, out=tmp_path / "out", **settings)

    peer = reference.load(gpt2, torch.float32)
    untrained_loss = reference.loss_of(peer, unseen, unseen).item()
    expected = reference.train(peer, batches, optimizer="adamw", clip_norm=1, **settings)
    assert training.losses == pytest.approx(expected, abs=1e-3)

    tuned = reference.load(tmp_path / "out", torch.float32)
    tuned_loss = reference.loss_of(tuned, unseen, unseen).item()
    assert tuned_loss == pytest.approx(reference.loss_of(peer, unseen, unseen).item(), abs=1e-3)
    assert tuned_loss != pytest.approx(untrained_loss, abs=1e-2)
    tokenizer = AutoTokenizer.from_pretrained(tmp_path / "out")
    assert tokenizer(TEXT.read_text(), verbose=False).input_ids == ids


def test_full_length_rows_train_in_two_gib(gpt2, tmp_path):
    program = compile_model(gpt2, tmp_path / "a.rpx", batch=2, seq=1024, budget="2GiB", clip_norm=0)
    training = program.train(TEXT, steps=2, lr=5e-5, out=tmp_path / "out")

    assert program.report["parameters"] == 124_439_808
    assert training.peak_bytes <= 2 * GIB
    assert program.report["peak_bytes"] == pytest.approx(training.peak_bytes, rel=0.05)
    # Pretrained weights score about 4 on this text with dropout on, and random ones 11.
    assert max(training.losses) < 5
    assert (tmp_path / "out" / "model.safetensors").stat().st_size > 4 * 124_439_808


def test_one_gib_is_refused(gpt2):
    assert "--budget" in refusal("plan", gpt2, batch=2, seq=1024, budget="1GiB", status=OVER_BUDGET)
