"""What a workload is: two contenders, their samples, and the goals that judge them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from statistics import median

MEBIBYTE = 1 << 20


class WorkloadError(Exception):
    """A run did not do its job, so its time means nothing."""


class UnavailableError(Exception):
    """A workload needs a program that was not given or is not installed."""


@dataclass(frozen=True)
class Sample:
    """Wall and CPU seconds of a process tree, and the peak bytes of its largest process."""

    wall: float
    cpu: float
    peak: float

    @staticmethod
    def median(samples: Sequence["Sample"]) -> "Sample":
        return Sample(
            median(sample.wall for sample in samples),
            median(sample.cpu for sample in samples),
            median(sample.peak for sample in samples),
        )


@dataclass(frozen=True)
class Contender:
    """One side of a comparison. `run` does the job once, checks it and returns what it cost."""

    label: str
    run: Callable[[], Sample]


@dataclass(frozen=True)
class Comparison:
    """Lab, and what it is held against: a peer, Lab in another setting, or nothing."""

    lab: Contender
    other: Contender | None = None


@dataclass(frozen=True)
class Goal:
    """A bound on one figure. `figure` gives None when it needs a side that did not run."""

    name: str
    figure: Callable[[Sample, Sample | None], float | None]
    bound: float
    unit: str = "x"
    at_least: bool = False

    def is_met(self, figure: float) -> bool:
        return figure >= self.bound if self.at_least else figure <= self.bound


def faster(times: float) -> Goal:
    return Goal(
        "speed", lambda lab, other: other.wall / lab.wall if other else None, times, at_least=True
    )


def time_at_most(times: float) -> Goal:
    return Goal("time", lambda lab, other: lab.wall / other.wall if other else None, times)


def memory_at_most(times: float) -> Goal:
    return Goal("memory", lambda lab, other: lab.peak / other.peak if other else None, times)


def peak_at_most(mebibytes: float) -> Goal:
    return Goal("peak", lambda lab, _: lab.peak / MEBIBYTE, mebibytes, " MiB")


def cpu_a_test_at_most(milliseconds: float, tests: int) -> Goal:
    return Goal("CPU a test", lambda lab, _: lab.cpu * 1000 / tests, milliseconds, " ms")
