"""Tiny BERT, ViT and FLAVA configs, at sizes that fit no vector and no tile, and data for them."""

import numpy as np

from models import IGNORED, Tensors, assert_close

VOCABULARY = 211
CODES = 53
IMAGE = {"image_size": [14, 23], "patch_size": [4, 5], "num_channels": 2}
PATCHES = 3 * 4


def layers(width: int, heads: int, count: int = 2) -> dict:
    return {
        "hidden_size": width,
        "num_attention_heads": heads,
        "num_hidden_layers": count,
        "intermediate_size": 2 * width + 1,
        "hidden_dropout_prob": 0.1,
        "attention_probs_dropout_prob": 0.1,
        "initializer_range": 0.2,
    }


def text_encoder(width: int, heads: int) -> dict:
    return layers(width, heads) | {"vocab_size": VOCABULARY, "max_position_embeddings": 80}


def bert_config(**changes) -> dict:
    return {"model_type": "bert"} | text_encoder(21, 3) | changes


def vit_config(**changes) -> dict:
    return {"model_type": "vit", "num_labels": 5} | layers(20, 2) | IMAGE | changes


def flava_config(**changes) -> dict:
    return {
        "model_type": "flava",
        "image_config": layers(30, 3) | IMAGE | {"vocab_size": CODES},
        "text_config": text_encoder(30, 3),
        "multimodal_config": layers(30, 5, count=1),
        "hidden_size": 30,
        "projection_dim": 9,
        "initializer_range": 0.2,
        "init_codebook": False,
    } | changes


def text(rows: int, seq: int) -> Tensors:
    """Rows of uneven lengths. The padding token, 0, also occurs where it is attended to."""
    rng = np.random.default_rng(1)
    ids = rng.integers(VOCABULARY, size=(rows, seq))
    ids[0, 1] = 0
    lengths = rng.integers(2, seq, size=(rows, 1))
    return {
        "input_ids": ids,
        "attention_mask": (np.arange(seq) < lengths).astype(np.int64),
        "token_type_ids": rng.integers(2, size=(rows, seq)),
    }


def masked_text(rows: int, seq: int) -> Tensors:
    inputs = text(rows, seq)
    hidden = np.random.default_rng(2).random((rows, seq)) < 0.3
    hidden[:, 0] = True
    ids = inputs["input_ids"]
    return inputs | {
        "input_ids": np.where(hidden, 3, ids),
        "labels": np.where(hidden, ids, IGNORED),
    }


def images(rows: int) -> Tensors:
    shape = (rows, IMAGE["num_channels"], *IMAGE["image_size"])
    return {"pixel_values": np.random.default_rng(3).normal(size=shape).astype(np.float32)}


def masked_images(rows: int) -> Tensors:
    rng = np.random.default_rng(4)
    return images(rows) | {
        "bool_masked_pos": rng.random((rows, PATCHES)) < 0.4,
        "mim_labels": rng.integers(CODES, size=(rows, PATCHES)),
    }


def pairs(seq: int, matches: list[int]) -> Tensors:
    rows = len(matches)
    masked = masked_text(rows, seq)
    return {
        **text(rows, seq),
        **masked_images(rows),
        "input_ids_masked": masked["input_ids"],
        "mlm_labels": masked["labels"],
        "itm_labels": np.array(matches),
    }


def assert_same_gradients(actual: Tensors, expected: Tensors, tolerance: float) -> None:
    """As `assert_close`, but some gradients are zero, and have no scale of their own."""
    assert actual.keys() == expected.keys()
    scaled = {}
    for name, gradient in expected.items():
        # Softmax ignores what all keys share, so the gradient of their bias is rounding alone.
        if name.endswith(("key.bias", "k_proj.bias")):
            query = name.replace("key.bias", "query.bias").replace("k_proj", "q_proj")
            assert np.abs(actual[name]).max() <= tolerance * np.abs(expected[query]).max(), name
        elif gradient.any():
            scaled[name] = gradient
        else:
            assert not actual[name].any(), name
    assert_close({name: actual[name] for name in scaled}, scaled, tolerance)
