"""Models that are written in the graph dialect."""

import numpy as np
import pytest
from safetensors.numpy import save_file

from cli import ROOT, compile_model, evaluate, refusal
from models import PLAIN_SGD, read_weights, write_data

REGRESSION = ROOT / "examples" / "regression" / "model.mlir"

LINEAR = """
graph.variable input @x : tensor<6x4xf32>
graph.variable parameter @w : tensor<4x3xf32>
graph.entry @train {
  %x = graph.load @x : tensor<6x4xf32>
  %w = graph.load @w : tensor<4x3xf32>
  %y = graph.matmul %x, %w : (tensor<6x4xf32>, tensor<4x3xf32>) -> tensor<6x3xf32>
  graph.return %y : tensor<6x3xf32>
}
"""


def cross_entropy(y, random):
    labels = np.array([0, 2, -100, 1, 2, 0])
    counted = labels >= 0
    probabilities = np.exp(y) / np.exp(y).sum(axis=1, keepdims=True)
    error = (probabilities - np.eye(3)[labels * counted]) * counted[:, None]
    return labels, -np.log(probabilities[counted, labels[counted]]).mean(), error / counted.sum()


def mse(y, random):
    labels = random.normal(size=y.shape).astype(np.float32)
    return labels, ((y - labels) ** 2).mean(), 2 * (y - labels) / y.size


def bce(y, random):
    labels = random.uniform(size=y.shape).astype(np.float32)
    loss = (np.logaddexp(0, y) - y * labels).mean()
    return labels, loss, (1 / (1 + np.exp(-y)) - labels) / y.size


@pytest.mark.parametrize("reference", [cross_entropy, mse, bce])
def test_each_loss_and_its_gradient(reference, tmp_path):
    random = np.random.default_rng(0)
    x = random.normal(size=(6, 4)).astype(np.float32)
    w = random.normal(size=(4, 3)).astype(np.float32)
    # Logits of exactly zero are where a careless formula loses its gradient.
    w[:, 0] = 0
    labels, loss, error = reference(x.astype(np.float64) @ w, random)
    (tmp_path / "linear.mlir").write_text(LINEAR)
    save_file({"w": w}, tmp_path / "model.safetensors")

    program = compile_model(
        tmp_path / "linear.mlir",
        tmp_path / "a.rpx",
        loss=reference.__name__.replace("_", "-"),
        weights=tmp_path,
        **PLAIN_SGD,
    )
    data = write_data(tmp_path / "data.safetensors", x=x, labels=labels)
    training = program.train(data, steps=1, lr=1, out=tmp_path / "out")
    assert training.losses == pytest.approx([loss], rel=1e-6)
    np.testing.assert_allclose(w - read_weights(tmp_path / "out")["w"], x.T @ error, atol=1e-6)

    # The rows that fill up a last batch must not count, even if the loss can ignore no label.
    halves = []
    for rows in (slice(0, 2), slice(2, 6)):
        write_data(data, x=x[rows], labels=labels[rows])
        halves.append(evaluate(program.path, data))
    mean = np.average(
        [half["loss"] for half in halves], weights=[half["labels"] for half in halves]
    )
    assert mean == pytest.approx(loss, rel=1e-5)


def test_the_example_learns_as_people_save_it(tmp_path):
    model = tmp_path / "model.mlir"
    model.write_bytes(b"\xef\xbb\xbf" + REGRESSION.read_bytes().replace(b"\n", b"\r\n"))
    x = np.random.default_rng(0).normal(size=(256, 8)).astype(np.float32)
    data = write_data(tmp_path / "data.safetensors", x=x, labels=x[:, :1] * x[:, 1:2])
    losses = (
        compile_model(model, tmp_path / "a.rpx", loss="mse").train(data, steps=300, lr=0.01).losses
    )
    assert np.mean(losses[-8:]) < np.mean(losses[:8]) / 20


@pytest.mark.parametrize(
    ("old", "new", "options", "message"),
    [
        ("", "", {}, ":8:3: the graph must return its loss"),
        ("", "", {"loss": "mse", "batch": 2}, "--batch 2 cannot change"),
        ("-> tensor<6x3xf32>", "-> tensor<6x3xf32", {}, "model.mlir:"),
        ("graph.matmul", "graph.conv", {}, "graph.conv"),
        ("@train", "@main", {}, "graph.entry @train"),
        ("@w", "@reprise.loss", {"loss": "mse"}, "rename"),
        ("parameter", "buffer", {"loss": "mse"}, "nothing to train"),
        ("graph.entry", "#a = " + "[" * 100_000 + "graph.entry", {}, "nest"),
        (LINEAR, "", {}, "graph.entry @train"),
        ("@w", "@__metadata__", {"loss": "mse"}, "rename"),
        ("", "", {"loss": "mse", "seq": 9}, "--seq"),
    ],
    ids=["loss", "batch", "syntax", "op", "entry", "name", "frozen", "deep", "empty", "key", "seq"],
)
def test_a_bad_graph_is_refused(tmp_path, old, new, options, message):
    model = tmp_path / "model.mlir"
    model.write_text(LINEAR.replace(old, new))
    error = refusal("compile", model, "-o", tmp_path / "a.rpx", **options)
    assert str(model) in error
    assert message in error
    assert not (tmp_path / "a.rpx").exists()
