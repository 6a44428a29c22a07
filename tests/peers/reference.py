"""PyTorch's and Transformers' answers, for the tests to compare with."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np
import torch
from transformers import AutoModelForCausalLM, PreTrainedModel

from models import Tensors


def load(folder: Path, dtype: torch.dtype) -> PreTrainedModel:
    """Opens a model with dropout off, and checks that its file and its class agree on names."""
    model, problems = AutoModelForCausalLM.from_pretrained(
        folder, dtype=dtype, attn_implementation="eager", output_loading_info=True
    )
    assert not any(problems.values()), problems
    return model.eval()


def loss_of(model: PreTrainedModel, tokens: np.ndarray, labels: np.ndarray) -> torch.Tensor:
    # The model's own loss would round f64 logits to f32.
    logits = model(torch.from_numpy(tokens), use_cache=False).logits
    return torch.nn.functional.cross_entropy(
        logits[:, :-1].flatten(0, 1), torch.from_numpy(labels)[:, 1:].flatten()
    )


def gradients_of(model: PreTrainedModel) -> Tensors:
    return {name: parameter.grad.numpy() for name, parameter in model.named_parameters()}


def weights_of(model: PreTrainedModel) -> Tensors:
    return {name: parameter.detach().numpy() for name, parameter in model.named_parameters()}


def train(
    model: PreTrainedModel,
    batches: Iterable[np.ndarray],
    *,
    optimizer: str,
    lr: float,
    clip_norm: float,
    weight_decay: float,
) -> list[float]:
    """Takes one step for each batch, decaying matrices only, and returns the losses."""
    groups = [
        {"params": [p for p in model.parameters() if p.ndim > 1], "weight_decay": weight_decay},
        {"params": [p for p in model.parameters() if p.ndim == 1], "weight_decay": 0},
    ]
    updater = {"adamw": torch.optim.AdamW, "sgd": torch.optim.SGD}[optimizer](groups, lr=lr)
    losses = []
    for tokens in batches:
        updater.zero_grad()
        loss = loss_of(model, tokens, tokens)
        loss.backward()
        if clip_norm > 0:
            torch.nn.utils.clip_grad_norm_(model.parameters(), clip_norm)
        updater.step()
        losses.append(loss.item())
    return losses
