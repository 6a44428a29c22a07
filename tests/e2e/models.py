"""Seeded GPT-2 models and data in Hugging Face's formats, and ways to compare weights."""

import json
import struct
from collections.abc import Callable
from pathlib import Path

import numpy as np
from safetensors.numpy import load_file, save_file

from cli import Program

Tensors = dict[str, np.ndarray]

EMBEDDING = "transformer.wte.weight"
HEAD = "lm_head.weight"
IGNORED = -100

# The options under which `gradients` can read a program's gradients.
PLAIN_SGD = {"optimizer": "sgd", "clip_norm": 0}
# A power of two scales without rounding, and one this large dwarfs the old weights, so a step at
# this rate keeps every digit of the gradient.
GRADIENT_LR = 2.0**24


def gpt2_config(**overrides) -> dict:
    """A tiny GPT-2, with the vocabulary size of the example's tokenizer."""
    return {
        "architectures": ["GPT2LMHeadModel"],
        "model_type": "gpt2",
        "n_layer": 2,
        "n_embd": 48,
        "n_head": 3,
        "n_positions": 64,
        "vocab_size": 640,
        "bos_token_id": 0,
        "eos_token_id": 0,
        "embd_pdrop": 0.1,
        "attn_pdrop": 0.1,
        "resid_pdrop": 0.1,
        **overrides,
    }


def weight_shapes(config: dict) -> dict[str, tuple[int, ...]]:
    width = config["n_embd"]
    inner = config.get("n_inner") or 4 * width
    block = {
        "ln_1": (width,),
        "attn.c_attn": (width, 3 * width),
        "attn.c_proj": (width, width),
        "ln_2": (width,),
        "mlp.c_fc": (width, inner),
        "mlp.c_proj": (inner, width),
    }
    modules = {
        f"h.{layer}.{name}": shape
        for layer in range(config["n_layer"])
        for name, shape in block.items()
    }
    modules["ln_f"] = (width,)

    shapes = {
        EMBEDDING: (config["vocab_size"], width),
        "transformer.wpe.weight": (config["n_positions"], width),
    }
    for name, shape in modules.items():
        shapes[f"transformer.{name}.weight"] = shape
        shapes[f"transformer.{name}.bias"] = shape[-1:]
    if not config.get("tie_word_embeddings", True):
        shapes[HEAD] = shapes[EMBEDDING]
    return shapes


def random_weights(config: dict, seed: int = 0) -> Tensors:
    """Biases and norms are random too: at their usual 0 and 1, leaving one out would not show."""
    rng = np.random.default_rng(seed)
    weights = {}
    for name, shape in weight_shapes(config).items():
        mean = 1 if ".ln_" in name and name.endswith(".weight") else 0
        weights[name] = rng.normal(mean, config["n_embd"] ** -0.5, shape).astype(np.float32)
    return weights


def write_config(folder: Path, config: dict) -> Path:
    """Writes a model that has no weights, and returns its folder."""
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "config.json").write_text(json.dumps(config, indent=2))
    return folder


def write_model(folder: Path, config: dict, weights: Tensors | None = None) -> Path:
    write_config(folder, config)
    weights = random_weights(config) if weights is None else weights
    save_file(weights, folder / "model.safetensors", metadata={"format": "pt"})
    return folder


def read_weights(folder: Path) -> Tensors:
    return load_file(folder / "model.safetensors")


def edit_header(path: Path, edit: Callable[[dict], None]) -> None:
    """Applies `edit` to the header entry of each tensor in a safetensors file."""
    contents = path.read_bytes()
    end = 8 + struct.unpack_from("<Q", contents)[0]
    header = json.loads(contents[8:end])
    for name in header.keys() - {"__metadata__"}:
        edit(header[name])
    text = json.dumps(header).encode()
    path.write_bytes(struct.pack("<Q", len(text)) + text + contents[end:])


def random_tokens(config: dict, rows: int, seq: int, seed: int = 1) -> np.ndarray:
    return np.random.default_rng(seed).integers(config["vocab_size"], size=(rows, seq))


def write_data(path: Path, **inputs: np.ndarray) -> Path:
    save_file({name: np.ascontiguousarray(rows) for name, rows in inputs.items()}, path)
    return path


def gradients_between(model: Path, out: Path) -> Tensors:
    """Those of the one step of PLAIN_SGD, at GRADIENT_LR, that has led from `model` to `out`."""
    before, after = read_weights(model), read_weights(out)
    assert before.keys() == after.keys()
    return {name: (before[name].astype(np.float64) - after[name]) / GRADIENT_LR for name in before}


def gradients(program: Program, model: Path, data: Path, out: Path) -> tuple[float, Tensors]:
    """Returns the loss and gradients of the first batch, from a program compiled with PLAIN_SGD."""
    training = program.train(data, weights=model, steps=1, lr=GRADIENT_LR, no_shuffle=True, out=out)
    (loss,) = training.losses
    return loss, gradients_between(model, out)


def assert_same_bits(actual: Tensors, expected: Tensors) -> None:
    assert actual.keys() == expected.keys()
    for name, tensor in expected.items():
        np.testing.assert_array_equal(actual[name].view(np.uint32), tensor.view(np.uint32), name)


def assert_close(actual: Tensors, expected: Tensors, tolerance: float) -> None:
    """Checks every element, relative to the largest magnitude in its tensor."""
    assert actual.keys() == expected.keys()
    errors = {
        name: float(np.abs(actual[name] - tensor).max() / np.abs(tensor).max())
        for name, tensor in expected.items()
    }
    # Written so that NaN fails.
    wrong = {name: error for name, error in errors.items() if not error <= tolerance}
    assert not wrong, f"relative errors above {tolerance}: {wrong}"
