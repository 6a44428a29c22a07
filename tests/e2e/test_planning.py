"""What `plan`, `compile` and `inspect` report, and how an impossible budget is refused."""

import json
import math
import re

import pytest

from cli import GIB, OVER_BUDGET, compile_model, plan, refusal, run
from models import gpt2_config, weight_shapes, write_config
from tiny import CONFIG, SHAPE

DEEP = gpt2_config(n_layer=6, n_embd=128, n_head=4, n_positions=256, vocab_size=2000)
DEEP_SHAPE = {"batch": 8, "seq": 256}


def count_parameters(config):
    return sum(map(math.prod, weight_shapes(config).values()))


@pytest.fixture(scope="module")
def deep(tmp_path_factory):
    return write_config(tmp_path_factory.mktemp("deep"), DEEP)


@pytest.fixture(scope="module")
def unlimited(deep):
    return plan(deep, **DEEP_SHAPE)


def test_plan_reports_what_compile_does(model, program):
    report = plan(model, **SHAPE)
    assert report["parameters"] == count_parameters(CONFIG)
    assert report["step_seconds"] > 0
    for key in ("parameters", "peak_bytes", "min_budget_bytes", "recompute_overhead"):
        assert report[key] == program.report[key], key


def test_planning_needs_no_memory_of_the_models_size(tmp_path):
    config = gpt2_config(n_layer=2, n_embd=16384, n_head=128, vocab_size=200_000)
    report = plan(write_config(tmp_path, config), batch=1, seq=64)
    assert report["parameters"] == count_parameters(config) > 2**33
    # Each parameter has a weight and two moments.
    assert report["min_budget_bytes"] > 12 * report["parameters"]


def test_nothing_is_recomputed_when_everything_fits(deep, unlimited):
    assert unlimited["recompute_overhead"] == 0
    assert plan(deep, **DEEP_SHAPE, budget=unlimited["peak_bytes"])["recompute_overhead"] == 0


def test_less_memory_costs_more_time(deep, unlimited):
    least, most = unlimited["min_budget_bytes"], unlimited["peak_bytes"]
    tight, loose = (plan(deep, **DEEP_SHAPE, budget=size) for size in (least, (least + most) // 2))
    assert tight["recompute_overhead"] > loose["recompute_overhead"] > 0
    assert tight["step_seconds"] > loose["step_seconds"] > unlimited["step_seconds"]


def test_a_larger_budget_is_never_slower(deep, unlimited):
    least, most = unlimited["min_budget_bytes"], unlimited["peak_bytes"]
    reports = [plan(deep, **DEEP_SHAPE, budget=least + (most - least) * i // 5) for i in range(6)]
    seconds = [report["step_seconds"] for report in reports]
    assert seconds == sorted(seconds, reverse=True)
    for report in reports:
        assert unlimited["step_seconds"] * (1 - 1e-6) < report["step_seconds_lower_bound"]
        assert report["step_seconds_lower_bound"] <= report["step_seconds"]
        assert 0 < report["budget_lower_bound_bytes"] <= least


@pytest.mark.parametrize(
    "policy",
    ["full", "every:2", "two_in_three", "uniform:2", "block:1", "selective", "fine_grained"],
)
def test_auto_is_no_slower_than_a_policy_in_the_same_memory(deep, unlimited, policy):
    manual = plan(deep, **DEEP_SHAPE, recompute=policy)
    assert manual["peak_bytes"] < unlimited["peak_bytes"]
    assert manual["recompute_overhead"] > 0
    auto = plan(deep, **DEEP_SHAPE, budget=manual["peak_bytes"])
    assert manual["step_seconds_lower_bound"] <= auto["step_seconds"] <= manual["step_seconds"]


def test_a_report_says_how_close_to_optimal_it_is(deep, unlimited):
    assert "; optimal" in run("plan", deep, **DEEP_SHAPE).stdout
    assert re.search(
        r"at most [\d.]+ % above optimal", run("plan", deep, **DEEP_SHAPE, recompute="full").stdout
    )


def test_a_refusal_tells_impossible_from_not_reached(deep, unlimited):
    bound = unlimited["budget_lower_bound_bytes"]
    assert "is impossible" in refusal(
        "plan", deep, **DEEP_SHAPE, budget=bound - 1, status=OVER_BUDGET
    )
    assert "not reached" in refusal(
        "plan", deep, **DEEP_SHAPE, budget=bound, recompute="none", status=OVER_BUDGET
    )


@pytest.mark.parametrize("budget", ["2GiB", "1.5 GB", "2048MiB", "2g", "2gIb", 2 * GIB])
def test_spellings_of_a_budget(model, program, budget):
    assert plan(model, **SHAPE, budget=budget)["peak_bytes"] == program.report["peak_bytes"]


def test_an_impossible_budget_is_explained(deep, tmp_path):
    path = tmp_path / "a.rpx"
    message = refusal("compile", deep, "-o", path, **DEEP_SHAPE, budget="1MiB", status=OVER_BUDGET)
    assert list(tmp_path.iterdir()) == []
    for use in ("weights", "optimizer", "activations"):
        assert use in message.lower()
    for remedy in ("--clip-norm 0", "--optimizer sgd", "--batch", "--seq"):
        assert remedy in message

    (named,) = set(re.findall(r"--budget ([\d.]+[A-Za-z]+)", message)) - {"1MiB"}
    compile_model(deep, path, **DEEP_SHAPE, budget=named)
    assert path.exists()


@pytest.mark.parametrize(
    "remedy", [{"clip_norm": 0}, {"optimizer": "sgd"}, {"batch": 4}, {"seq": 128}], ids=str
)
def test_each_remedy_lowers_the_least_budget(deep, unlimited, remedy):
    assert plan(deep, **DEEP_SHAPE | remedy)["min_budget_bytes"] < unlimited["min_budget_bytes"]


def test_a_policy_that_does_not_fit_is_refused(deep, unlimited):
    budget = unlimited["min_budget_bytes"]
    message = refusal(
        "plan", deep, **DEEP_SHAPE, budget=budget, recompute="none", status=OVER_BUDGET
    )
    assert "--recompute" in message


def test_a_refusal_leaves_an_earlier_program_intact(model, tmp_path):
    path = tmp_path / "a.rpx"
    path.write_bytes(b"an earlier program")
    refusal("compile", model, "-o", path, **SHAPE, budget=1000, status=OVER_BUDGET)
    assert path.read_bytes() == b"an earlier program"


def test_compiling_is_reproducible_and_can_keep_its_stages(model, program, tmp_path):
    again = compile_model(model, tmp_path / "a.rpx", **SHAPE, dump=tmp_path / "dump")
    assert again.path.read_bytes() == program.path.read_bytes()
    stages = {path.read_text() for path in (tmp_path / "dump").glob("*.mlir")}
    assert len(stages) > 3
    (graph,) = (tmp_path / "dump").glob("*graph.json")
    assert plan(graph)["peak_bytes"] < program.report["peak_bytes"]


def test_the_kernel_cache_changes_nothing_even_if_damaged(model, program, tmp_path):
    def compiled():
        path = tmp_path / "a.rpx"
        return compile_model(
            model, path, **SHAPE, kernel_cache=tmp_path / "cache"
        ).path.read_bytes()

    assert compiled() == program.path.read_bytes()
    cut, flipped, *others = sorted((tmp_path / "cache").glob("*/*"))
    whole = cut.read_bytes()
    cut.write_bytes(whole[:-1])
    flipped.write_bytes(flipped.read_bytes()[:-1] + b"?")
    times = [path.stat().st_mtime_ns for path in others]
    assert compiled() == program.path.read_bytes()
    assert cut.read_bytes() == whole
    assert [path.stat().st_mtime_ns for path in others] == times


def test_inspect_agrees_with_compile(program):
    report = json.loads(run("inspect", program.path, json=True).stdout)
    assert report["peak_bytes"] == program.report["peak_bytes"]
    assert report["parameters"] == program.report["parameters"]


def test_inspect_lists_inputs_and_commands(program):
    summary = run("inspect", program.path).stdout
    assert "input_ids" in summary
    commands = run("inspect", program.path, commands=True).stdout
    assert commands.count("backward") > summary.count("backward")
