"""Real MPI processes in each mode train as one rank does on all their rows."""

import functools
import json
from collections import Counter

import numpy as np
import pytest
from safetensors.numpy import load_file

from cli import compile_model, plan, refusal, run
from encoder_models import assert_same_gradients, flava_config, layers, pairs
from models import (
    GRADIENT_LR,
    IGNORED,
    PLAIN_SGD,
    assert_close,
    assert_same_bits,
    gpt2_config,
    gradients_between,
    random_tokens,
    read_weights,
    weight_shapes,
    write_config,
    write_data,
    write_model,
)
from ranks import needs_mpi, run_ranks, train_ranks

pytestmark = needs_mpi

# The vocabulary and the positions divide by no number of ranks.
CONFIG = gpt2_config(n_layer=2, n_embd=24, n_head=4, n_positions=11, vocab_size=67)
ROWS, SEQ = 4, 8
COMMON = {"seq": SEQ, "dropout": 0, "no_generate": True, "freeze": "h.0.mlp.c_fc", **PLAIN_SGD}


# By `--parallel`: the ranks, and those of them that see different rows.
MESHES = {
    "dp=2": (2, 2),
    "fsdp=2": (2, 2),
    "tp=2": (2, 1),
    "dp=4": (4, 4),
    "fsdp=4": (4, 4),
    "tp=4": (4, 1),
    "fsdp=2,tp=2": (4, 2),
    "dp=2,fsdp=2": (4, 4),
}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("parallel")
    write_model(folder / "model", CONFIG)
    tokens = random_tokens(CONFIG, 2 * ROWS, SEQ)
    labels = tokens.copy()
    # The rows of the first batch count 7 labels, 2, none and 7.
    labels[1, 3:] = labels[2] = IGNORED
    write_data(folder / "data.safetensors", input_ids=tokens, labels=labels)
    return folder


def compile_for(model, path, mesh, rows=ROWS, **options):
    """Returns the number of ranks."""
    ranks, data_ranks = MESHES.get(mesh, (1, 1))
    compile_model(model, path, batch=rows // data_ranks, parallel=mesh, **options)
    return ranks


def train(model, data, out, mesh, run_options, **options):
    """Returns the losses and the trained weights."""
    program = out.with_suffix(".rpx")
    ranks = compile_for(model, program, mesh, **options)
    losses = train_ranks(ranks, program, data, no_shuffle=True, out=out, **run_options)
    return losses, read_weights(out)


def gradients(model, data, out, mesh, **options):
    (loss,), _ = train(model, data, out, mesh, {"steps": 1, "lr": GRADIENT_LR}, **options)
    return loss, gradients_between(model, out)


@pytest.fixture(scope="module")
def one_rank(folder):
    return gradients(
        folder / "model", folder / "data.safetensors", folder / "one", "dp=1", **COMMON
    )


@pytest.mark.parametrize(
    ("mesh", "options"),
    [(mesh, {}) for mesh in MESHES]
    + [(mesh, {"sequence_parallel": True}) for mesh in ("tp=2", "fsdp=2,tp=2")],
    ids=lambda value: value if isinstance(value, str) else ",".join(value),
)
def test_loss_and_gradients_match_one_rank(folder, one_rank, tmp_path, mesh, options):
    model, data = folder / "model", folder / "data.safetensors"
    loss, actual = gradients(model, data, tmp_path / "out", mesh, **COMMON, **options)
    assert loss == pytest.approx(one_rank[0], rel=1e-5)
    assert not actual["transformer.h.0.mlp.c_fc.weight"].any()
    assert_same_gradients(actual, one_rank[1], 1e-4)


@pytest.fixture(scope="module")
def flava_gradients(tmp_path_factory):
    """Gives those of a mesh. No loss uses this model's text pooler."""
    folder = tmp_path_factory.mktemp("flava")
    config = flava_config(hidden_size=8)
    for part in ("image_config", "text_config", "multimodal_config"):
        config[part] |= layers(8, heads=2, count=1) | {"intermediate_size": 16}
    data = write_data(folder / "data.safetensors", **pairs(SEQ, [1, 0, 1, 1]))
    options = {"seq": SEQ, "dropout": 0, **PLAIN_SGD}
    bare, model = write_config(folder / "bare", config), folder / "model"
    train(bare, data, model, "dp=1", {"steps": 1, "lr": 0.1}, **options)
    return functools.cache(lambda mesh: gradients(model, data, folder / mesh, mesh, **options))


@pytest.mark.parametrize("mesh", ["dp=2", "fsdp=2", "fsdp=2,tp=2"])
def test_flava_contrasts_the_rows_of_all_ranks_and_leaves_unused_weights(flava_gradients, mesh):
    expected_loss, expected = flava_gradients("dp=1")
    loss, actual = flava_gradients(mesh)
    assert loss == pytest.approx(expected_loss, rel=1e-5)
    assert not actual["flava.text_model.pooler.dense.weight"].any()
    assert_same_gradients(actual, expected, 1e-4)


def test_replicas_see_the_rows_and_masks_of_micro_steps(folder, tmp_path):
    def weights(name, mesh, **options):
        steps = {"steps": 2, "lr": 0.1}
        options |= {"seq": SEQ, "no_generate": True, "optimizer": "sgd", "clip_norm": 0.1}
        data = folder / "data.safetensors"
        return train(folder / "model", data, tmp_path / name, mesh, steps, **options)[1]

    both = weights("both", "fsdp=2", accumulate=2)
    assert_close(both, weights("one", "dp=1", rows=ROWS // 2, accumulate=4), 1e-5)


@pytest.mark.parametrize("precision", ["f32", "bf16"])
def test_every_budget_and_policy_gives_the_same_bits(folder, tmp_path, precision):
    model, mesh = folder / "model", "fsdp=2,tp=2"
    options = {"seq": SEQ, "no_generate": True, "sequence_parallel": True}
    options |= {"precision": precision, "reduce_precision": precision}

    def result(name, **plan_options):
        steps = {"steps": 2, "lr": 1e-2}
        data = folder / "data.safetensors"
        return train(model, data, tmp_path / name, mesh, steps, **options, **plan_options)

    floor = plan(model, batch=ROWS // 2, parallel=mesh, **options)["min_budget_bytes"]
    losses, expected = result("free")
    assert np.isfinite(losses).all()
    assert_same_bits(result("full", recompute="full")[1], expected)
    assert_same_bits(result("floor", budget=floor)[1], expected)


def test_sums_in_bf16_stay_near(folder, one_rank, tmp_path):
    model, data = folder / "model", folder / "data.safetensors"
    _, actual = gradients(
        model, data, tmp_path / "out", "fsdp=2", **COMMON, reduce_precision="bf16"
    )
    assert_same_gradients(actual, one_rank[1], 2**-6)
    with pytest.raises(AssertionError):
        assert_same_gradients(actual, one_rank[1], 1e-4)


@pytest.fixture(scope="module")
def full_program(folder):
    """Gives a mesh's ranks, and its program with AdamW, clipping that bites, and generation."""

    @functools.cache
    def compile_once(mesh):
        path = folder / f"{mesh}.rpx"
        options = {"seq": SEQ, "dropout": 0, "clip_norm": 0.1}
        if mesh == "tp=2":
            options["sequence_parallel"] = True
        return compile_for(folder / "model", path, mesh, **options), path

    return compile_once


def test_a_run_moves_from_mesh_to_mesh(folder, full_program, tmp_path):
    def go_on(mesh, out, **options):
        # An epsilon this large makes a step depend on the size of the clipped gradient.
        options |= {"steps": 4, "lr": 0.1, "epsilon": 1e-2, "out": out, "auto_resume": True}
        return train_ranks(*full_program(mesh), folder / "data.safetensors", **options)

    losses, part_files = [], []
    for step, mesh in enumerate(["fsdp=2,tp=2", "dp=1", "fsdp=2", "tp=2"], start=1):
        losses += go_on(mesh, tmp_path / "moved", stop_after=step)
        part_files.append(len(list((tmp_path / "moved").glob("*.rank-*"))))
    assert part_files == [4, 0, 2, 2]
    assert losses == pytest.approx(go_on("dp=1", tmp_path / "unbroken"), rel=1e-5)
    assert_close(read_weights(tmp_path / "moved"), read_weights(tmp_path / "unbroken"), 1e-5)


@pytest.mark.parametrize(("policy", "most"), [("auto", 1), ("none", 2), ("full", 2)])
def test_one_gather_serves_recomputation_and_backward(folder, tmp_path, policy, most):
    program = tmp_path / "a.rpx"
    compile_for(folder / "model", program, "fsdp=2", **COMMON, recompute=policy)
    entries = json.loads(run("inspect", program, commands=True, json=True).stdout)["entries"]
    gathers = Counter(
        command["reads"][0]["offset"]
        for entry in entries
        for command in entry["commands"]
        if entry["name"] == "train" and command["label"].endswith("weights.gather")
        if command.get("collective")
    )
    assert len(gathers) == sum(len(shape) == 2 for shape in weight_shapes(CONFIG).values())
    assert max(gathers.values()) == most


@pytest.fixture(scope="module")
def inference(folder, full_program):
    """Gives a mesh's evaluation, and the ids and logits that it generates."""

    @functools.cache
    def results(mesh):
        ranks, program = full_program(mesh)
        logits = folder / f"{mesh}.safetensors"
        sample = {"prompt_ids": "5,66,7", "ignore_eos": True, "logits": logits}
        evaluation = run_ranks(ranks, "eval", program, data=folder / "data.safetensors", json=True)
        ids = run_ranks(ranks, "generate", program, **sample).stdout
        return json.loads(evaluation.stdout), ids, load_file(logits)

    return results


@pytest.mark.parametrize("mesh", ["dp=2", "fsdp=2", "tp=2", "fsdp=2,tp=2"])
def test_evaluation_and_generation_match_one_rank(inference, mesh):
    evaluation, ids, logits = inference(mesh)
    expected_evaluation, expected_ids, expected_logits = inference("dp=1")
    assert evaluation == pytest.approx(expected_evaluation, rel=1e-5)
    assert ids == expected_ids
    assert_close(logits, expected_logits, 1e-5)


@pytest.mark.parametrize(
    "text",
    ["", "2", "pp=2", "tp=0", "tp=2,tp=2", "dp=x", "dp=2,", "dp=65536,tp=2", "tp=9" + "9" * 20],
)
def test_a_bad_mesh_is_refused(folder, text):
    assert "--parallel" in refusal("plan", folder / "model", parallel=text)


def test_what_cannot_be_divided_is_named(folder):
    assert "add --parallel tp=N" in refusal("plan", folder / "model", sequence_parallel=True)
    result = run("plan", folder / "model", parallel="tp=3", seq=SEQ, sequence_parallel=True)
    assert "4 heads of keys do not divide by tp=3" in result.stderr
    assert "8 rows do not divide by tp=3" in result.stderr
