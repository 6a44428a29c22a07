"""JSON Lines and token files, from the file to the loss."""

import json
import shutil

import numpy as np
import pytest

from cli import EXAMPLE, compile_model, evaluate, refusal, run, tokenize
from models import IGNORED, PLAIN_SGD, write_config, write_data
from tiny import BATCH, CONFIG, SEQ

PAIRS = [
    ("Take the rope,", " Owen."),
    ("Who is there?", " Nobody is there, and nobody was."),
    ("Go", " home."),
    ("It was", " late."),
]
RECORDS = [{"prompt": prompt, "completion": completion} for prompt, completion in PAIRS]


def write_lines(path, records):
    path.write_text("".join(json.dumps(record) + "\n" for record in records))
    return path


def test_examples_equal_their_tensors(plain_program, tmp_path):
    def ids_of(text):
        (tmp_path / "a.txt").write_text(text)
        return tokenize(EXAMPLE, tmp_path / "a.txt")

    ids, labels = np.zeros((len(PAIRS), SEQ), int), np.full((len(PAIRS), SEQ), IGNORED)
    for row, (prompt, completion) in enumerate(PAIRS):
        asked, answer = ids_of(prompt), [*ids_of(completion), CONFIG["eos_token_id"]]
        ids[row, : len(asked + answer)] = asked + answer
        labels[row, len(asked) : len(asked + answer)] = answer
    tensors = write_data(tmp_path / "a.safetensors", input_ids=ids, labels=labels)
    lines = write_lines(tmp_path / "a.jsonl", RECORDS)
    assert (
        plain_program.train(lines, steps=3).losses == plain_program.train(tensors, steps=3).losses
    )


def test_packing_and_accumulating_keep_the_loss(model, plain_program, tmp_path):
    lines = write_lines(tmp_path / "a.jsonl", [*RECORDS, {"text": "The river rose."}])
    options = {"seq": SEQ, "dropout": 0, **PLAIN_SGD}
    packing = compile_model(model, tmp_path / "a.rpx", batch=1, accumulate=2, pack=True, **options)
    assert "packed in 2 rows" in run("train", packing.path, data=lines, steps=1).stderr
    unpacked = evaluate(plain_program.path, lines)["loss"]
    assert evaluate(packing.path, lines)["loss"] == pytest.approx(unpacked, rel=1e-6)
    assert packing.train(lines, steps=1).losses == pytest.approx([unpacked], rel=1e-6)


def test_token_files_equal_their_text(plain_program, tmp_path):
    text = EXAMPLE / "text.txt"
    ids = np.array(tokenize(EXAMPLE, text))
    np.save(tmp_path / "a.npy", ids)
    ids.astype(np.uint16).tofile(tmp_path / "narrow.bin")
    ids.astype(np.uint32).tofile(tmp_path / "wide.bin")
    ids.astype(np.int64).tofile(tmp_path / "default.bin")
    expected = plain_program.train(text, steps=3).losses
    for name in ("a.npy", "narrow.bin", "wide.bin", "default.bin"):
        assert plain_program.train(tmp_path / name, steps=3).losses == expected


def test_problems_are_told_before_training(plain_program, tmp_path):
    lines = write_lines(tmp_path / "a.jsonl", [*RECORDS, {"text": "on and " * SEQ}])
    notes = run("train", plain_program.path, data=lines, steps=1).stderr
    assert f"1 of 5 examples was truncated to {SEQ} tokens, first in line 5" in notes
    write_lines(lines, [*RECORDS * 100, {"prompt": "Go"}])
    assert "a.jsonl: line 401" in refusal("train", plain_program.path, data=lines, json=True)


def test_a_classifier_learns_named_labels(tmp_path):
    sizes = {"hidden_size": 16, "intermediate_size": 16, "num_attention_heads": 1}
    config = {"model_type": "bert", "vocab_size": 640, "num_hidden_layers": 1, **sizes}
    model = write_config(tmp_path / "model", config | {"id2label": {"0": "cold", "1": "warm"}})
    shutil.copy(EXAMPLE / "tokenizer.json", model)
    options = {"batch": BATCH, "seq": 8, "dropout": 0, "task": "classification"}
    program = compile_model(model, tmp_path / "a.rpx", **options)
    records = [{"text": "snow", "label": "cold"}, {"text": "the sun", "label": "warm"}]
    losses = program.train(write_lines(tmp_path / "a.jsonl", records), steps=60, lr=1e-2).losses
    assert losses[-1] < 0.05 < losses[0]
