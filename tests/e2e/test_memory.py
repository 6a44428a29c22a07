"""The budget is hard, and the predicted peak is the real one, as /usr/bin/time measures it."""

import itertools
import json
import math
import string

import pytest

from cli import EXAMPLE, MIB, compile_model, plan
from models import gpt2_config, random_tokens, write_config, write_data, write_model
from tiny import SHAPE

# A few hundred MiB. Its weights, and its embedding alone, are more than 5 % of that, so a load or
# a save that held a second copy would show.
CONFIG = gpt2_config(n_layer=6, n_embd=256, n_head=4, n_positions=512, vocab_size=24000)
OPTIONS = {"batch": 4, "seq": 512}
ALPHABET = string.ascii_letters + string.digits


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("memory")
    write_model(folder / "model", CONFIG)
    write_data(folder / "data.safetensors", input_ids=random_tokens(CONFIG, 8, OPTIONS["seq"]))
    return folder


@pytest.fixture(scope="module")
def unlimited(folder):
    return plan(folder / "model", **OPTIONS)


def assert_as_predicted(program, training):
    assert training.peak_bytes <= program.report["peak_bytes"] <= 1.05 * training.peak_bytes


@pytest.mark.parametrize("share", [0, 0.1, 0.4, 1])
def test_sweep_of_budgets(folder, unlimited, tmp_path, share):
    least, most = unlimited["min_budget_bytes"], unlimited["peak_bytes"]
    budget = least + int(share * (most - least))
    program = compile_model(folder / "model", tmp_path / "a.rpx", **OPTIONS, budget=budget)
    training = program.train(folder / "data.safetensors", steps=2, out=tmp_path / "out")
    assert program.report["peak_bytes"] <= budget
    assert_as_predicted(program, training)


def test_resuming_stays_within_the_budget(folder, unlimited, tmp_path):
    budget = unlimited["min_budget_bytes"]
    program = compile_model(folder / "model", tmp_path / "a.rpx", **OPTIONS, budget=budget)
    data = folder / "data.safetensors"
    program.train(data, steps=1, out=tmp_path / "first")
    resumed = program.train(data, steps=2, resume=tmp_path / "first", out=tmp_path / "second")
    assert_as_predicted(program, resumed)


@pytest.fixture(scope="module")
def tightest(model, program, tmp_path_factory):
    """The tiny model at its least budget, of which the process's own reserve is the larger part."""
    path = tmp_path_factory.mktemp("tightest") / "a.rpx"
    return compile_model(model, path, **SHAPE, budget=program.report["min_budget_bytes"])


def test_memory_does_not_grow_over_a_thousand_steps(tightest, data):
    short, long = (tightest.train(data, steps=steps) for steps in (5, 1000))
    assert len(long.steps) == 1000
    assert long.peak_bytes <= tightest.report["peak_bytes"]
    # Address randomization moves the resident part of shared libraries by a few hundred KiB.
    assert long.peak_bytes - short.peak_bytes < MIB


def test_a_long_text_stays_within_the_budget(tightest, tmp_path):
    text = tmp_path / "long.txt"
    text.write_text((EXAMPLE / "text.txt").read_text() * 2000)
    training = tightest.train(text, steps=2, out=tmp_path / "out")
    assert training.peak_bytes <= tightest.report["peak_bytes"]


def test_a_large_data_file_stays_within_the_budget(tightest, tmp_path):
    tokens = random_tokens(gpt2_config(), 200_000, SHAPE["seq"])
    training = tightest.train(write_data(tmp_path / "a.safetensors", input_ids=tokens), steps=200)
    assert training.peak_bytes <= tightest.report["peak_bytes"] < tokens.nbytes


def test_a_huge_vocabulary_trains_in_less_than_its_logits(tmp_path):
    config = gpt2_config(n_layer=1, n_embd=16, n_head=2, n_positions=512, vocab_size=256_000)
    batch, seq = 2, 512
    budget = batch * seq * config["vocab_size"] * 4 // 2
    model = write_config(tmp_path / "model", config)
    data = write_data(tmp_path / "a.safetensors", input_ids=random_tokens(config, batch, seq))

    program = compile_model(model, tmp_path / "a.rpx", batch=batch, seq=seq, budget=budget)
    training = program.train(data, steps=2, lr=1e-2)

    assert training.peak_bytes <= budget
    first, second = training.losses
    # A fresh model gives all tokens nearly the same probability.
    assert first == pytest.approx(math.log(config["vocab_size"]), abs=0.02)
    assert second < first


def awkward_text():
    """What makes a tokenizer hold back the most: long runs, of each kind of character."""
    return "".join(character * 300_000 for character in "a 7\u0301你\n")


def test_large_examples_stay_within_the_budget(tightest, tmp_path):
    """So many rows that an index of them would show, and lines that are larger than the budget."""
    long = awkward_text() * 5
    with (tmp_path / "a.jsonl").open("w") as file:
        file.write('{"text": "Go."}\n' * 400_000)
        file.write(json.dumps({"prompt": "Go.", "completion": long, "other": long}))
    training = tightest.train(tmp_path / "a.jsonl", steps=2)
    assert training.peak_bytes <= tightest.report["peak_bytes"] < len(long.encode()) * 2


def test_a_large_tokenizer_stays_within_the_budget(tmp_path):
    """Short tokens and no white space give the largest tables for the size of the file."""
    tokenizer = json.loads((EXAMPLE / "tokenizer.json").read_text())
    vocabulary, merges = tokenizer["model"]["vocab"], []
    vocabulary["<|endoftext|>"] = len(vocabulary)
    words = (word for size in (2, 3) for word in itertools.product(ALPHABET, repeat=size))
    for word in itertools.islice(map("".join, words), 150_000):
        vocabulary.setdefault(word, len(vocabulary))
        merges += [f"{word[:cut]} {word[cut:]}" for cut in range(1, len(word))]
    tokenizer["model"]["merges"] = merges
    tokenizer["normalizer"] = {"type": "NFC"}
    config = gpt2_config(n_layer=1, n_embd=2, n_head=1, vocab_size=len(vocabulary))
    model = write_config(tmp_path / "model", config)
    (model / "tokenizer.json").write_text(json.dumps(tokenizer, separators=(",", ":")))
    (tmp_path / "a.txt").write_text(awkward_text())

    program = compile_model(model, tmp_path / "a.rpx", batch=1, seq=2, optimizer="sgd")
    training = program.train(tmp_path / "a.txt", steps=1)
    assert training.peak_bytes <= program.report["peak_bytes"]
