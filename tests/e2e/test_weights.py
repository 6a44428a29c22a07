"""Weights load from every layout that Hugging Face writes, and save in the one that it expects."""

import json

import numpy as np
import pytest
from safetensors.numpy import save_file

from cli import compile_model, run
from models import (
    EMBEDDING,
    HEAD,
    PLAIN_SGD,
    assert_close,
    assert_same_bits,
    edit_header,
    gradients,
    random_weights,
    read_weights,
    weight_shapes,
    write_config,
    write_model,
)
from tiny import CONFIG, SHAPE

# Multiples of 2^-7 below 2 have eight significant bits, so f16 and bf16 both hold them exactly.
WEIGHTS = {name: np.round(w * 128) / 128 for name, w in random_weights(CONFIG, seed=5).items()}


def write_sharded(folder):
    write_config(folder, CONFIG)
    shard_of = {
        name: f"model-{index % 3 + 1:05}-of-00003.safetensors" for index, name in enumerate(WEIGHTS)
    }
    for shard in set(shard_of.values()):
        save_file({n: w for n, w in WEIGHTS.items() if shard_of[n] == shard}, folder / shard)
    index = {"metadata": {}, "weight_map": shard_of}
    (folder / "model.safetensors.index.json").write_text(json.dumps(index))


def write_f16(folder):
    write_model(folder, CONFIG, {name: w.astype(np.float16) for name, w in WEIGHTS.items()})


def write_bf16(folder):
    # NumPy has no bf16, which is the high half of an f32.
    halves = {name: (w.view(np.uint32) >> 16).astype(np.uint16) for name, w in WEIGHTS.items()}
    write_model(folder, CONFIG, halves)
    edit_header(folder / "model.safetensors", lambda entry: entry.update(dtype="BF16"))


def write_unprefixed(folder):
    """As the original GPT-2 is published, with its causal masks stored beside the weights."""
    weights = {name.removeprefix("transformer."): w for name, w in WEIGHTS.items()}
    causal = np.tri(CONFIG["n_positions"], dtype=np.float32)[None, None]
    masks = {f"h.{layer}.attn.bias": causal.copy() for layer in range(CONFIG["n_layer"])}
    write_model(folder, CONFIG, weights | masks)


def write_with_tied_head(folder):
    write_model(folder, CONFIG, WEIGHTS | {HEAD: WEIGHTS[EMBEDDING].copy()})


@pytest.mark.parametrize(
    "write", [write_sharded, write_f16, write_bf16, write_unprefixed, write_with_tied_head]
)
def test_every_layout_gives_the_same_result(program, data, tmp_path, write):
    write(tmp_path / "model")
    plain = write_model(tmp_path / "plain", CONFIG, WEIGHTS)
    program.train(data, steps=2, weights=plain, out=tmp_path / "expected")
    program.train(data, steps=2, weights=tmp_path / "model", out=tmp_path / "actual")
    assert_same_bits(read_weights(tmp_path / "actual"), read_weights(tmp_path / "expected"))


def test_a_program_finds_its_sharded_weights_from_any_directory(data, tmp_path):
    write_sharded(tmp_path / "model")
    run("compile", "model", "-o", "a.rpx", **SHAPE, cwd=tmp_path)
    run(
        "train", tmp_path / "a.rpx", data=data, steps=1, lr=0, out=tmp_path / "out", cwd=data.parent
    )
    # Equal values rather than bits: a step of zero may turn -0 into 0.
    assert_close(read_weights(tmp_path / "out"), WEIGHTS, tolerance=0)


def test_the_output_is_a_hugging_face_folder(model, program, data, tmp_path):
    out = tmp_path / "new" / "out"
    program.train(data, steps=1, out=out)
    saved = read_weights(out)
    assert {name: w.shape for name, w in saved.items()} == weight_shapes(CONFIG)
    assert {w.dtype for w in saved.values()} == {np.dtype(np.float32)}
    for name in ("config.json", "tokenizer.json"):
        assert json.loads((out / name).read_text()) == json.loads((model / name).read_text())


def test_the_tied_gradient_is_the_sum_of_its_uses(model, plain_program, data, tmp_path):
    weights = read_weights(model)
    weights[HEAD] = weights[EMBEDDING].copy()
    untied = write_model(tmp_path / "untied", CONFIG | {"tie_word_embeddings": False}, weights)
    untied_program = compile_model(untied, tmp_path / "a.rpx", **SHAPE, **PLAIN_SGD, dropout=0)

    loss, tied = gradients(plain_program, model, data, tmp_path / "tied_out")
    untied_loss, expected = gradients(untied_program, untied, data, tmp_path / "untied_out")

    expected[EMBEDDING] += expected.pop(HEAD)
    assert loss == pytest.approx(untied_loss, rel=1e-6)
    assert_close(tied, expected, tolerance=1e-5)


def test_the_loss_survives_saving_and_loading(plain_program, data, tmp_path):
    # After seven steps the data is back at its first batch.
    options = {"lr": 0.1, "no_shuffle": True}
    unbroken = plain_program.train(data, steps=8, **options)
    plain_program.train(data, steps=7, out=tmp_path / "out", **options)
    reloaded = plain_program.train(data, steps=1, weights=tmp_path / "out", **options)
    assert reloaded.losses == unbroken.losses[7:]


def test_a_config_alone_starts_from_seeded_weights(data, tmp_path):
    config_file = tmp_path / "any-name.json"
    config_file.write_text(json.dumps(CONFIG))
    program = compile_model(config_file, tmp_path / "a.rpx", **SHAPE)

    def initial(seed, folder):
        program.train(data, steps=1, lr=0, seed=seed, out=tmp_path / folder)
        return read_weights(tmp_path / folder)

    weights = initial(1, "first")
    assert_same_bits(initial(1, "again"), weights)
    assert (initial(2, "other")[EMBEDDING] != weights[EMBEDDING]).mean() > 0.99
    for name, weight in weights.items():
        if weight.ndim == 1:
            assert (weight == name.endswith(".weight")).all(), name
        else:
            # GPT-2 scales the projections that add to the residual stream by their number.
            writers = 2 * CONFIG["n_layer"] if "c_proj" in name else 1
            assert weight.std() == pytest.approx(0.02 / writers**0.5, rel=0.06), name


def test_a_config_from_another_editor_and_another_library(model_copy, program, data, tmp_path):
    config = CONFIG | {"n_inner": None, "_name_or_path": "naïve", "task_specific_params": {"a": []}}
    text = json.dumps(config, indent="\t", ensure_ascii=False)
    (model_copy / "config.json").write_text(text, encoding="utf-8-sig", newline="\r\n")
    odd = compile_model(model_copy, tmp_path / "a.rpx", **SHAPE)
    training = odd.train(data, steps=2, out=tmp_path / "out")
    assert training.losses == program.train(data, steps=2).losses
    # Transformers reads it like this, and would reject a byte order mark.
    assert json.loads((tmp_path / "out" / "config.json").read_text(encoding="utf-8")) == config
