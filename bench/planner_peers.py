"""Published results for the public graphs of the Moccasin repository.

From table 1 of Imanishi et al., "A fast heuristic to optimize time-space tradeoff for large
models", NeurIPS 2023. Figures are text, since their digits show how they were rounded.
"""

from decimal import Decimal

PEERS = ("Checkmate", "Moccasin", "FastSA")
NO_RESULT = "-"

# By a graph's name and its listed order's peak, then by the budget in percent of that peak: each
# peer's extra cost in percent. A budget that is not round is the lowest that FastSA reached.
EXTRA_COSTS = {
    ("rl1", 46_319): {
        "90": ("0.8", "0.8", "0.0"),
        "80": ("2.3", "2.3", "0.3"),
        "77.3": ("-", "-", "2.2"),
    },
    ("rl3", 284_439): {
        "90": ("-", "0.7", "0.03"),
        "80": ("-", "3.4", "2.3"),
        "73.5": ("-", "-", "4.8"),
    },
    ("fcn8", 13_484_795_520): {
        "90": ("0.0", "0.0", "0.1"),
        "80": ("0.1", "0.1", "0.1"),
        "70": ("-", "-", "3.0"),
    },
    ("resnet50", 38_059_356_160): {
        "90": ("0.1", "0.2", "0.2"),
        "80": ("0.3", "0.3", "0.4"),
        "70": ("-", "-", "0.8"),
    },
}


def against_best(percent: float, figures: tuple[str, ...]) -> str:
    """How an extra cost compares with the best of `figures`, at that figure's precision."""
    best = min(Decimal(figure) for figure in figures if figure != NO_RESULT)
    rounded = Decimal(percent).quantize(best)
    return "level" if rounded == best else "better" if rounded < best else "worse"
