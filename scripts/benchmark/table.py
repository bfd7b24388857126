"""The results as a Markdown table."""

from collections.abc import Sequence

from .model import MEBIBYTE, Goal, Sample

COLUMNS = ["Workload", "Lab ms", "CPU ms", "MiB", "Beside", "ms", "CPU ms", "MiB", "Speed", "Goal"]
HEADER = "| " + " | ".join(COLUMNS) + " |\n|---|--:|--:|--:|---|--:|--:|--:|--:|---|"


def figure(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def costs(sample: Sample) -> list[str]:
    return [figure(sample.wall * 1000), figure(sample.cpu * 1000), figure(sample.peak / MEBIBYTE)]


def verdict(goal: Goal, lab: Sample, other: Sample | None) -> str:
    bound = f"{goal.name} {'≥' if goal.at_least else '≤'} {goal.bound:g}{goal.unit}"
    value = goal.figure(lab, other)
    if value is None:
        return f"{bound}: no peer given"
    return f"{bound}: {'met' if goal.is_met(value) else '**missed**'} ({figure(value)}{goal.unit})"


def row(cells: Sequence[str], last: str) -> str:
    padding = [""] * (len(COLUMNS) - len(cells) - 1)
    return "| " + " | ".join([*cells, *padding, last]) + " |"


def result_row(
    name: str, goals: Sequence[Goal], lab: Sample, label: str, other: Sample | None
) -> str:
    beside = [label, *costs(other), f"{figure(other.wall / lab.wall)}x"] if other else []
    verdicts = "; ".join(verdict(goal, lab, other) for goal in goals)
    return row([name, *costs(lab), *beside], verdicts)
