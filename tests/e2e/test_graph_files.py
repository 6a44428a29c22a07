"""`reprise plan` on graph files. The benchmark's checker replays each plan."""

import json
import random
import re
import subprocess
import sys

import pytest

from cli import BIN, OVER_BUDGET, ROOT, plan, refusal, run
from planner_checks import WrongAnswerError, check_packing, check_plan, peak_bytes
from planner_peers import against_best
from tiny import CONFIG, SHAPE
from training_graph import training_graph


def op(name, cost, inputs, outputs, **more):
    return {"name": name, "cost": cost, "inputs": inputs, "outputs": outputs, **more}


def graph_of(sizes, *ops, **more):
    return {"values": [{"bytes": size} for size in sizes], "ops": list(ops), **more}


# Value 0 is idle while `wide` runs, so dropping it takes the peak from 220 to 120.
DETOUR = graph_of(
    [100, 10, 10, 10],
    op("embed", 3, [], [0]),
    op("narrow", 1, [0], [1]),
    op("wide", 1, [1], [2], workspace=100),
    op("join", 1, [0, 2], [3]),
    results=[3],
)


@pytest.fixture
def write(tmp_path):
    def write_file(content, name="graph.json", encoding="utf-8"):
        text = content if isinstance(content, str) else json.dumps(content)
        (tmp_path / name).write_text(text, encoding=encoding)
        return tmp_path / name

    return write_file


def test_without_a_budget_nothing_is_recomputed(write):
    expected = {"schedule": [0, 1, 2, 3], "peak_bytes": 220, "cost": 6, "cost_lower_bound": 6}
    assert plan(write(DETOUR)) == expected


def test_a_budget_is_met_by_recomputation_that_the_bound_proves_necessary(write):
    result = plan(write(DETOUR), budget=219)
    assert (result["schedule"], result["peak_bytes"], result["cost"]) == ([0, 1, 2, 0, 3], 120, 9)
    assert result["cost_lower_bound"] == 9


def test_the_report_names_what_is_recomputed_and_keeps_names_as_text(write):
    text = json.dumps(DETOUR).replace("embed", r"em\u0007bed%s")
    report = run("plan", write(text), budget=120).stdout
    assert r"op 0 'em\x07bed%s' runs 2 times, which adds 3" in report
    assert "recomputation adds 3, or 50.0 %" in report
    assert "so the plan is optimal" in report


def test_an_impossible_budget_is_called_so_and_one_that_works_is_named(write):
    message = refusal("plan", write(DETOUR), budget=119, json=True, status=OVER_BUDGET)
    assert "is impossible" in message
    assert "--budget 120" in message


def test_a_budget_that_no_bound_rules_out_is_only_not_reached(write):
    # Three values suffice only if each backward op starts from scratch, which takes too many steps.
    depth = 20
    ops = [op("forward", 1, [i - 1] if i else [], [i]) for i in range(depth)]
    ops += [op("backward", 1, [depth + i - 1, depth - i - 1], [depth + i]) for i in range(depth)]
    graph = graph_of([10] * 2 * depth, *ops)
    message = refusal("plan", write(graph), budget=30, status=OVER_BUDGET)
    assert "not proven impossible" in message
    budget = int(re.search(r"--budget (\d+)", message)[1])
    check_plan(graph, plan(write(graph), budget=budget), budget)


@pytest.mark.parametrize("keeps_order", [False, True])
@pytest.mark.parametrize("seed", range(4))
def test_plans_of_random_graphs_pass_the_checker_at_the_least_budget(write, seed, keeps_order):
    generator = random.Random(seed)
    ops = [
        op("", generator.random(), generator.choices(range(i + 1), k=2), [i + 1]) for i in range(25)
    ]
    graph = graph_of([generator.randint(1, 99) for _ in range(26)], *ops, results=[25])
    options = {"keep_order": True} if keeps_order else {}
    message = refusal("plan", write(graph), budget=1, status=OVER_BUDGET, **options)
    budget = int(re.search(r"--budget (\d+)", message)[1])
    check_plan(graph, plan(write(graph), budget=budget, **options), budget, keeps_order)


def test_an_empty_graph_has_an_empty_plan(write):
    expected = {"schedule": [], "peak_bytes": 7, "cost": 0, "cost_lower_bound": 0}
    assert plan(write(graph_of([7])), budget=7) == expected
    assert "is impossible" in refusal("plan", write(graph_of([7])), budget=6, status=OVER_BUDGET)


def test_ops_are_reordered_unless_the_order_is_kept(write):
    graph = graph_of(
        [100, 100, 1, 1],
        op("a", 1, [], [0], once=True),
        op("b", 1, [], [1], once=True),
        op("use a", 1, [0], [2]),
        op("use b", 1, [1], [3]),
        results=[2, 3],
    )
    result = plan(write(graph), budget=102)
    check_plan(graph, result, 102)
    assert result["cost"] == 4
    message = refusal("plan", write(graph), budget=102, keep_order=True, status=OVER_BUDGET)
    assert "is impossible: every schedule in the listed order" in message


def test_overwrites_and_alignment_count(write):
    graph = graph_of(
        [10, 100, 100, 10],
        op("make", 1, [0], [1]),
        op("in place", 1, [1], [2], overwrites=[{"output": 2, "input": 1}]),
        op(
            "update",
            1,
            [0, 2],
            [3],
            once=True,
            overwrites=[{"output": 3, "input": 0, "required": True}],
        ),
        alignment=64,
    )
    result = plan(write(graph))
    check_plan(graph, result)
    assert result["peak_bytes"] == 64 + 128


def test_a_training_graph_is_planned_the_same_way_each_time(write):
    graph = training_graph(100)
    budget = peak_bytes(graph, range(len(graph["ops"]))) * 2 // 3
    result = plan(write(graph), budget=budget)
    check_plan(graph, result, budget)
    assert len(result["schedule"]) > len(graph["ops"])
    assert plan(write(graph), budget=budget) == result


def test_content_tells_a_graph_from_a_config(write):
    text = json.dumps({"model_type": "gpt2", **DETOUR}, indent=1).replace("\n", "\r\n")
    assert plan(write(text, "config.json", "utf-8-sig"))["peak_bytes"] == 220
    assert "parameters" in plan(write({**CONFIG, "values": [1]}), **SHAPE)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (graph_of([1, 1], op("a", 1, [1], [0]), op("b", 1, [0], [1])), "has a cycle"),
        (graph_of([1], op("a", 1, [], [7])), "op 0 'a' names value 7"),
        (graph_of([-1]), "values[0].bytes must be a whole number"),
        (graph_of([2**63]), "values[0].bytes must be a whole number"),
        (graph_of([2**53, 2**53]), "value 1 brings the graph to more than"),
        (graph_of([1], op("a", 1e308, [], [0])), "ops[0].cost must be a number from 0"),
        ({"values": []}, 'lacks the key "ops"'),
        (json.dumps(DETOUR)[:-20], "not valid JSON"),
        (str(DETOUR), "not valid JSON"),
    ],
)
def test_a_broken_graph_is_refused_with_its_cause(write, content, cause):
    message = refusal("plan", write(content))
    assert "graph.json" in message
    assert cause in message


@pytest.mark.parametrize(
    "change",
    [
        {"schedule": [0, 1, 3, 2]},
        {"schedule": [0, 1, 2]},
        {"peak_bytes": 219},
        {"cost": 7},
        {"cost_lower_bound": 7},
    ],
)
def test_the_checker_catches_a_wrong_plan(change):
    right = {"schedule": [0, 1, 2, 3], "peak_bytes": 220, "cost": 6, "cost_lower_bound": 6}
    check_plan(DETOUR, right)
    with pytest.raises(WrongAnswerError):
        check_plan(DETOUR, right | change)


def test_the_checker_catches_a_changed_order():
    graph = graph_of([1, 1], op("a", 1, [], [0]), op("b", 1, [], [1]))
    swapped = {"schedule": [1, 0], "peak_bytes": 1, "cost": 2, "cost_lower_bound": 2}
    check_plan(graph, swapped)
    with pytest.raises(WrongAnswerError):
        check_plan(graph, swapped, keeps_order=True)


def test_peers_are_compared_at_the_precision_of_their_figures():
    verdicts = [against_best(percent, ("-", "0.7", "0.03")) for percent in (0.02, 0.034, 0.036)]
    assert verdicts == ["better", "level", "worse"]


def test_the_checker_catches_overlapping_buffers():
    given = "id,lower,upper,size\na,0,2,4\nb,1,3,4\nc,2,4,4\n"
    packed = "id,lower,upper,size,offset\na,0,2,4,0\nb,1,3,4,{}\nc,2,4,4,0\n"
    assert check_packing(given, packed.format(5)) == (9, 8)
    with pytest.raises(WrongAnswerError):
        check_packing(given, packed.format(3))


def test_the_benchmark_runs_on_a_folder(write, tmp_path):
    for folder in ("graphs", "buffers"):
        (tmp_path / folder).mkdir()
    write(DETOUR, "graphs/detour.json")
    write(CONFIG, "config.json")
    write("id,lower,upper,size\na,0,2,4\nb,1,3,4\n", "buffers/pair.8.csv")
    command = [
        sys.executable,
        ROOT / "bench" / "planner.py",
        tmp_path,
        "--reprise",
        BIN / "reprise",
    ]
    tables = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    assert "| detour | 4 | 90 | 54.5 | 50.00 | 50.00 |" in tables
    assert "| pair | 2 | 8 | 8 | 0.00 |" in tables
