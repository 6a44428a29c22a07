"""The families of decoders, without their peers: packing, adapters and simulated CUDA."""

import numpy as np
import pytest
from safetensors.numpy import load_file

from cli import compile_model, needs_simulator, plan, refusal, run, simulate
from decoders import CONFIGS
from models import IGNORED, PLAIN_SGD, assert_close, random_tokens, write_config, write_data

CONFIG = CONFIGS["mistral"]
OPTIONS = {"batch": 2, "seq": 37, "no_generate": True, "pack": True, "lora_rank": 32, **PLAIN_SGD}
TOKENS = random_tokens(CONFIG, 2, 37)


@pytest.fixture(scope="module")
def mistral(tmp_path_factory):
    return write_config(tmp_path_factory.mktemp("mistral"), CONFIG)


@pytest.fixture(scope="module")
def adapted(mistral):
    return compile_model(mistral, mistral / "cpu.rpx", **OPTIONS)


@pytest.fixture(scope="module")
def tokens(mistral):
    return write_data(mistral / "data.safetensors", input_ids=TOKENS)


def read_adapter(folder):
    return load_file(folder / "adapter_model.safetensors")


@needs_simulator
def test_steps_on_cuda_equal_those_on_the_cpu(mistral, adapted, tokens, tmp_path):
    cuda = compile_model(mistral, tmp_path / "cuda.rpx", **OPTIONS, target="cuda")
    expected = adapted.train(tokens, steps=2, lr=0.1, out=tmp_path / "cpu").losses
    losses = simulate(cuda.path, tokens, steps=2, lr=0.1, out=tmp_path / "cuda")
    assert losses == pytest.approx(expected, rel=1e-5)
    assert_close(read_adapter(tmp_path / "cuda"), read_adapter(tmp_path / "cpu"), tolerance=1e-4)


def test_packed_loss_equals_unpacked_loss(adapted, tmp_path):
    cut = 20

    # The first row's two documents, together in that row or each at the start of its own.
    packed = {"input_ids": TOKENS, "labels": np.stack([TOKENS[0], np.full(37, IGNORED)])}
    packed["position_ids"] = np.tile(np.r_[:cut, : 37 - cut], (2, 1))
    apart = {"input_ids": np.stack([TOKENS[0], np.roll(TOKENS[0], -cut)])}
    apart["labels"] = np.where(np.arange(37) < [[cut], [37 - cut]], apart["input_ids"], IGNORED)

    losses = [
        adapted.train(write_data(tmp_path / "data.safetensors", **inputs), steps=1).losses
        for inputs in (packed, apart)
    ]
    assert losses[0] == pytest.approx(losses[1], rel=1e-6)


def test_adapters_start_as_in_peft(adapted, tokens, tmp_path):
    adapted.train(tokens, steps=1, lr=0, out=tmp_path / "out")
    adapter = read_adapter(tmp_path / "out")
    assert adapter.keys() == {
        f"base_model.model.model.layers.{layer}.self_attn.{module}.lora_{factor}.weight"
        for layer in (0, 1)
        for module in ("q_proj", "v_proj")
        for factor in "AB"
    }
    for name, factor in adapter.items():
        deviation = (3 * CONFIG["hidden_size"]) ** -0.5 if "lora_A" in name else 0
        assert factor.std() == pytest.approx(deviation, rel=0.1), name
    trained = adapted.report["parameters"] - adapted.report["frozen_parameters"]
    assert trained == sum(factor.size for factor in adapter.values())


def test_a_lora_target_that_matches_nothing_is_refused(tmp_path):
    model = write_config(tmp_path, CONFIGS["llama"])
    message = refusal("plan", model, lora_rank=4, lora_targets="q_proj,c_attn")
    assert '"c_attn"' in message
    assert "gate_proj" in message


def test_dropout_is_added_only_where_the_family_has_it(tmp_path):
    model = write_config(tmp_path / "model", CONFIGS["llama"])
    plan(model, dropout=0.5, dump=tmp_path)
    graph = next(tmp_path.glob("*-model.mlir")).read_text()
    assert graph.count("dropout = 5.0") == CONFIGS["llama"]["num_hidden_layers"]
    assert "graph.dropout" not in graph


def test_a_long_context_gets_shorter_rows_and_a_notice(tmp_path):
    model = write_config(tmp_path, CONFIGS["llama"] | {"max_position_embeddings": 131072})
    unasked, asked = run("plan", model), run("plan", model, seq=4096)
    assert unasked.stdout == asked.stdout
    assert "--seq" in unasked.stderr
    assert asked.stderr == ""
