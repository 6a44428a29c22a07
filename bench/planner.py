"""Measures the planner, checks every answer with code of its own, and prints Markdown tables.

    python bench/planner.py INSTANCES --model gpt2.json --ops 10000 100000

INSTANCES is searched for graph files (*.json) and buffer files (*.csv). A buffer file's name may
give a capacity, as in A.1048576.csv. Times are of whole commands, reading and bounds included.
"""

import argparse
import json
import math
import re
import shlex
import subprocess
import sys
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from decimal import Decimal
from pathlib import Path

import planner_checks as checks
from planner_checks import Json, require
from planner_peers import EXTRA_COSTS, PEERS, against_best
from training_graph import training_graph

OVER_BUDGET = 3
DEFAULT_SHARES = ("90", "80", "70")
# In place of a share, the least budget that works.
LEAST = "0"
SWEEP_BUDGETS = 10
MIB = 1 << 20

Row = Sequence[str]


@dataclass(frozen=True)
class Run:
    met_budget: bool
    stdout: str
    stderr: str
    seconds: float
    peak_mib: float


def reprise(args: argparse.Namespace, *arguments: object) -> Run:
    words = [str(word) for word in (args.reprise, *arguments)]
    words += ["--effort", args.effort] if args.effort else []
    with tempfile.NamedTemporaryFile("r") as usage:
        timed = ["/usr/bin/time", "--quiet", "--format=%e %U %S %M", "--output", usage.name]
        result = subprocess.run([*timed, *words], capture_output=True, text=True)
        if result.returncode not in (0, OVER_BUDGET):
            sys.exit(f"{result.stderr}error: {shlex.join(words)} exited with {result.returncode}")
        wall, user, system, peak_kib = map(float, usage.read().split())
    seconds = user + system if args.cpu_time else wall
    return Run(result.returncode == 0, result.stdout, result.stderr, seconds, peak_kib / 1024)


def print_table(title: str, header: Row, rows: Iterable[Row]) -> None:
    """Prints each row as soon as it is measured."""
    print(f"\n{title}\n\n| {' | '.join(header)} |\n|{' --- |' * len(header)}")
    for row in rows:
        print("|", " | ".join(cell.replace("|", r"\|") for cell in row), "|", flush=True)


def percent_above(value: float, reference: float) -> float:
    return 100 * max(value / reference - 1, 0) if reference else 0


class GraphBench:
    """Plans one graph. Budgets are shares of the listed order's peak, above `floor_bytes`."""

    def __init__(self, args: argparse.Namespace, path: Path, above_residents: bool) -> None:
        self.args, self.path = args, path
        # Reprise reads the file first, since it explains a broken one.
        self.refusal = None if above_residents else self.plan(1)
        self.graph = json.loads(path.read_bytes())
        listed = range(len(self.graph["ops"]))
        self.first_runs = checks.cost(self.graph, listed)
        self.floor_bytes = checks.resident_bytes(self.graph) if above_residents else 0
        self.span_bytes = checks.peak_bytes(self.graph, listed) - self.floor_bytes

    def plan(self, budget_bytes: int) -> Run:
        order = ["--keep-order"] if self.args.keep_order else []
        return reprise(self.args, "plan", self.path, "--json", "--budget", budget_bytes, *order)

    def measure(self, share: str) -> tuple[Row, float | None, Run]:
        """Returns cells, the extra cost in percent if the share is met, and the run.

        A share that is refused is replaced by the budget that the refusal names.
        """
        budget = max(self.floor_bytes + math.ceil(Decimal(share) * self.span_bytes / 100), 1)
        run = self.refusal if self.refusal and budget == 1 else self.plan(budget)
        is_met = run.met_budget
        if not is_met:
            budget = int(re.findall(r"--budget (\d+)", run.stderr)[0])
            run = self.plan(budget)
            require(run.met_budget, f"the budget of {budget} that was named does not work")
        plan = json.loads(run.stdout)
        checks.check_plan(self.graph, plan, budget, self.args.keep_order)
        extra = percent_above(plan["cost"], self.first_runs)
        cells = (
            self.path.stem,
            f"{len(self.graph['ops']):,}",
            "least" if share == LEAST else share if is_met else f"{share}, not met",
            f"{100 * (plan['peak_bytes'] - self.floor_bytes) / max(self.span_bytes, 1):.1f}",
            f"{extra:.2f}",
            f"{percent_above(plan['cost_lower_bound'], self.first_runs):.2f}",
        )
        return cells, extra if is_met else None, run


def graph_rows(args: argparse.Namespace) -> Iterator[Row]:
    for path in args.graphs:
        bench = GraphBench(args, path, above_residents=False)
        published = EXTRA_COSTS.get((path.stem, bench.span_bytes), {})
        for share in args.shares or [*(published or DEFAULT_SHARES), LEAST]:
            cells, extra, run = bench.measure(share)
            peers, verdict = published.get(share, ()), ""
            if peers:
                verdict = "worse" if extra is None else against_best(extra, peers)
            yield (*cells, " / ".join(peers), verdict, f"{run.seconds:.2f}")


def generated_rows(args: argparse.Namespace) -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "transformer.json"
        for op_count in args.ops:
            path.write_text(json.dumps(training_graph(op_count)))
            bench = GraphBench(args, path, above_residents=True)
            for share in args.shares or ["50", "20"]:
                cells, _, run = bench.measure(share)
                yield (*cells, f"{run.seconds:.1f}", f"{run.peak_mib:,.0f}")


def buffer_row(args: argparse.Namespace, path: Path) -> Row:
    named = re.fullmatch(r"(.*)\.(\d+)", path.stem)
    name, capacity = (named[1], int(named[2])) if named else (path.stem, None)
    run = reprise(args, "pack", path, *(["--capacity", capacity] if capacity else []))
    given = path.read_text(encoding="utf-8-sig")
    height_cell, waste_cell = "not met", ""
    if run.met_budget:
        height, most_live = checks.check_packing(given, run.stdout)
        require(not capacity or height <= capacity, f"a height of {height} is over the capacity")
        height_cell, waste_cell = f"{height:,}", f"{percent_above(height, most_live):.2f}"
    return (
        name,
        f"{len(checks.read_buffers(given)):,}",
        f"{capacity:,}" if capacity else "none",
        height_cell,
        waste_cell,
        f"{run.seconds:.2f}",
    )


def model_rows(args: argparse.Namespace, model: str) -> Iterator[Row]:
    command = ["plan", model, "--json", *shlex.split(args.model_options)]
    top: Json = json.loads(reprise(args, *command).stdout)
    floor = top["min_budget_bytes"]
    last_seconds = math.inf
    for rung in range(SWEEP_BUDGETS):
        budget = floor + max(top["peak_bytes"] - floor, 0) * rung // (SWEEP_BUDGETS - 1)
        run = reprise(args, *command, "--budget", budget)
        require(run.met_budget, f"a budget of {budget} is refused, though {floor} is said to work")
        plan = json.loads(run.stdout)
        seconds, bound = plan["step_seconds"], plan["step_seconds_lower_bound"]
        require(plan["peak_bytes"] <= budget, f"the peak is over the budget of {budget}")
        require(bound <= seconds, f"the lower bound is above the step at a budget of {budget}")
        require(seconds <= last_seconds, f"a budget of {budget} is slower than a smaller one")
        last_seconds = seconds
        yield (
            f"{budget / MIB:,.0f}",
            f"{seconds:.3f}",
            f"{100 * plan['recompute_overhead']:.2f}",
            f"{percent_above(seconds, bound):.2f}",
            f"{100 * plan['arena_waste']:.2f}",
            f"{run.seconds:.2f}",
        )


def percentage(text: str) -> str:
    if not re.fullmatch(r"\d+(\.\d+)?", text):
        raise ValueError(text)
    return text


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    add("instances", type=Path, nargs="?", help="a folder of graph files and buffer files")
    add(
        "--shares",
        type=percentage,
        nargs="+",
        help="budgets of graphs, in percent of the listed order's peak; 0 is the least that works",
    )
    add("--keep-order", action="store_true", help="forbid reordering of graphs")
    add("--effort", help="passed to every command")
    add("--model", action="append", default=[], help="a model to plan at ten budgets")
    add(
        "--model-options",
        default="--batch 2 --seq 1024 --clip-norm 0 --dropout 0",
        help="default: %(default)s",
    )
    add("--ops", type=int, nargs="+", default=[], help="sizes of training graphs to generate")
    add("--cpu-time", action="store_true", help="report CPU seconds, for a busy machine")
    add("--reprise", type=Path, default=Path(__file__).resolve().parents[1] / "build/bin/reprise")
    args = parser.parse_args()
    files = sorted(args.instances.rglob("*")) if args.instances else []
    # Other JSON, such as a model's config, may lie beside the graphs.
    args.graphs = [f for f in files if f.suffix == ".json" and b'"ops"' in f.read_bytes()]
    args.buffers = [f for f in files if f.suffix == ".csv"]
    if args.instances and not (args.graphs or args.buffers):
        parser.error(f"{args.instances} is no folder of graph files or buffer files")
    if not (args.instances or args.model or args.ops):
        parser.error("give a folder of instances, --model or --ops")
    if any(op_count < 1 for op_count in args.ops):
        parser.error("--ops must be at least 1")
    if not args.reprise.is_file():
        parser.error(f"{args.reprise} does not exist; build it, or give --reprise")
    return args


def main() -> None:
    args = parse_arguments()
    time = "CPU, s" if args.cpu_time else "Time, s"
    graph_columns = ("Graph", "Ops", "Budget, %", "Peak, %", "Extra cost, %", "Lower bound, %")
    if args.graphs:
        print_table(
            "Graphs. Budget and peak are shares of the listed order's peak.",
            (*graph_columns, f"{' / '.join(PEERS)}, %", "Against the best", time),
            graph_rows(args),
        )
    if args.buffers:
        print_table(
            "Buffers. Waste is the height above the largest sum of live bytes.",
            ("Instance", "Buffers", "Capacity", "Height", "Waste, %", time),
            (buffer_row(args, path) for path in args.buffers),
        )
    for model in args.model:
        print_table(
            f"`{Path(model).name} {args.model_options}`. Step times are predicted.",
            ("Budget, MiB", "Step, s", "Recomputation, %", "Above the bound, %", "Waste, %", time),
            model_rows(args, model),
        )
    if args.ops:
        print_table(
            "Generated training graphs. Shares are of the listed order's peak, less the weights.",
            (*graph_columns, time, "Planner's memory, MiB"),
            generated_rows(args),
        )


if __name__ == "__main__":
    try:
        main()
    except checks.WrongAnswerError as error:
        sys.exit(f"error: wrong answer: {error}")
