"""However a run is stopped, resuming it gives the bits and the metrics of an unbroken run."""

import json
import os
import random
import resource
import signal
import subprocess
import time

import pytest

from cli import BIN, RUN_FAILED, TIMEOUT_SECONDS, compile_model, run, spell
from tiny import SHAPE

STEPS = 60
SETTINGS = {"steps": STEPS, "lr": 1e-3, "schedule": "cosine", "warmup": 5, "seed": 3}


def files_of(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def metrics_of(path):
    return [json.loads(line) | {"seconds": None} for line in path.read_text().splitlines()]


@pytest.fixture(scope="module", params=["full", "adapter"])
def programs(request, model, program, tmp_path_factory):
    """Programs that must train alike: for a whole model, with no budget and with the least."""
    path = tmp_path_factory.mktemp("programs") / "a.rpx"
    if request.param == "adapter":
        return [compile_model(model, path, **SHAPE, no_generate=True, lora_rank=3)]
    budget = program.report["min_budget_bytes"]
    return [program, compile_model(model, path, **SHAPE, budget=budget)]


def options_in(folder, data):
    outputs = {"out": folder / "out", "metrics": folder / "metrics.jsonl"}
    return {"data": data, "validation_data": data, "validate_every": 7, **outputs, **SETTINGS}


@pytest.fixture(scope="module")
def unbroken(programs, data, tmp_path_factory):
    folder = tmp_path_factory.mktemp("unbroken")
    run("train", programs[0].path, **options_in(folder, data))
    return folder


def start(program, options, **popen):
    command = [BIN / "reprise", "train", program.path, "--json", *spell(options)]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    return subprocess.Popen(command, text=True, **pipes, **popen)


def freeze(process):
    """Whether the process has stopped where it was, and not ended."""
    os.kill(process.pid, signal.SIGSTOP)
    info = os.waitid(os.P_PID, process.pid, os.WSTOPPED | os.WEXITED | os.WNOWAIT)
    return info.si_code == os.CLD_STOPPED


def freeze_while_saving(process, out):
    while freeze(process):
        if any(out.glob(".reprise-*")):
            return True
        os.kill(process.pid, signal.SIGCONT)
        time.sleep(1e-4)
    return False


def test_kill_9_at_any_moment(programs, data, unbroken, tmp_path):
    options = options_in(tmp_path, data) | {"auto_resume": True}
    rng = random.Random(0)
    kills_while_saving = 0
    for attempt in range(16):
        with start(
            rng.choice(programs), options | {"save_every": rng.choice([1, 1, 3])}
        ) as process:
            # With no line to wait for, the kill may fall in the loading.
            for _ in range(rng.randrange(4)):
                process.stdout.readline()
            time.sleep(rng.uniform(0, 0.005))
            if attempt % 2 == 1:
                kills_while_saving += freeze_while_saving(process, options["out"])
            process.kill()
            assert process.wait() in (0, -signal.SIGKILL), process.stderr.read()
    assert kills_while_saving > 0

    run("train", programs[-1].path, **options)
    assert files_of(tmp_path / "out") == files_of(unbroken / "out")
    assert metrics_of(tmp_path / "metrics.jsonl") == metrics_of(unbroken / "metrics.jsonl")


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM], ids=lambda each: each.name)
def test_a_signal_saves_the_step(programs, data, tmp_path, number):
    options = {"data": data, "steps": 10**9, "lr": 1e-3}
    with start(programs[0], options | {"out": tmp_path / "out"}) as process:
        process.stdout.readline()
        process.send_signal(number)
        # As from `timeout`, which signals the process and then its group.
        process.send_signal(number)
        last_step = 1 + len(process.stdout.readlines())
        assert process.wait(TIMEOUT_SECONDS) == 128 + number
        assert f"after step {last_step} of" in process.stderr.read()

    end = {"stop_after": last_step + 2}
    run("train", programs[-1].path, data=data, resume=tmp_path / "out", out=tmp_path / "out", **end)
    run("train", programs[0].path, **options, out=tmp_path / "unbroken", **end)
    assert files_of(tmp_path / "out") == files_of(tmp_path / "unbroken")


def test_a_full_disk_leaves_the_last_checkpoint_whole(programs, data, unbroken, tmp_path):
    options = options_in(tmp_path, data) | {"auto_resume": True, "save_every": 10}
    run("train", programs[0].path, **options, stop_after=15)
    before = files_of(tmp_path / "out")

    # A limit on the size of files stands in for the disk. Each cuts off one of the files.
    for limit in {len(contents) - 1 for contents in before.values() if len(contents) > 4096}:

        def set_limit(limit=limit):
            resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit))

        with start(programs[0], options, preexec_fn=set_limit) as process:
            _, errors = process.communicate(timeout=TIMEOUT_SECONDS)
        assert process.returncode == RUN_FAILED
        assert "cannot write" in errors
        assert files_of(tmp_path / "out") == before

    run("train", programs[0].path, **options)
    assert files_of(tmp_path / "out") == files_of(unbroken / "out")
    assert metrics_of(tmp_path / "metrics.jsonl") == metrics_of(unbroken / "metrics.jsonl")
