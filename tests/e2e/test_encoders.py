"""BERT, ViT and FLAVA from the command line. tests/peers holds their gradients to Transformers'."""

import json

import numpy as np
import pytest

from cli import compile_model, plan, refusal
from encoder_models import (
    bert_config,
    flava_config,
    images,
    layers,
    masked_text,
    pairs,
    text,
    vit_config,
)
from models import (
    PLAIN_SGD,
    assert_same_bits,
    read_weights,
    write_config,
    write_data,
    write_model,
)

QUICK = {"effort": 0, **PLAIN_SGD}

# FLAVA's image encoder is a ViT. Its text is as long as its images, so that they share kernels.
FAMILIES = {
    "bert": (bert_config(num_hidden_layers=4), {"batch": 8, "seq": 71}, masked_text(8, 71)),
    "flava": (flava_config(), {"batch": 32, "seq": 13}, pairs(13, [1, 0, 1, 1] * 8)),
}


@pytest.mark.parametrize(("config", "shape", "inputs"), FAMILIES.values(), ids=FAMILIES)
def test_the_least_budget_gives_the_same_bits(tmp_path, config, shape, inputs):
    model = write_config(tmp_path / "model", config)
    data = write_data(tmp_path / "data.safetensors", **inputs)
    roomy = compile_model(model, tmp_path / "roomy.rpx", **shape, **QUICK)
    budget = roomy.report["min_budget_bytes"]
    tight = compile_model(model, tmp_path / "tight.rpx", **shape, **QUICK, budget=budget)
    assert tight.report["recompute_overhead"] > 0

    losses = roomy.train(data, steps=3, lr=0.05, out=tmp_path / "roomy").losses
    assert losses[-1] < losses[0]
    assert tight.train(data, steps=3, lr=0.05, out=tmp_path / "tight").losses == losses
    assert_same_bits(read_weights(tmp_path / "tight"), read_weights(tmp_path / "roomy"))


def initialized(folder, config, inputs, **options):
    """A model folder with weights that no seed gives, and a file of the inputs."""
    data = write_data(folder / "data.safetensors", **inputs)
    bare = write_config(folder / "bare", config)
    program = compile_model(bare, folder / "bare.rpx", **options, **QUICK)
    program.train(data, steps=1, lr=1e-2, out=folder / "model")
    return folder / "model", data


def test_an_old_checkpoint_of_the_bare_encoder_gets_a_new_classifier(tmp_path):
    shape = {"batch": 2, "seq": 7}
    model, _ = initialized(tmp_path, bert_config(), masked_text(2, 7), **shape)
    encoder = {name: w for name, w in read_weights(model).items() if name.startswith("bert.")}
    old = {
        name.removeprefix("bert.")
        .replace("LayerNorm.weight", "LayerNorm.gamma")
        .replace("LayerNorm.bias", "LayerNorm.beta"): weight
        for name, weight in encoder.items()
    }
    folder = write_model(tmp_path / "old", bert_config(architectures=["BertModel"]), old)
    program = compile_model(
        folder, tmp_path / "a.rpx", task="classification", labels=3, **shape, **QUICK
    )
    data = write_data(tmp_path / "classes.safetensors", **text(2, 7), labels=np.array([2, 0]))
    program.train(data, steps=1, lr=0, out=tmp_path / "out")

    saved = read_weights(tmp_path / "out")
    assert_same_bits({name: saved[name] for name in encoder}, encoder)
    assert saved["classifier.weight"].shape == (3, 21)
    config = json.loads((tmp_path / "out" / "config.json").read_text())
    assert config["architectures"] == ["BertForSequenceClassification"]
    assert len(config["id2label"]) == 3


def test_other_labels_replace_a_trained_classifier(tmp_path):
    model, data = initialized(tmp_path, vit_config(), images(1) | {"labels": np.array([1])})
    program = compile_model(model, tmp_path / "a.rpx", labels=2, **QUICK)
    program.train(data, steps=1, lr=0, out=tmp_path / "out")
    before, after = read_weights(model), read_weights(tmp_path / "out")
    assert after["classifier.weight"].shape == (2, 20)
    encoder = [name for name in before if name.startswith("vit.")]
    assert_same_bits({n: after[n] for n in encoder}, {n: before[n] for n in encoder})


# Counted by Transformers; FLAVA's is without its codebook.
@pytest.mark.parametrize(
    ("config", "parameters"),
    [
        ({"model_type": "bert"}, 109_514_298),
        ({"model_type": "vit", "num_labels": 1000}, 86_567_656),
        ({"model_type": "flava"}, 303_859_063),
    ],
)
def test_the_defaults_are_the_base_models(tmp_path, config, parameters):
    assert plan(write_config(tmp_path, config), recompute="none")["parameters"] == parameters


@pytest.mark.parametrize(
    ("config", "options", "cause"),
    [
        (bert_config(position_embedding_type="relative_key"), {}, "position_embedding_type"),
        (bert_config(is_decoder=True), {}, "is_decoder"),
        (bert_config(num_attention_heads=2), {}, "num_attention_heads"),
        (bert_config(architectures=["BertForPreTraining"]), {}, "--task masked-lm or class"),
        (bert_config(), {"seq": 81}, "max_position_embeddings"),
        (bert_config(), {"labels": 3}, "--task classification"),
        (bert_config(), {"pack": True}, "--pack"),
        (vit_config(), {"task": "masked-lm"}, "takes classification"),
        (vit_config(), {"labels": 100_001}, "at most 100000"),
        (vit_config(patch_size=15), {}, "patch_size"),
        (vit_config(image_size=[8, 8, 8]), {}, "image_size"),
        (vit_config(problem_type="ranking"), {}, "problem_type"),
        (flava_config(ce_ignore_index=-1), {}, "ce_ignore_index"),
        (flava_config(image_config=layers(20, 2)), {}, "multimodal_config.hidden_size"),
        ({"model_type": "flava", "image_config": {"mask_token": False}}, {}, "mask_token"),
        (flava_config(text_config_dict={"hidden_act": "mish"}), {}, "text_config_dict.hidden_act"),
        (flava_config(mlm_weight=0), {"task": "masked-lm"}, "weight of 0"),
    ],
)
def test_what_is_not_supported_is_refused_by_name(tmp_path, config, options, cause):
    assert cause in refusal("plan", write_config(tmp_path, config), **options)
