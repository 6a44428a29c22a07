"""Training on several simulated GPUs, each in a process of its own, against one rank."""

import os
import shutil
import socket
import subprocess
from contextlib import ExitStack, contextmanager
from functools import cache

import pytest

from cli import (
    BIN,
    EXAMPLE,
    GIB,
    RUN_FAILED,
    SIMULATE,
    SIMULATED,
    TIMEOUT_SECONDS,
    compile_model,
    evaluate,
    losses_in,
    plan,
    run,
    spell,
)
from encoder_models import assert_same_gradients, flava_config, layers, pairs
from models import (
    GRADIENT_LR,
    IGNORED,
    PLAIN_SGD,
    assert_same_bits,
    gpt2_config,
    gradients_between,
    random_tokens,
    read_weights,
    write_config,
    write_data,
    write_model,
)
from ranks import launcher, needs_mpi

# The embedding is tied, and neither the vocabulary nor the positions divide among the ranks.
CONFIG = gpt2_config(n_embd=16, n_head=4, vocab_size=67, n_positions=9)
ROWS, SEQ = 4, 8
FROZEN = "h.0.mlp.c_fc"
OPTIONS = {"seq": SEQ, "dropout": 0, "no_generate": True, "freeze": FROZEN, **PLAIN_SGD}

# The first step runs command by command, so it gets a rate of 0. The second runs as a graph on two
# streams, at a rate that keeps every digit of the gradient.
TRAINING = {"steps": 2, "warmup": 1, "lr": GRADIENT_LR, "no_shuffle": True}

# The number of ranks, and the options that give them the same rows as one.
MODES = {
    "dp": (2, {"parallel": "dp=2", "batch": 2}),
    "fsdp": (2, {"parallel": "fsdp=2", "batch": 2}),
    "tp": (2, {"parallel": "tp=2", "batch": 4}),
    "sequence": (4, {"parallel": "tp=4", "batch": 4, "sequence_parallel": True}),
    "dp-fsdp": (4, {"parallel": "dp=2,fsdp=2", "batch": 1}),
    "fsdp-tp": (4, {"parallel": "fsdp=2,tp=2", "batch": 2}),
}

pytestmark = pytest.mark.skipif(
    not (BIN.parent / "simulator" / "libnccl.so.2").exists(), reason="needs NCCL's header"
)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("cuda-ranks")


@pytest.fixture(scope="module")
def model(folder):
    return write_model(folder / "model", CONFIG)


@pytest.fixture(scope="module")
def data(folder):
    tokens = random_tokens(CONFIG, 2 * ROWS, SEQ)
    labels = tokens.copy()
    # The rows of each batch count 7 labels, 2, none and 7.
    labels[1::ROWS, 3:] = labels[2::ROWS] = IGNORED
    return write_data(folder / "data.safetensors", input_ids=tokens, labels=labels)


@pytest.fixture(scope="module")
def one_rank(model, data, folder):
    """Its losses and its gradients, on the CPU."""
    program = compile_model(model, folder / "one.rpx", **OPTIONS, batch=ROWS)
    losses = program.train(data, **TRAINING, out=folder / "one").losses
    return losses, gradients_between(model, folder / "one")


@pytest.fixture(scope="module")
def program_of(model, folder):
    @cache
    def compiled(mode):
        options = {**OPTIONS, **MODES[mode][1], "device": "l4", "effort": 0}
        return compile_model(model, folder / f"{mode}.rpx", **options)

    return compiled


@contextmanager
def started(ranks, program, variables_of=lambda rank: {}, **options):
    """Starts training as torchrun would, and yields the processes."""
    with socket.socket() as reserved, ExitStack() as stack:
        # Nobody else gets the port, yet rank 0 may listen on it.
        reserved.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        reserved.bind(("127.0.0.1", 0))
        processes = []
        for rank in range(ranks):
            variables = {
                "RANK": rank,
                "LOCAL_RANK": rank,
                "WORLD_SIZE": ranks,
                "MASTER_ADDR": "127.0.0.1",
                "MASTER_PORT": reserved.getsockname()[1] - 1,
                "TORCHELASTIC_USE_AGENT_STORE": True,
                "TORCHELASTIC_RUN_ID": "test",
                **variables_of(rank),
            }
            process = subprocess.Popen(
                [*SIMULATED, "train", program.path, *spell({"json": True, **options})],
                env=os.environ | {name: str(value) for name, value in variables.items()},
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                text=True,
            )
            processes.append(stack.enter_context(process))
            stack.callback(process.kill)
        yield processes


def train(ranks, program, seed, **options):
    """Neighbouring ranks take an even seed and an odd one, which order work differently."""
    with started(
        ranks, program, lambda rank: {"REPRISE_SIM_SEED": seed + rank}, **TRAINING | options
    ) as processes:
        outputs, errors = zip(
            *(process.communicate(timeout=TIMEOUT_SECONDS) for process in processes), strict=True
        )
    assert [process.returncode for process in processes] == [0] * ranks, "".join(errors)
    assert "simulator:" not in "".join(errors)
    assert not any(outputs[1:])
    return losses_in(outputs[0])


@pytest.mark.parametrize("mode", MODES)
def test_ranks_match_one_in_any_order_of_streams(mode, program_of, model, data, one_rank, tmp_path):
    program = program_of(mode)
    assert program.report["exposed_collective_seconds"] < program.report["collective_seconds"]
    for seed in (0, 3):
        out = tmp_path / str(seed)
        losses = train(MODES[mode][0], program, seed, data=data, out=out)
        assert losses == pytest.approx(one_rank[0], rel=1e-5)
        gradients = gradients_between(model, out)
        assert not gradients[f"transformer.{FROZEN}.weight"].any()
        assert_same_gradients(gradients, one_rank[1], 1e-4)
        assert_same_bits(read_weights(out), read_weights(tmp_path / "0"))


def test_flava_contrasts_the_rows_of_all_ranks_and_leaves_unused_weights(tmp_path):
    config = flava_config()
    for part in ("image_config", "text_config", "multimodal_config"):
        config[part] |= {"num_hidden_layers": 1}
    data = write_data(tmp_path / "data.safetensors", **pairs(SEQ, [1, 0, 1, 1]))
    options = {"seq": SEQ, "dropout": 0, "effort": 0, **PLAIN_SGD}
    bare, model = write_config(tmp_path / "bare", config), tmp_path / "model"

    one = compile_model(bare, tmp_path / "one.rpx", **options, batch=4)
    one.train(data, steps=1, lr=0.1, out=model)
    expected = one.train(data, **TRAINING, weights=model, out=tmp_path / "one").losses

    two = compile_model(
        model, tmp_path / "two.rpx", **options, batch=2, parallel="fsdp=2", device="l4"
    )
    assert train(2, two, 0, data=data, out=tmp_path / "two") == pytest.approx(expected, rel=1e-5)
    gradients = gradients_between(model, tmp_path / "two")
    assert not gradients["flava.text_model.pooler.dense.weight"].any()
    assert_same_gradients(gradients, gradients_between(model, tmp_path / "one"), 1e-4)


def test_bf16_stays_close_and_gives_the_same_bits_at_the_least_budget(
    model, data, one_rank, tmp_path
):
    options = {"seq": SEQ, "dropout": 0, "no_generate": True, "device": "l4", "effort": 0.1}
    options |= MODES["fsdp-tp"][1] | {"sequence_parallel": True}
    options |= {"precision": "bf16", "reduce_precision": "bf16"}

    def trained(name, seed, **budget):
        program = compile_model(model, tmp_path / f"{name}.rpx", **options, **budget)
        losses = train(4, program, seed, data=data, steps=3, lr=1e-2, out=tmp_path / name)
        assert losses[:2] == pytest.approx(one_rank[0], abs=2e-2)
        return program.report, read_weights(tmp_path / name)

    roomy, expected = trained("roomy", 0)
    tight, actual = trained("tight", 5, budget=roomy["min_budget_bytes"])
    assert tight["traffic_bytes"] > roomy["traffic_bytes"]
    assert_same_bits(actual, expected)


@needs_mpi
def test_ranks_meet_through_mpi_to_evaluate_and_generate(tmp_path):
    config = gpt2_config(n_layer=1, n_embd=16, n_head=2, n_positions=16)
    model = write_model(tmp_path / "model", config)
    shutil.copy(EXAMPLE / "tokenizer.json", model)
    data = write_data(tmp_path / "data.safetensors", input_ids=random_tokens(config, 3, SEQ))

    def results(tool, **options):
        program = compile_model(model, tmp_path / "a.rpx", seq=SEQ, effort=0, **options).path
        loss = evaluate(program, data, tool=tool)["loss"]
        sample = {"prompt": "To be, or", "max_tokens": 6, "temperature": 0}
        return loss, run("generate", program, tool=tool, **sample).stdout

    expected_loss, expected_text = results([BIN / "reprise"])
    loss, text = results(
        launcher(4, SIMULATE), parallel="fsdp=2,tp=2", sequence_parallel=True, device="l4"
    )
    assert loss == pytest.approx(expected_loss, rel=1e-5)
    assert text == expected_text


@pytest.mark.parametrize(
    ("is_silent", "timeout", "message"), [(0, 60, "another rank has died"), (1, 3, "has waited 3")]
)
def test_killing_a_rank_ends_the_others(program_of, data, is_silent, timeout, message):
    variables = {"REPRISE_SIM_SILENT_DEATH": is_silent}
    options = {"data": data, "steps": 10**6, "rank_timeout": timeout}
    with started(4, program_of("fsdp-tp"), lambda rank: variables, **options) as processes:
        for _ in range(2):
            assert processes[0].stdout.readline()
        processes.pop().kill()
        for process in processes:
            _, error = process.communicate(timeout=TIMEOUT_SECONDS)
            assert process.returncode == RUN_FAILED, error
            assert message in error
            assert "simulator:" not in error


@pytest.mark.parametrize(("parallel", "communicators"), [("dp=2", 1), ("fsdp=2,tp=2", 3)])
def test_the_reserve_has_room_for_each_communicator(model, parallel, communicators):
    options = {**OPTIONS, "target": "cuda", "parallel": parallel}
    default, chosen = plan(model, **options), plan(model, **options, reserve="1GiB")
    assert default["peak_bytes"] - chosen["peak_bytes"] == communicators * GIB


def test_gathers_run_ahead_as_far_as_the_budget_allows(tmp_path):
    model = write_config(tmp_path, {"model_type": "gpt2", "n_layer": 4, "vocab_size": 512})
    options = {"batch": 8, "seq": 1024, "precision": "bf16", "no_generate": True}
    options |= {"device": "a100", "parallel": "fsdp=8", "recompute": "full"}
    roomy = plan(model, **options)
    tight = plan(model, **options, budget=roomy["min_budget_bytes"])
    assert tight["peak_bytes"] <= roomy["min_budget_bytes"] < roomy["peak_bytes"]
    assert tight["traffic_bytes"] == roomy["traffic_bytes"]
    assert roomy["exposed_collective_seconds"] < tight["exposed_collective_seconds"]
    assert roomy["exposed_collective_seconds"] < 0.2 * roomy["collective_seconds"]


def test_flavas_two_passes_leave_no_encoder_gathered_or_unreduced(tmp_path):
    encoder = layers(1024, 8, count=12)
    parts = {f"{part}_config": encoder for part in ("image", "text", "multimodal")}
    model = write_config(tmp_path, {"model_type": "flava", **parts})
    options = {"device": "a100", "parallel": "fsdp=64", "reserve": "1MiB", "recompute": "full"}
    report = plan(model, **options, **PLAIN_SGD, precision="bf16")
    encoder_bytes = 4 * 12 * 8 * 1024**2
    assert report["min_budget_bytes"] < encoder_bytes
