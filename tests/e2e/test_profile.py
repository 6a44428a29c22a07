"""`reprise profile`, and compiling with what it writes. No test here depends on a measured time."""

import itertools
import json
import platform
import shutil
from pathlib import Path

import pytest

from cli import GOLDEN, SIMULATED, compile_model, needs_simulator, plan, refusal, run
from models import assert_same_bits, read_weights
from ranks import needs_mpi, run_ranks
from tiny import CONFIG, SHAPE

OLD_PROGRAM = GOLDEN / "v1" / f"{platform.machine()}.rpx"
ONE_THREAD = {**SHAPE, "max_threads": 1}


def total(kernels, key):
    return sum(kernel["runs"] * kernel[key] for kernel in kernels)


def write(path, profile):
    path.write_text(json.dumps(profile))
    return path


@pytest.fixture(scope="module")
def outputs(program, tmp_path_factory):
    folder = tmp_path_factory.mktemp("profile")
    options = {"output": folder / "profile.json", "trace": folder / "trace.json"}
    table = run("profile", program.path, steps=2, threads=1, top=3, **options).stdout
    return {"table": table, **options}


@pytest.fixture
def profile(outputs):
    return json.loads(outputs["output"].read_text())


@pytest.fixture
def steady(profile):
    """The profile of a machine on which every kernel takes a microsecond and twice its roofline."""
    profile["ceilings"] = {"f32_flops": 1e10, "bf16_flops": 1e10, "bytes_per_second": 1e9}
    for kernel in profile["kernels"]:
        work = (kernel["flops"] + 2 * kernel["instructions"]) / 1e10 + kernel["moved_bytes"] / 1e9
        kernel["seconds"] = 1e-6 + 2 * work
    profile["step_seconds"] = total(profile["kernels"], "seconds")
    return profile


def test_a_profile_accounts_for_the_whole_step(profile, program):
    assert (profile["version"], profile["steps"], profile["threads"]) == (1, 2, 1)
    assert profile["predicted_peak_bytes"] == program.report["peak_bytes"]
    assert 0 < profile["peak_bytes"] <= profile["predicted_peak_bytes"]
    kernels = profile["kernels"]
    assert total(kernels, "predicted_seconds") == pytest.approx(program.report["step_seconds"])
    assert 0 < total(kernels, "seconds") <= profile["step_seconds"]
    assert len({kernel["digest"] for kernel in kernels}) == len(kernels)
    # Two flops for each weight of a matrix and each token, forward and twice backward.
    width = CONFIG["n_embd"]
    weights = CONFIG["n_layer"] * 12 * width**2 + CONFIG["vocab_size"] * width
    matmuls = [kernel for kernel in kernels if kernel["kind"] == "matmul"]
    assert total(matmuls, "flops") == 6 * weights * SHAPE["batch"] * SHAPE["seq"]


def test_the_table_lists_the_costliest_against_their_roofs(outputs, profile):
    header, *top, others, last = outputs["table"].split("\n\n")[1].splitlines()
    assert "of its roof" in header
    for line, kernel in zip(top, profile["kernels"][:3], strict=True):
        assert line.endswith(kernel["name"])
        assert "% compute" in line or "% memory" in line
    assert others.endswith(f"{len(profile['kernels']) - 3} other kernels")
    assert last.endswith("total")


def test_the_trace_has_every_command_in_order(outputs, profile):
    events = json.loads(outputs["trace"].read_text())["traceEvents"]
    entry, *commands = (event for event in events if event["ph"] == "X")
    assert entry["name"] == "train"
    assert len(commands) == sum(kernel["runs"] for kernel in profile["kernels"])
    assert {command["cat"] for command in commands} == {"forward", "backward", "update"}
    for first, second in itertools.pairwise(commands):
        assert first["ts"] + first["dur"] <= second["ts"] + 1e-6


def test_it_needs_no_weights_and_counts_every_micro_step(model_copy, data, tmp_path):
    program = compile_model(model_copy, tmp_path / "a.rpx", **SHAPE, accumulate=3)
    shutil.rmtree(model_copy)
    result = run("profile", program.path, steps=1, data=data, json=True, cwd=tmp_path)
    kernels = json.loads(result.stdout)["kernels"]
    assert total(kernels, "predicted_seconds") == pytest.approx(program.report["step_seconds"])
    assert list(tmp_path.iterdir()) == [program.path]


def test_the_profiled_step_is_predicted_as_it_was_measured(model, outputs, profile):
    result = run("plan", model, profile=outputs["output"], json=True, **ONE_THREAD)
    assert json.loads(result.stdout)["step_seconds"] == pytest.approx(profile["step_seconds"])
    assert result.stderr == ""
    assert "predicted from the profile" in run("plan", model, profile=outputs["output"]).stdout


def test_one_profile_serves_every_policy(model, steady, tmp_path):
    options = {**ONE_THREAD, "profile": write(tmp_path / "p.json", steady), "recompute": "full"}
    result = run("plan", model, json=True, **options)
    assert result.stderr == ""
    report = json.loads(result.stdout)
    assert report["recompute_overhead"] > 0
    expected = steady["step_seconds"] * (1 + report["recompute_overhead"])
    assert report["step_seconds"] == pytest.approx(expected)


def test_other_sizes_are_scaled(model, steady, tmp_path):
    path = write(tmp_path / "p.json", steady)
    result = run("plan", model, profile=path, json=True, **{**ONE_THREAD, "batch": 40})
    assert "scaled" in result.stderr
    # All but the update, which is the same, has twenty times the work.
    assert 10 < json.loads(result.stdout)["step_seconds"] / steady["step_seconds"] < 20


def test_a_profile_changes_the_plan_but_no_bit(model, data, program, steady, tmp_path):
    least, most = program.report["min_budget_bytes"], program.report["peak_bytes"]
    options = {**SHAPE, "budget": (least + most) // 2}
    # Here only matmuls are cheap, which are what an estimate would recompute last.
    for kernel in steady["kernels"]:
        kernel["seconds"] = 1e-6 if kernel["kind"] == "matmul" else 1e-3
    steady["step_seconds"] = total(steady["kernels"], "seconds")
    schedules, weights = [], []
    for name, choice in {"a": {}, "b": {"profile": write(tmp_path / "p.json", steady)}}.items():
        tight = compile_model(model, tmp_path / f"{name}.rpx", **options, **choice)
        tight.train(data, steps=2, lr=1e-3, out=tmp_path / name)
        listing = run("inspect", tight.path, commands=True).stdout.splitlines()
        schedules.append([line.split("s  ")[-1] for line in listing if "(recomputed)" in line])
        weights.append(read_weights(tmp_path / name))
    assert sorted(schedules[0]) != sorted(schedules[1])
    assert_same_bits(*weights)


def test_another_machine_is_refused_or_noted(model, profile, tmp_path):
    path = write(tmp_path / "p.json", profile)
    assert profile["target"] in refusal("plan", model, profile=path, target="cuda")
    write(path, {**profile, "threads": 4095})
    assert "--max-threads 4095" in refusal("plan", model, profile=path)
    assert "4,095 threads" in run("plan", model, profile=path, max_threads=4096).stderr


@pytest.mark.parametrize(
    ("card", "target", "gpu", "is_noted"),
    [
        ("h100", "sm_90", "NVIDIA H100 80GB HBM3", False),
        ("h200", "sm_90", "NVIDIA H100 80GB HBM3", True),
        ("a100-40gb", "sm_80", "NVIDIA A100-SXM4-40GB", False),
        ("rtx4090", "sm_89", "NVIDIA GeForce RTX 4090", False),
        ("l4", "sm_89", "NVIDIA L40S", True),
    ],
)
def test_another_gpu_is_noted(model, profile, tmp_path, card, target, gpu, is_noted):
    profile |= {"target": f"cuda:{target}", "device": gpu, "threads": 0}
    result = run("plan", model, profile=write(tmp_path / "p.json", profile), device=card, **SHAPE)
    assert (gpu in result.stderr) == is_noted


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda p: [p], "not a profile"),
        (lambda p: CONFIG, "not a profile"),
        (lambda p: {**p, "version": 2}, "version 2"),
        (lambda p: {**p, "threads": 1.5}, "threads should be a whole number"),
        (lambda p: {**p, "ceilings": None}, "ceilings.f32_flops"),
        (lambda p: {**p, "kernels": []}, "kernels should be"),
        (lambda p: {**p, "kernels": [7]}, "kernels[0].runs"),
        (lambda p: {**p, "kernels": [{**p["kernels"][0], "seconds": -1}]}, "kernels[0].seconds"),
        (lambda p: {**p, "kernels": [{**p["kernels"][0], "digest": "xyz"}]}, "hexadecimal"),
    ],
)
def test_a_bad_profile_is_refused(model, profile, tmp_path, spoil, cause):
    message = refusal("plan", model, profile=write(tmp_path / "bad.json", spoil(profile)))
    assert "bad.json" in message
    assert cause in message


def test_a_profile_may_pass_through_an_editor(model, profile, tmp_path):
    text = json.dumps({**profile, "note": "mine"}, indent=2, sort_keys=True)
    (tmp_path / "p.json").write_text(text, encoding="utf-8-sig", newline="\r\n")
    predicted = plan(model, profile=tmp_path / "p.json", **ONE_THREAD)["step_seconds"]
    assert predicted == pytest.approx(profile["step_seconds"])


def test_outputs_replace_only_their_own_kind(program, model_copy, outputs, tmp_path):
    config = model_copy / "config.json"
    before = config.read_bytes()
    assert "not a profile" in refusal("profile", program.path, output=config)
    assert "not a trace" in refusal("profile", program.path, trace=program.path)
    assert "writable" in refusal("profile", program.path, output=tmp_path / "missing" / "p.json")
    assert "both" in refusal("profile", program.path, output="p", trace="./p", cwd=tmp_path)
    assert config.read_bytes() == before
    earlier = shutil.copy(outputs["output"], tmp_path)
    printed = run("profile", program.path, steps=1, output=earlier, json=True).stdout
    assert Path(earlier).read_text() == printed


def test_a_program_of_the_first_release_is_timed_without_rooflines(tmp_path):
    kernels = json.loads(run("profile", OLD_PROGRAM, steps=1, json=True).stdout)["kernels"]
    assert total(kernels, "seconds") > 0
    assert not any("digest" in kernel for kernel in kernels)
    assert "compile the model again" in refusal("profile", OLD_PROGRAM, output=tmp_path / "p.json")


@needs_mpi
def test_the_first_rank_reports_its_collectives(model, tmp_path):
    options = {**ONE_THREAD, "parallel": "dp=2"}
    program = compile_model(model, tmp_path / "a.rpx", **options)
    files = {"output": tmp_path / "p.json", "trace": tmp_path / "t.json"}
    profile = json.loads(run_ranks(2, "profile", program.path, steps=1, json=True, **files).stdout)
    collectives = sum(kernel["runs"] for kernel in profile["kernels"] if "digest" not in kernel)
    events = json.loads(files["trace"].read_text())["traceEvents"]
    track = next(event["tid"] for event in events if event["args"].get("name") == "collectives")
    assert sum(event["ph"] == "X" and event["tid"] == track for event in events) == collectives > 0
    assert run("plan", model, profile=files["output"], **options).stderr == ""


@needs_simulator
def test_a_gpu_is_timed_by_events(model, tmp_path):
    options = {"batch": 1, "seq": 8, "device": "l4", "no_generate": True}
    program = compile_model(model, tmp_path / "a.rpx", **options)
    result = run("profile", program.path, tool=SIMULATED, steps=1, output=tmp_path / "p.json")
    assert "data sheet" in result.stdout
    # The simulator's events count a microsecond for each launch, however long that took the host.
    kernels = json.loads((tmp_path / "p.json").read_text())["kernels"]
    assert all(0 < kernel["seconds"] < 1e-5 for kernel in kernels)
    assert "Simulated" in run("plan", model, profile=tmp_path / "p.json", **options).stderr
