"""A wide MLP runs in chunks of rows, which lowers the floor and changes nothing else."""

import pytest

from cli import MIB, compile_model, plan
from encoder_models import assert_same_gradients
from models import (
    GRADIENT_LR,
    PLAIN_SGD,
    assert_same_bits,
    gpt2_config,
    gradients,
    gradients_between,
    random_tokens,
    read_weights,
    write_config,
    write_data,
    write_model,
)
from ranks import needs_mpi, train_ranks

# A sequence takes 20 MiB inside the MLP: one is computed whole, and two are not.
CONFIG = gpt2_config(n_embd=8, n_head=2, n_inner=8192, n_positions=640, vocab_size=67)
SHAPE = {"seq": 640, "no_generate": True}
ROWS = 4


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return write_model(tmp_path_factory.mktemp("wide") / "model", CONFIG)


@pytest.fixture(scope="module")
def data(model):
    return write_data(model.parent / "a.safetensors", input_ids=random_tokens(CONFIG, ROWS, 640))


def gradients_of(model, data, folder, **options):
    program = compile_model(model, folder / "a.rpx", **SHAPE, **PLAIN_SGD, dropout=0, **options)
    return gradients(program, model, data, folder / "out")


@pytest.fixture(scope="module")
def unchunked(model, data):
    return gradients_of(model, data, model.parent, batch=1, accumulate=ROWS)


def test_the_floor_does_not_grow_with_the_mlp(tmp_path):
    def floor(inner):
        config = CONFIG | {"n_inner": inner, "n_positions": 8192}
        options = {"batch": 1, "seq": 8192, "lora_rank": 2, "lora_dropout": 0.1}
        return plan(write_config(tmp_path / str(inner), config), **options)["min_budget_bytes"]

    # Whole, each of the wider MLP's values would take 384 MiB more.
    assert floor(16384) - floor(4096) < 8 * MIB


def test_gradients_match_those_without_chunks(model, data, unchunked, tmp_path):
    loss, actual = gradients_of(model, data, tmp_path, batch=ROWS)
    assert loss == pytest.approx(unchunked[0], rel=1e-5)
    assert_same_gradients(actual, unchunked[1], 1e-4)


@needs_mpi
@pytest.mark.parametrize(("mesh", "batch"), [("fsdp=2", ROWS // 2), ("tp=2", ROWS)])
def test_ranks_chunk_their_own_parts(model, data, unchunked, tmp_path, mesh, batch):
    program, out = tmp_path / "a.rpx", tmp_path / "out"
    compile_model(model, program, **SHAPE, **PLAIN_SGD, dropout=0, batch=batch, parallel=mesh)
    train_ranks(2, program, data, steps=1, lr=GRADIENT_LR, no_shuffle=True, out=out)
    assert_same_gradients(gradients_between(model, out), unchunked[1], 1e-4)


@pytest.mark.parametrize("precision", ["f32", "bf16"])
def test_every_plan_gives_the_same_bits(model, data, tmp_path, precision):
    def train(name, **options):
        path = tmp_path / f"{name}.rpx"
        program = compile_model(model, path, **SHAPE, batch=ROWS, precision=precision, **options)
        training = program.train(data, steps=2, lr=1e-3, out=tmp_path / name)
        assert training.peak_bytes <= program.report["peak_bytes"]
        return program.report, read_weights(tmp_path / name)

    roomy, expected = train("roomy")
    tight, actual = train("tight", budget=roomy["min_budget_bytes"])
    assert tight["peak_bytes"] < roomy["peak_bytes"] / 2
    assert_same_bits(actual, expected)
    assert_same_bits(train("layers", recompute="full")[1], expected)
