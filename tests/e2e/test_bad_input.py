"""Bad input exits with status 2 and a message that names what is wrong, and writes nothing."""

import json
import struct

import numpy as np
import pytest

from cli import refusal
from models import (
    EMBEDDING,
    IGNORED,
    edit_header,
    random_tokens,
    read_weights,
    write_config,
    write_data,
    write_model,
)
from tiny import BATCH, CONFIG, SEQ, SHAPE

TOKENS = random_tokens(CONFIG, BATCH, SEQ)


def with_last(value):
    tokens = TOKENS.copy()
    tokens[-1, -1] = value
    return tokens


def empty(path):
    path.write_bytes(b"")


def cut_in_half(path):
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])


def drop_last_bytes(path):
    path.write_bytes(path.read_bytes()[:-3])


def fill_with_noise(path):
    path.write_bytes(np.random.default_rng(0).bytes(path.stat().st_size))


def claim_a_huge_header(path):
    path.write_bytes(struct.pack("<Q", 2**62) + path.read_bytes()[8:])


def point_past_the_end(path):
    edit_header(path, lambda e: e.update(data_offsets=[at + 2**40 for at in e["data_offsets"]]))


def claim_a_larger_shape(path):
    edit_header(path, lambda entry: entry.update(shape=[2**40, *entry["shape"]]))


ANY_DAMAGE = [empty, cut_in_half, drop_last_bytes, fill_with_noise]
SAFETENSORS_DAMAGE = [*ANY_DAMAGE, claim_a_huge_header, point_past_the_end, claim_a_larger_shape]


@pytest.fixture
def compile_refusal(tmp_path):
    def refuse(model, **options):
        message = refusal("compile", model, "-o", tmp_path / "a.rpx", **SHAPE | options)
        assert not (tmp_path / "a.rpx").exists()
        return message

    return refuse


@pytest.fixture
def train_refusal(program, data, tmp_path):
    def refuse(path=program.path, **options):
        message = refusal(
            "train", path, out=tmp_path / "out", **{"data": data, "steps": 2} | options
        )
        assert not (tmp_path / "out" / "model.safetensors").exists()
        return message

    return refuse


class TestUsage:
    def test_unknown_command(self):
        assert "launch" in refusal("launch")

    @pytest.mark.parametrize(
        ("option", "value"),
        [
            ("batch", 0),
            ("batch", "two"),
            ("seq", -1),
            ("budget", "plenty"),
            ("budget", "2 furlongs"),
            ("budget", "99999999999999999999GiB"),
            ("target", "abacus"),
            ("target", "cpu:z80"),
            ("optimizer", "lion"),
            ("clip-norm", -1),
            ("dropout", 1.5),
            ("dropout", "nan"),
            ("recompute", "sometimes"),
            ("max-threads", -2),
            ("no-such-option", 1),
        ],
    )
    def test_compile_options(self, model, compile_refusal, option, value):
        assert option in compile_refusal(model, **{option: value})

    @pytest.mark.parametrize(
        ("option", "value"),
        [("steps", -1), ("lr", "nan"), ("lr", -1), ("threads", -1), ("no-such-option", 1)],
    )
    def test_train_options(self, train_refusal, option, value):
        assert option in train_refusal(**{option: value})

    def test_train_without_data(self, program):
        assert "--data" in refusal("train", program.path)


class TestModel:
    def test_missing(self, compile_refusal, tmp_path):
        assert "nowhere" in compile_refusal(tmp_path / "nowhere")

    def test_folder_without_a_config(self, compile_refusal, tmp_path):
        assert "config.json" in compile_refusal(tmp_path)

    @pytest.mark.parametrize("damage", ANY_DAMAGE)
    def test_damaged_config(self, model_copy, compile_refusal, damage):
        damage(model_copy / "config.json")
        assert "config.json" in compile_refusal(model_copy)

    @pytest.mark.parametrize(
        ("key", "value"),
        [
            ("model_type", "perceptron"),
            ("activation_function", "wiggle"),
            ("n_embd", "wide"),
            ("n_head", 5),
            ("n_head", 0),
            ("n_layer", -1),
            ("vocab_size", 0),
            ("attn_pdrop", 2),
        ],
    )
    def test_bad_config_value(self, compile_refusal, tmp_path, key, value):
        message = compile_refusal(write_config(tmp_path / "model", CONFIG | {key: value}))
        assert "config.json" in message
        assert key in message

    def test_sequence_longer_than_the_positions(self, model, compile_refusal):
        message = compile_refusal(model, seq=CONFIG["n_positions"] + 1)
        assert "--seq" in message
        assert str(CONFIG["n_positions"]) in message


class TestWeights:
    def test_missing(self, train_refusal, tmp_path):
        assert "nowhere" in train_refusal(weights=tmp_path / "nowhere")

    @pytest.mark.parametrize("damage", SAFETENSORS_DAMAGE)
    def test_damaged(self, model_copy, train_refusal, damage):
        damage(model_copy / "model.safetensors")
        assert "model.safetensors" in train_refusal(weights=model_copy)

    def test_missing_tensor(self, model, train_refusal, tmp_path):
        weights = read_weights(model)
        del weights["transformer.h.1.ln_2.bias"]
        message = train_refusal(weights=write_model(tmp_path / "partial", CONFIG, weights))
        assert "partial" in message
        assert "h.1.ln_2.bias" in message

    def test_transposed_tensor(self, model, train_refusal, tmp_path):
        weights = read_weights(model)
        weights[EMBEDDING] = np.ascontiguousarray(weights[EMBEDDING].T)
        message = train_refusal(weights=write_model(tmp_path / "model", CONFIG, weights))
        assert "model.safetensors" in message
        assert "wte.weight" in message

    def test_missing_shard(self, model_copy, train_refusal):
        index = {"weight_map": dict.fromkeys(read_weights(model_copy), "lost.safetensors")}
        (model_copy / "model.safetensors.index.json").write_text(json.dumps(index))
        (model_copy / "model.safetensors").unlink()
        assert "lost.safetensors" in train_refusal(weights=model_copy)

    def test_resuming_from_weights_alone(self, model, train_refusal):
        assert str(model) in train_refusal(resume=model)


class TestProgram:
    @pytest.fixture
    def broken(self, program, tmp_path):
        path = tmp_path / "broken.rpx"
        path.write_bytes(program.path.read_bytes())
        return path

    def test_missing(self, train_refusal, tmp_path):
        assert "nowhere.rpx" in train_refusal(tmp_path / "nowhere.rpx")

    @pytest.mark.parametrize("damage", ANY_DAMAGE)
    def test_damaged(self, broken, train_refusal, damage):
        damage(broken)
        assert "broken.rpx" in train_refusal(broken)
        assert "broken.rpx" in refusal("inspect", broken)

    @pytest.mark.parametrize("place", [0, 0.25, 0.5, 0.75, 1])
    def test_one_flipped_bit(self, broken, train_refusal, place):
        contents = bytearray(broken.read_bytes())
        contents[int(place * (len(contents) - 1))] ^= 1
        broken.write_bytes(contents)
        assert "broken.rpx" in train_refusal(broken)


class TestData:
    def test_missing(self, train_refusal, tmp_path):
        assert "nowhere.txt" in train_refusal(data=tmp_path / "nowhere.txt")

    @pytest.mark.parametrize("damage", SAFETENSORS_DAMAGE)
    def test_damaged(self, train_refusal, tmp_path, damage):
        path = write_data(tmp_path / "bad.safetensors", input_ids=TOKENS)
        damage(path)
        assert "bad.safetensors" in train_refusal(data=path)

    @pytest.mark.parametrize(
        ("inputs", "culprit"),
        [
            pytest.param({"tokens": TOKENS}, "input_ids", id="wrong name"),
            pytest.param({"input_ids": TOKENS[:, :-1]}, "input_ids", id="short rows"),
            pytest.param({"input_ids": TOKENS.ravel()}, "input_ids", id="one axis"),
            pytest.param({"input_ids": TOKENS.astype(np.float32)}, "input_ids", id="floats"),
            pytest.param(
                {"input_ids": with_last(CONFIG["vocab_size"])}, "input_ids", id="large id"
            ),
            pytest.param({"input_ids": with_last(2**32 + 1)}, "input_ids", id="id past 32 bits"),
            pytest.param({"input_ids": with_last(IGNORED)}, "input_ids", id="ignored id"),
            pytest.param({"input_ids": TOKENS, "labels": with_last(-1)}, "labels", id="bad label"),
            pytest.param({"input_ids": TOKENS, "labels": TOKENS[:1]}, "labels", id="few labels"),
        ],
    )
    def test_bad_tensors(self, train_refusal, tmp_path, inputs, culprit):
        message = train_refusal(data=write_data(tmp_path / "bad.safetensors", **inputs))
        assert "bad.safetensors" in message
        assert culprit in message

    @pytest.mark.parametrize(
        "contents",
        [b"", b"caf\xe9 au lait " * 100, b"some words \0" * 100],
        ids=["empty", "not UTF-8", "binary"],
    )
    def test_bad_text(self, train_refusal, tmp_path, contents):
        (tmp_path / "bad.txt").write_bytes(contents)
        assert "bad.txt" in train_refusal(data=tmp_path / "bad.txt")

    @pytest.mark.parametrize("damage", ANY_DAMAGE)
    def test_damaged_tokenizer(self, model_copy, tmp_path, damage):
        damage(model_copy / "tokenizer.json")
        (tmp_path / "a.txt").write_text("Take the rope.")
        assert "tokenizer.json" in refusal("tokenize", model_copy, tmp_path / "a.txt")
