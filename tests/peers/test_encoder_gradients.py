"""BERT's, ViT's and FLAVA's loss and every gradient match Transformers' in f64."""

from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pytest
import torch
from transformers import (
    BertForMaskedLM,
    BertForSequenceClassification,
    FlavaForPreTraining,
    PreTrainedModel,
    ViTForImageClassification,
)

from cli import compile_model, needs_simulator, simulate
from encoder_models import (
    assert_same_gradients,
    bert_config,
    flava_config,
    images,
    masked_images,
    masked_text,
    pairs,
    text,
    vit_config,
)
from models import IGNORED, PLAIN_SGD, Tensors, write_data

# As in `models.gradients`, the step keeps every digit of the gradient.
LR = 2.0**24


@dataclass
class Case:
    architecture: type[PreTrainedModel]
    config: dict
    inputs: Tensors
    options: dict = field(default_factory=dict)
    # The inputs that Transformers knows by another name.
    renamed: dict[str, str] = field(default_factory=dict)


CASES = {
    "bert masked": Case(BertForMaskedLM, bert_config(), masked_text(3, 71)),
    "bert untied, default masks": Case(
        BertForMaskedLM,
        bert_config(tie_word_embeddings=False, hidden_act="relu", pad_token_id=None),
        {name: masked_text(2, 9)[name] for name in ("input_ids", "labels")},
    ),
    "bert classes": Case(
        BertForSequenceClassification,
        bert_config(num_labels=3, layer_norm_eps=0.01),
        text(4, 13) | {"labels": np.array([2, IGNORED, 0, 1])},
    ),
    "bert regression": Case(
        BertForSequenceClassification,
        bert_config(num_labels=1),
        text(3, 5) | {"labels": np.float32([0.5, -2, 1])},
        {"batch": 1, "accumulate": 3},
    ),
    "vit": Case(ViTForImageClassification, vit_config(), images(3) | {"labels": np.arange(3)}),
    "vit, several classes": Case(
        ViTForImageClassification,
        vit_config(problem_type="multi_label_classification", qkv_bias=False, head_dim=7),
        images(1) | {"labels": np.float32([[1, 0, 0, 1, 0]])},
    ),
    "flava pairs": Case(
        FlavaForPreTraining,
        flava_config(itm_weight=0.5, mmm_text_weight=2.0, global_contrastive_weight=0.7),
        pairs(55, [1, 0, 1]),
    ),
    "flava, no true pair": Case(
        FlavaForPreTraining,
        flava_config(
            tie_word_embeddings=False, mmm_image_weight=0.0, global_contrastive_weight=0.0
        ),
        pairs(13, [0, 0]),
    ),
    # Only the contrastive loss compares rows with each other.
    "flava, no true pair in one micro-step": Case(
        FlavaForPreTraining,
        flava_config(global_contrastive_weight=0.0),
        pairs(13, [0, 0, 1, 0]),
        {"batch": 2, "accumulate": 2},
    ),
    "flava text": Case(
        FlavaForPreTraining,
        flava_config(mlm_weight=1.5),
        masked_text(2, 11),
        {"task": "masked-lm"},
        {"input_ids": "input_ids_masked", "labels": "mlm_labels"},
    ),
    "flava images": Case(
        FlavaForPreTraining, flava_config(), masked_images(3), {"task": "masked-image"}
    ),
}


def write_random_model(case: Case, folder: Path) -> Path:
    """Biases and norms are random too: at their usual 0 and 1, leaving one out would not show."""
    torch.manual_seed(0)
    settings = {key: value for key, value in case.config.items() if key != "model_type"}
    model = case.architecture(case.architecture.config_class(**settings))
    with torch.no_grad():
        for parameter in model.parameters():
            parameter += 0.1 * torch.randn_like(parameter)
    model.save_pretrained(folder)
    return folder


def load(case: Case, folder: Path) -> PreTrainedModel:
    model, problems = case.architecture.from_pretrained(
        folder, dtype=torch.float64, output_loading_info=True
    )
    assert not any(problems.values()), problems
    return model.eval()


def check_step(case: Case, folder: Path, train, **options) -> None:
    model = write_random_model(case, folder / "model")
    shape = {"batch": len(next(iter(case.inputs.values())))}
    if "input_ids" in case.inputs:
        shape["seq"] = case.inputs["input_ids"].shape[1]
    options |= shape | case.options | PLAIN_SGD
    program = compile_model(model, folder / "a.rpx", dropout=0, effort=0, **options)
    data = write_data(folder / "data.safetensors", **case.inputs)
    (loss,) = train(program, data, steps=1, lr=LR, no_shuffle=True, out=folder / "out")

    before, after = load(case, model), load(case, folder / "out")
    inputs = {
        case.renamed.get(name, name): torch.tensor(rows, dtype=torch.float64)
        if rows.dtype == np.float32
        else torch.tensor(rows)
        for name, rows in case.inputs.items()
    }
    expected_loss = before(**inputs).loss
    expected_loss.backward()
    assert loss == pytest.approx(expected_loss.item(), rel=1e-5)

    actual, expected = {}, {}
    for name, weight in before.named_parameters():
        actual[name] = (weight - after.get_parameter(name)).detach().numpy() / LR
        expected[name] = np.zeros(weight.shape) if weight.grad is None else weight.grad.numpy()
    assert_same_gradients(actual, expected, tolerance=1e-4)


@pytest.mark.parametrize("case", CASES.values(), ids=CASES)
def test_on_the_cpu(tmp_path, case):
    check_step(case, tmp_path, lambda program, data, **how: program.train(data, **how).losses)


@needs_simulator
@pytest.mark.parametrize("name", ["bert masked", "bert classes", "vit", "flava pairs"])
def test_on_simulated_cuda(tmp_path, name):
    def train(program, data, **how):
        return simulate(program.path, data, **how)

    check_step(CASES[name], tmp_path, train, device="l4")
