"""Generates the graph of a transformer's training step, as deep as a number of ops calls for."""

import random

from planner_checks import Json

TOKENS = 2048
WIDTH = 768
FLOAT_BYTES = 4
# Rates for costs in milliseconds.
FLOP_PER_MS = 150e6
BYTES_PER_MS = 16e6
# Forward, backward and updates.
OPS_PER_LAYER = 28


class Tape:
    """Records forward ops, then derives their backward pass and the updates of their weights."""

    def __init__(self) -> None:
        self.values: list[Json] = []
        self.ops: list[Json] = []
        # For each forward op: its inputs, its weight if any, its output, what it saves, its cost.
        self.records: list[tuple[list[int], int | None, int, list[int], float]] = []

    def value(self, size_bytes: int) -> int:
        self.values.append({"bytes": size_bytes})
        return len(self.values) - 1

    def size(self, value: int) -> int:
        return int(self.values[value]["bytes"])

    def emit(self, name: str, inputs: list[int], size_bytes: int, flop: float = 0) -> int:
        cost = flop / FLOP_PER_MS + (size_bytes + sum(map(self.size, inputs))) / BYTES_PER_MS
        output = self.value(size_bytes)
        self.ops.append({"name": name, "cost": cost, "inputs": inputs, "outputs": [output]})
        return output

    def apply(
        self,
        name: str,
        x: int,
        width: int,
        *,
        weight_floats: int = 0,
        flop: float = 0,
        add: int = -1,
    ) -> int:
        """An op on `x` with an optional weight, and optionally a residual to add."""
        weight = self.value(weight_floats * FLOAT_BYTES) if weight_floats else None
        inputs = [x, add] if add >= 0 else [x]
        weights = [] if weight is None else [weight]
        output = self.emit(name, inputs + weights, TOKENS * width * FLOAT_BYTES, flop)
        self.records.append((inputs, weight, output, weights if weights and flop else [x], flop))
        return output

    def linear(self, name: str, x: int, width: int, add: int = -1) -> int:
        floats = self.size(x) // TOKENS // FLOAT_BYTES * width
        return self.apply(name, x, width, weight_floats=floats, flop=2 * TOKENS * floats, add=add)

    def backward(self, output: int) -> int:
        gradients = {output: self.emit("loss.grad", [output], self.size(output))}
        for (x, *residual), weight, y, saved, flop in reversed(self.records):
            dy = gradients[y]
            gradients.update(dict.fromkeys(residual, dy))
            earlier = [gradients[x]] if x in gradients else []
            gradients[x] = self.emit("input.grad", [dy, *saved, *earlier], self.size(x), flop)
            if weight is not None:
                dw = self.emit("weight.grad", [dy, x], self.size(weight), flop)
                updated = self.emit("update", [dw, weight], self.size(weight))
                self.ops[-1]["once"] = True
                self.ops[-1]["overwrites"] = [
                    {"output": updated, "input": weight, "required": True}
                ]
        return gradients[self.records[0][0][0]]


def training_graph(op_count: int) -> Json:
    """Layers differ in width, so that no planner can solve one and repeat the answer."""
    generator = random.Random(0)
    tape = Tape()
    x = tape.value(TOKENS * WIDTH * FLOAT_BYTES)
    for _ in range(-(-op_count // OPS_PER_LAYER)):
        heads_width, inner_width = 64 * generator.randint(8, 16), 256 * generator.randint(8, 16)
        qkv = tape.linear("qkv", tape.apply("norm", x, WIDTH, weight_floats=WIDTH), 3 * heads_width)
        attended = tape.apply("attention", qkv, heads_width, flop=2 * TOKENS**2 * heads_width)
        x = tape.linear("projection", attended, WIDTH, add=x)
        up = tape.linear("up", tape.apply("norm", x, WIDTH, weight_floats=WIDTH), inner_width)
        x = tape.linear("down", tape.apply("gelu", up, inner_width), WIDTH, add=x)
    return {"values": tape.values, "ops": tape.ops, "results": [tape.backward(x)]}
