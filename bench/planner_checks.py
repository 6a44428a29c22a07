"""Checks the answers of `reprise plan` and `reprise pack`, with none of Reprise's code."""

import bisect
import csv
import itertools
import math
from collections import Counter
from collections.abc import Sequence
from typing import Any

Json = dict[str, Any]


class WrongAnswerError(Exception):
    pass


def require(condition: bool, message: str) -> None:
    if not condition:
        raise WrongAnswerError(message)


def overwrites(op: Json, required: bool) -> list[tuple[int, int]]:
    """Pairs of an output and the input that it is written over."""
    entries = op.get("overwrites") or []
    return [(o["output"], o["input"]) for o in entries if bool(o.get("required")) == required]


def matched_outputs(pairs: Sequence[tuple[int, int]]) -> list[int]:
    """The outputs of a largest set of pairs in which no value takes part twice."""
    owners: dict[int, int] = {}

    def assign(output: int, tried: set[int]) -> bool:
        for candidate, host in pairs:
            if candidate == output and host not in tried:
                tried.add(host)
                if host not in owners or assign(owners[host], tried):
                    owners[host] = output
                    return True
        return False

    return [output for output in {output for output, _ in pairs} if assign(output, set())]


def padded(graph: Json, size: float) -> int:
    alignment = int(graph.get("alignment") or 1)
    return -(-int(size) // alignment) * alignment


def resident_bytes(graph: Json) -> int:
    produced = {value for op in graph["ops"] for value in op["outputs"]}
    values = enumerate(graph["values"])
    return sum(padded(graph, entry["bytes"]) for value, entry in values if value not in produced)


def peak_bytes(graph: Json, schedule: Sequence[int]) -> int:
    """The largest sum of live bytes, from the interval over which each copy lives."""
    ops = graph["ops"]
    sizes = [padded(graph, value["bytes"]) for value in graph["values"]]
    produced = {value for op in ops for value in op["outputs"]}
    transient = produced - {output for op in ops for output, _ in overwrites(op, required=True)}

    # A copy is known by its value and by the step that made it.
    last_read: dict[tuple[int, int], int] = {}
    made_at: dict[int, int] = {}
    reads = []
    for step, index in enumerate(schedule):
        reads.append({value: made_at[value] for value in transient & set(ops[index]["inputs"])})
        last_read.update(dict.fromkeys(reads[step].items(), step))
        for value in transient & set(ops[index]["outputs"]):
            made_at[value] = last_read[value, step] = step
    for value in transient & set(graph.get("results") or []):
        last_read[value, made_at[value]] = len(schedule)

    changes = [0] * (len(schedule) + 2)
    for (value, first), last in last_read.items():
        changes[first] += sizes[value]
        changes[last + 1] -= sizes[value]
    peak = 0
    for step, (index, live) in enumerate(
        zip(schedule, itertools.accumulate(changes), strict=False)
    ):
        dying = {copy[0] for copy in reads[step].items() if last_read[copy] == step}
        pairs = [p for p in overwrites(ops[index], False) if p[0] in transient and p[1] in dying]
        shared = sum(sizes[output] for output in matched_outputs(pairs))
        peak = max(peak, live - shared + padded(graph, ops[index].get("workspace") or 0))
    return peak + resident_bytes(graph)


def cost(graph: Json, schedule: Sequence[int]) -> float:
    return math.fsum(graph["ops"][index]["cost"] for index in schedule)


def check_schedule(graph: Json, schedule: Sequence[int]) -> None:
    ops = graph["ops"]
    runs = Counter(schedule)
    require(set(runs) == set(range(len(ops))), "the schedule does not run exactly the graph's ops")
    absent = {value for op in ops for value in op["outputs"]}
    for step, index in enumerate(schedule):
        op = ops[index]
        require(runs[index] == 1 or not op.get("once"), f"op {index} must run only once")
        require(absent.isdisjoint(op["inputs"]), f"step {step} reads a value that is absent")
        absent.difference_update(op["outputs"])
        absent.update(old for _, old in overwrites(op, required=True))


def check_listed_order(graph: Json, schedule: Sequence[int]) -> None:
    """State updates, and all that depends on one, may first run out of turn."""
    exempt_ops: set[int] = set()
    exempt_values: set[int] = set()
    for index, op in enumerate(graph["ops"]):
        if overwrites(op, required=True) or not exempt_values.isdisjoint(op["inputs"]):
            exempt_ops.add(index)
            exempt_values.update(op["outputs"])
    first_runs = [index for index in dict.fromkeys(schedule) if index not in exempt_ops]
    require(first_runs == sorted(first_runs), "the ops do not first run in the listed order")


def check_plan(
    graph: Json, plan: Json, budget_bytes: int | None = None, keeps_order: bool = False
) -> None:
    check_schedule(graph, plan["schedule"])
    if keeps_order:
        check_listed_order(graph, plan["schedule"])
    peak = peak_bytes(graph, plan["schedule"])
    require(plan["peak_bytes"] == peak, f"the peak is {peak}, not {plan['peak_bytes']}")
    require(budget_bytes is None or peak <= budget_bytes, f"the peak of {peak} is over the budget")
    require(math.isclose(plan["cost"], cost(graph, plan["schedule"])), "the costs do not add up")
    require(plan["cost_lower_bound"] <= plan["cost"], "the lower bound is above the cost")


def read_buffers(text: str) -> list[dict[str, str]]:
    return list(csv.DictReader(text.splitlines()))


def check_packing(given: str, packed: str) -> tuple[int, int]:
    """Takes both CSV texts, and returns the packing's height and the largest sum of live bytes."""
    rows = read_buffers(packed)
    keys = ("id", "lower", "upper", "size")
    require(
        [[row[key] for key in keys] for row in read_buffers(given)]
        == [[row[key] for key in keys] for row in rows],
        "the rows have changed",
    )
    events = []
    for row in rows:
        lower, upper, size, offset = (int(row[key]) for key in (*keys[1:], "offset"))
        require(offset >= 0, f"buffer {row['id']} has a negative offset")
        if lower < upper and size > 0:
            events += [(lower, True, offset, offset + size), (upper, False, offset, offset + size)]

    live: list[tuple[int, int]] = []
    height = live_bytes = most_live_bytes = 0
    for time, is_start, bottom, top in sorted(events):
        place = bisect.bisect_left(live, (bottom, top))
        if not is_start:
            del live[place]
            live_bytes -= top - bottom
            continue
        neighbours = live[max(place - 1, 0) : place + 1]
        require(
            all(end <= bottom or top <= start for start, end in neighbours),
            f"buffers overlap at time {time}, offset {bottom}",
        )
        live.insert(place, (bottom, top))
        live_bytes += top - bottom
        height, most_live_bytes = max(height, top), max(most_live_bytes, live_bytes)
    return height, most_live_bytes
