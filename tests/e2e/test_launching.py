"""Several ranks act as one command, and whatever goes wrong with one of them ends them all."""

import contextlib
import json
import os
import re
import shutil
import signal
import subprocess
import time
from pathlib import Path

import numpy as np
import pytest

from cli import (
    BAD_INPUT,
    BIN,
    MIB,
    RUN_FAILED,
    TIMEOUT_SECONDS,
    compile_model,
    evaluate,
    losses_in,
    refusal,
    run,
    spell,
)
from models import random_tokens, random_weights, write_data, write_model
from ranks import MPIRUN, launcher, needs_mpi, train_ranks
from tiny import CONFIG, ROWS, SEQ, SHAPE

pytestmark = needs_mpi

ENDLESS = {"steps": 10**9, "lr": 1e-3}
# Long enough for ranks to start on a busy machine.
RANK_TIMEOUT_SECONDS = 4


@pytest.fixture(scope="module")
def pair(model, workshop):
    return compile_model(model, workshop / "pair.rpx", **SHAPE, parallel="fsdp=2")


def errors_in(stderr):
    return re.findall(r"^reprise: error: (.*)", stderr, re.MULTILINE)


def run_apart(first, second, status=BAD_INPUT):
    """Gives each of two ranks its own arguments, and returns the one error that they print."""
    stderr = refusal(
        *first, ":", "-n", 1, BIN / "reprise", *second, tool=launcher(1), status=status
    )
    (error,) = errors_in(stderr)
    return error


def is_running(pid):
    with contextlib.suppress(FileNotFoundError, ProcessLookupError):
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    return False


@contextlib.contextmanager
def started(program, folder, **options):
    """Yields mpirun and its two ranks' ids after the first step, and checks that none is left."""
    note_id = ["sh", "-c", f'echo $$ > "{folder}/pid$OMPI_COMM_WORLD_RANK"; exec "$0" "$@"']
    command = [*launcher(2, *note_id), "train", program.path, "--json", *spell(options)]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(list(map(str, command)), text=True, **pipes) as mpirun:
        try:
            assert mpirun.stdout.readline(), mpirun.stderr.read()
            pids = [int((folder / f"pid{rank}").read_text()) for rank in range(2)]
            yield mpirun, pids
        finally:
            mpirun.terminate()
    deadline = time.monotonic() + TIMEOUT_SECONDS
    while any(map(is_running, pids)):
        assert time.monotonic() < deadline
        time.sleep(0.01)


def test_one_rank_speaks_for_all_within_the_predicted_memory(pair, data, tmp_path):
    metrics = tmp_path / "metrics.jsonl"
    timed = ["/usr/bin/time", "--format=%M", "--append", "--output", tmp_path / "peaks"]
    reports = {"validation_data": data, "sample_prompt": "a", "sample_tokens": 2}
    options = {"steps": 3, "json": True, "metrics": metrics, "out": tmp_path / "out", **reports}
    result = run("train", pair.path, tool=launcher(2, *timed), data=data, **options)

    assert [json.loads(line)["step"] for line in result.stdout.splitlines()] == [1, 2, 3]
    assert metrics.read_text() == result.stdout
    for text in ["2 ranks (fsdp=2)", "step 3/3", "validation loss", "sample:", "Saved", "Finished"]:
        assert result.stderr.count(text) == 1
    peaks = [int(kib) * 1024 for kib in (tmp_path / "peaks").read_text().split()]
    assert len(peaks) == 2
    assert pair.report["peak_bytes"] - 32 * MIB < max(peaks) <= pair.report["peak_bytes"]


@pytest.mark.parametrize("limit", [{}, {"batches": 3}], ids=["ragged", "cut"])
def test_evaluation_takes_each_row_once(pair, program, data, limit):
    alone = evaluate(program.path, data, **limit)
    shared = evaluate(pair.path, data, tool=launcher(2), **limit)
    assert shared == pytest.approx(alone, rel=1e-5)


def test_generation_follows_the_first_rank(pair, program):
    arguments = ["--prompt-ids", "5,6,7", "--max-tokens", 8, "--temperature", 1, "--seed"]
    second = [":", "-n", 1, BIN / "reprise", "generate", pair.path, *arguments, 2]
    shared = run("generate", pair.path, *arguments, 1, *second, tool=launcher(1))
    assert shared.stdout == run("generate", program.path, *arguments, 1).stdout


def test_a_wrong_number_of_ranks(pair, program, data):
    assert "mpirun -n 2" in refusal("train", pair.path, data=data)
    (error,) = errors_in(refusal("train", pair.path, tool=launcher(3), data=data))
    assert "mpirun started 3" in error
    assert "--parallel dp=2" in refusal("train", program.path, tool=launcher(2), data=data)


def test_ranks_that_differ(pair, model, data, tmp_path):
    train = ["train", pair.path, "--data", data]
    other = compile_model(model, tmp_path / "other.rpx", **SHAPE, parallel="fsdp=2", clip_norm=0)
    assert "differ in their program" in run_apart(train, ["train", other.path, "--data", data])
    assert "differ in --lr" in run_apart(train, [*train, "--lr", 1])

    ids = random_tokens(CONFIG, ROWS, SEQ)[::-1].copy()
    reversed_data = write_data(tmp_path / "reversed.safetensors", input_ids=ids)
    assert "differ in their --data" in run_apart(train, [*train[:-1], reversed_data])

    weights = write_model(tmp_path / "weights", CONFIG, random_weights(CONFIG, seed=1))
    assert "differ in their weights" in run_apart(train, [*train, "--weights", weights])


def bytes_read_by_second_rank(program, data, folder, **options):
    """A shell's count includes the children that it waited for."""
    counted = ["sh", "-c", f'"$0" "$@" && cat /proc/$$/io > "{folder}/io$OMPI_COMM_WORLD_RANK"']
    run("train", program.path, tool=launcher(2, *counted), data=data, steps=1, **options)
    return int(re.search(r"rchar: (\d+)", (folder / "io1").read_text())[1])


@pytest.mark.skipif(not Path("/proc/self/io").exists(), reason="needs the kernel's I/O accounting")
def test_a_rank_reads_its_share_of_the_weights_and_the_data(pair, data, tmp_path):
    usual = bytes_read_by_second_rank(pair, data, tmp_path)

    # Weights of twice the width add the bytes of those that a rank reads.
    wide = {name: value.astype(np.float64) for name, value in random_weights(CONFIG).items()}
    weights = write_model(tmp_path / "wide", CONFIG, wide)
    more = bytes_read_by_second_rank(pair, data, tmp_path, weights=weights) - usual
    assert more / (4 * pair.report["parameters"]) == pytest.approx(0.5, abs=0.1)

    # Beside its half, it reads the sample of rows by which ranks compare their files.
    tokens = tmp_path / "tokens.u32"
    with tokens.open("wb") as file:
        file.truncate(64 * MIB)
    more = bytes_read_by_second_rank(pair, tokens, tmp_path) - usual
    assert 0.5 <= more / (64 * MIB) < 0.6


@pytest.mark.parametrize("name", ["data.safetensors", "data.npy"])
def test_a_stray_id_in_the_last_ranks_share_is_found_before_the_first_step(pair, tmp_path, name):
    # The sample of rows passes over the last but one.
    ids = np.zeros((20_000, SEQ), np.int16)
    ids[-2, -1] = CONFIG["vocab_size"]
    write_data(tmp_path / "data.safetensors", input_ids=ids)
    np.save(tmp_path / "data.npy", ids)
    stderr = refusal("train", pair.path, tool=launcher(2), data=tmp_path / name, steps=1, json=True)
    (error,) = errors_in(stderr)
    assert re.match(rf"rank 1: .*{name}.* 640, but the model takes 0 to 639", error)


def in_place_of_mpirun(**variables):
    """Each rank sees these, in which $R is its rank, and of mpirun only the PMIx server."""
    settings = " ".join(f"{name}={value}" for name, value in variables.items())
    hidden = "-u OMPI_COMM_WORLD_RANK -u OMPI_COMM_WORLD_SIZE"
    return launcher(2, "sh", "-c", f'R=$PMIX_RANK; exec env {hidden} {settings} "$0" "$@"')


def test_the_variables_of_other_launchers(pair, data):
    srun = in_place_of_mpirun(SLURM_PROCID="$R", SLURM_LOCALID="$R", SLURM_STEP_NUM_TASKS=2)
    result = run("train", pair.path, tool=srun, data=data, steps=2, json=True)
    assert losses_in(result.stdout) == train_ranks(2, pair.path, data, steps=2)

    torchrun = ["env", "RANK=1", "WORLD_SIZE=2", "TORCHELASTIC_RUN_ID=none", BIN / "reprise"]
    stderr = refusal("train", pair.path, tool=torchrun, data=data)
    assert "torchrun has not set that up; start it with `mpirun -n 2" in stderr


def test_a_file_that_one_rank_lacks(pair, data, tmp_path):
    train = ["train", pair.path, "--data", data]
    assert re.match(r"rank 1: .*absent", run_apart(train, [*train[:-1], tmp_path / "absent"]))


def test_a_rank_that_never_turns_up(pair, data):
    arguments = ["train", pair.path, "--data", data, "--rank-timeout", 1]
    absent = [":", "-n", 1, "sleep", TIMEOUT_SECONDS * 2]
    stderr = refusal(*arguments, *absent, tool=launcher(1), status=RUN_FAILED)
    assert "not all of the 2 ranks have turned up" in stderr


def test_killing_a_rank_leaves_the_last_checkpoint_whole(pair, data, tmp_path):
    out = tmp_path / "out"
    with started(pair, tmp_path, data=data, out=out, save_every=2, **ENDLESS) as (mpirun, pids):
        # The line of step 3 follows the first save.
        for _ in range(2):
            mpirun.stdout.readline()
        os.kill(pids[1], signal.SIGKILL)
        last_step = 3 + len(mpirun.stdout.readlines())
        stderr = mpirun.stderr.read()
        mpirun.wait(TIMEOUT_SECONDS)
    assert mpirun.returncode not in (0, BAD_INPUT)
    assert re.search(r"reprise: .*rank 0 .*died", stderr)

    end = {"stop_after": last_step + 2}
    resumed = train_ranks(2, pair.path, data, resume=out, **end)
    unbroken = train_ranks(2, pair.path, data, **ENDLESS, **end)
    assert 0 < len(resumed) < len(unbroken)
    assert resumed == unbroken[-len(resumed) :]


def test_a_stopped_rank_is_given_up(pair, data, tmp_path):
    options = {"data": data, "rank_timeout": RANK_TIMEOUT_SECONDS, **ENDLESS}
    with started(pair, tmp_path, **options) as (mpirun, pids):
        os.kill(pids[0], signal.SIGSTOP)
        _, stderr = mpirun.communicate(timeout=TIMEOUT_SECONDS)
    assert mpirun.returncode == RUN_FAILED
    assert f"rank 0 has given no sign of life for {RANK_TIMEOUT_SECONDS} s" in errors_in(stderr)[0]


def test_a_slow_rank_is_waited_for(pair, data, tmp_path):
    # Opening a pipe holds rank 0 up until someone reads it.
    pipe = tmp_path / "metrics"
    os.mkfifo(pipe)
    options = {"data": data, "steps": 1, "metrics": pipe, "rank_timeout": RANK_TIMEOUT_SECONDS}
    command = [*launcher(2), "train", pair.path, *spell(options)]
    with subprocess.Popen(list(map(str, command)), text=True, stderr=subprocess.PIPE) as mpirun:
        assert any(line.startswith("Training") for line in mpirun.stderr)
        time.sleep(RANK_TIMEOUT_SECONDS + 1)
        assert mpirun.poll() is None, mpirun.stderr.read()
        assert json.loads(pipe.read_text())["step"] == 1
        assert mpirun.wait(TIMEOUT_SECONDS) == 0


def test_a_signal_to_one_rank_saves_on_all(pair, data, tmp_path):
    out = tmp_path / "out"
    with started(pair, tmp_path, data=data, out=out, **ENDLESS) as (mpirun, pids):
        os.kill(pids[1], signal.SIGTERM)
        last_step = 1 + len(mpirun.stdout.readlines())
        assert mpirun.wait(TIMEOUT_SECONDS) == 128 + signal.SIGTERM
        assert f"after step {last_step} of" in mpirun.stderr.read()
    assert len(train_ranks(2, pair.path, data, resume=out, stop_after=last_step + 1)) == 1


@pytest.fixture
def machines():
    """Two network namespaces with a cable between them, and no other way out, by their address."""
    names = {f"192.0.2.{number}": f"reprise-{os.getpid()}-{number}" for number in (1, 2)}
    first, second = names.values()
    if not shutil.which("ip"):
        pytest.skip("needs iproute2")
    with contextlib.ExitStack() as stack:

        def make(*words):
            result = subprocess.run(["ip", *words], capture_output=True, text=True)
            if result.returncode != 0:
                pytest.skip(f"may not run `ip {' '.join(words)}`: {result.stderr.strip()}")

        for name in names.values():
            make("netns", "add", name)
            stack.callback(subprocess.run, ["ip", "netns", "delete", name], check=True)
        make("-n", first, "link", "add", "cable", "type", "veth", "peer", "cable", "netns", second)
        for address, name in names.items():
            make("-n", name, "address", "add", f"{address}/24", "dev", "cable")
            for link in ("lo", "cable"):
                make("-n", name, "link", "set", link, "up")
        yield names


def test_ranks_on_two_networks(pair, data, machines, tmp_path):
    first, second = machines.values()
    # Stands in for ssh, whose first argument is the host. MPI tells machines apart by their names.
    agent = tmp_path / "agent"
    agent.write_text(
        f'#!/bin/sh\nshift\nexec ip netns exec {second} unshare --uts sh -c "hostname second; $*"\n'
    )
    agent.chmod(0o755)
    hosts = [
        "--host",
        ",".join(machines),
        "--mca",
        "plm_rsh_agent",
        agent,
        "--mca",
        "btl",
        "self,tcp",
    ]
    tool = ["ip", "netns", "exec", first, MPIRUN, *hosts, "-n", 2, BIN / "reprise"]
    result = run("train", pair.path, tool=tool, data=data, steps=3, json=True)
    assert losses_in(result.stdout) == train_ranks(2, pair.path, data, steps=3)

    (link,) = json.loads(run("-n", second, "-s", "-j", "link", "show", "cable", tool=["ip"]).stdout)
    assert link["stats64"]["tx"]["bytes"] > 3 * pair.report["parameters"] * 4 / 2
