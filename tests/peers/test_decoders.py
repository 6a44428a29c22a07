"""Each family of decoders computes what Transformers and PEFT do in f64."""

import json
import os

import numpy as np
import pytest
import torch
from peft import LoraConfig, get_peft_model, get_peft_model_state_dict
from safetensors.numpy import load_file, save_file
from transformers import AutoConfig, AutoModelForCausalLM

import reference
from cli import BIN, compile_model, needs_simulator, run
from decoders import CONFIGS
from models import (
    IGNORED,
    PLAIN_SGD,
    assert_close,
    gpt2_config,
    gradients,
    random_tokens,
    read_weights,
    write_config,
    write_data,
    write_model,
)

SHAPE = {"batch": 2, "seq": 83}
OPTIONS = {**SHAPE, **PLAIN_SGD, "dropout": 0}
ALL_CONFIGS = CONFIGS | {"gpt2": gpt2_config(n_embd=42, n_positions=160, eos_token_id=None)}


def on_cuda(*values):
    """Compiling for CUDA is several times quicker, so most cases run on the simulator."""
    return pytest.param("cuda", *values, marks=needs_simulator)


@pytest.fixture(autouse=True)
def simulated_driver(monkeypatch):
    monkeypatch.setenv("LD_LIBRARY_PATH", str(BIN.parent / "simulator"), prepend=os.pathsep)


def write_random_model(folder, config):
    """Takes the names and shapes from Transformers. Norms and biases are random too."""
    peer = AutoModelForCausalLM.from_config(
        AutoConfig.from_pretrained(write_config(folder, config))
    )
    rng = np.random.default_rng(0)
    weights = {}
    for name, parameter in peer.named_parameters():
        mean = 1 if parameter.ndim == 1 and name.endswith(".weight") else 0
        weights[name] = rng.normal(mean, 0.15, parameter.shape).astype(np.float32)
    return write_model(folder, config, weights)


def random_batch(config):
    tokens = random_tokens(config, SHAPE["batch"], SHAPE["seq"])
    # These are the padding tokens of some families.
    tokens[:, 5:9] = [1, 2, 1, 2]
    labels = tokens.copy()
    labels[np.random.default_rng(3).random(labels.shape) < 0.3] = IGNORED
    return tokens, labels


@pytest.mark.parametrize(
    ("target", "name"),
    [("cpu", name) for name in CONFIGS if "," not in name] + [on_cuda(name) for name in CONFIGS],
)
def test_loss_and_gradients(tmp_path, target, name):
    config = CONFIGS[name]
    model = write_random_model(tmp_path / "model", config)
    program = compile_model(model, tmp_path / "a.rpx", **OPTIONS, target=target, no_generate=True)
    tokens, labels = random_batch(config)
    peer = reference.load(model, torch.float64)
    expected_loss = reference.loss_of(peer, tokens, labels)
    expected_loss.backward()

    data = write_data(tmp_path / "data.safetensors", input_ids=tokens, labels=labels)
    loss, actual = gradients(program, model, data, tmp_path / "out")

    assert program.report["parameters"] == peer.num_parameters()
    assert loss == pytest.approx(expected_loss.item(), rel=1e-5)
    assert_close(actual, reference.gradients_of(peer), tolerance=1e-4)
    assert type(reference.load(tmp_path / "out", torch.float32)) is type(peer)


@pytest.mark.parametrize(("target", "name"), [("cpu", "qwen3"), *map(on_cuda, ALL_CONFIGS)])
def test_greedy_generation(tmp_path, target, name):
    config = ALL_CONFIGS[name]
    model = write_random_model(tmp_path / "model", config)
    program = compile_model(model, tmp_path / "a.rpx", **OPTIONS, target=target)
    # Some chunks of prefill and a rest. With what follows, it is longer than every window.
    prompt = torch.from_numpy(random_tokens(config, 1, 51))
    expected = reference.load(model, torch.float64).generate(
        prompt,
        attention_mask=torch.ones_like(prompt),
        max_new_tokens=32,
        do_sample=False,
        return_dict_in_generate=True,
        output_logits=True,
    )

    ids, logits = ",".join(map(str, prompt[0].tolist())), tmp_path / "logits.safetensors"
    result = run("generate", program.path, prompt_ids=ids, max_tokens=32, logits=logits, json=True)
    assert json.loads(result.stdout)["ids"] == expected.sequences[0, -32:].tolist()
    assert_close(load_file(logits), {"logits": torch.cat(expected.logits).numpy()}, tolerance=1e-4)


@pytest.mark.parametrize(("target", "name"), [on_cuda("gpt2"), on_cuda("qwen3")])
def test_packed_rows_with_z_loss_equal_their_documents_apart(tmp_path, target, name):
    config, z_weight = ALL_CONFIGS[name], 0.05
    model = write_random_model(tmp_path / "model", config)
    tokens, labels = random_batch(config)
    lengths = [[66, 1, 2, 14], [3, 80]]
    positions = np.array([np.concatenate([np.arange(n) for n in row]) for row in lengths])

    peer = reference.load(model, torch.float64)
    starts = np.flatnonzero(positions == 0)[1:]
    documents = np.split(tokens.flatten(), starts)
    logits = torch.cat([peer(torch.from_numpy(ids)[None]).logits[0, :-1] for ids in documents])
    targets = torch.from_numpy(labels[positions > 0])
    z_loss = logits[targets != IGNORED].logsumexp(-1).square().mean()
    expected_loss = torch.nn.functional.cross_entropy(logits, targets) + z_weight * z_loss
    expected_loss.backward()

    options = {**OPTIONS, "target": target, "no_generate": True}
    program = compile_model(model, tmp_path / "a.rpx", **options, pack=True, z_loss=z_weight)
    data = write_data(
        tmp_path / "data.safetensors", input_ids=tokens, labels=labels, position_ids=positions
    )
    loss, actual = gradients(program, model, data, tmp_path / "out")

    assert loss == pytest.approx(expected_loss.item(), rel=1e-5)
    assert_close(actual, reference.gradients_of(peer), tolerance=1e-4)


@pytest.mark.filterwarnings("ignore:fan_in_fan_out")
@pytest.mark.parametrize(
    ("target", "name", "layers"),
    [
        ("cpu", "llama", None),
        on_cuda("gpt2", None),
        on_cuda("qwen2", "all-linear"),
        on_cuda("olmo2", ["1.self_attn.k_proj", "down_proj"]),
    ],
)
def test_gradients_of_adapters(tmp_path, target, name, layers):
    config = ALL_CONFIGS[name]
    model = write_random_model(tmp_path / "model", config)
    tokens, labels = random_batch(config)

    # PEFT's own start would leave half of the gradients at zero.
    torch.manual_seed(0)
    lora = LoraConfig(r=5, lora_alpha=7, target_modules=layers, init_lora_weights=False)
    peer = get_peft_model(reference.load(model, torch.float32), lora).eval()
    before = {key: tensor.numpy().copy() for key, tensor in get_peft_model_state_dict(peer).items()}
    expected_loss = reference.loss_of(peer.double(), tokens, labels)
    expected_loss.backward()
    expected = {
        key.replace(".default", ""): parameter.grad.numpy()
        for key, parameter in peer.named_parameters()
        if parameter.requires_grad
    }

    options = {**OPTIONS, "target": target, "no_generate": True}
    if layers:
        options["lora_targets"] = layers
    program = compile_model(model, tmp_path / "a.rpx", **options, lora_rank=5, lora_alpha=7)
    factors = {key.removeprefix("base_model.model."): tensor for key, tensor in before.items()}
    save_file(read_weights(model) | factors, model / "model.safetensors")
    data = write_data(tmp_path / "data.safetensors", input_ids=tokens, labels=labels)
    lr = 2.0**24
    training = program.train(data, steps=1, lr=lr, no_shuffle=True, out=tmp_path / "out")
    after = load_file(tmp_path / "out" / "adapter_model.safetensors")

    assert training.losses == pytest.approx([expected_loss.item()], rel=1e-5)
    actual = {key: (before[key].astype(np.float64) - after[key]) / lr for key in after}
    assert_close(actual, expected, tolerance=1e-4)
