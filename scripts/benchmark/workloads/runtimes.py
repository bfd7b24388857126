"""Small tests on each remote runtime, against stubs."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from functools import partial
from pathlib import Path

from ..model import Comparison, Contender, Sample, WorkloadError, cpu_a_test_at_most, faster
from ..process import compile_program
from ..stubs import Answers, http_runtime, wire_runtime
from ..workspace import Workload, Workspace

TESTS = 1000
SLOW_TESTS, SLOW_SECONDS, WORKERS = 48, 0.03, 16

Stub = Callable[[Answers], AbstractContextManager[str]]


def run_remotely(
    space: Workspace, program: Path, tests: int, answered: Callable[[], int], *flags: str
) -> Sample:
    """The scripts pass on the built-in runtime too, so the stub's own count is checked."""
    before = answered()
    sample = space.run_tests(program, tests, *flags, "tests")
    if (count := answered() - before) != tests:
        raise WorkloadError(f"{program} sent {count} of {tests} tests to the runtime")
    return sample


def prompt(stub: Stub, space: Workspace) -> Comparison:
    answers = Answers()
    flag = f"--runtime={space.resources.enter_context(stub(answers))}"
    space.generate(TESTS)
    return space.both(lambda lab: run_remotely(space, lab, TESTS, lambda: answers.count, flag))


def prompt_wire(space: Workspace) -> Comparison:
    """Lab alone: upstream has Wire only from releases later than alpha.33."""
    return Comparison(prompt(wire_runtime, space).lab)


def binary(space: Workspace) -> Comparison:
    def answered() -> int:
        return (space.folder / "answers").stat().st_size

    flag = f"--runtime=bin:{compile_program('runtime_stub', space.folder)}"
    space.write("answers", "")
    space.generate(TESTS)
    return space.both(lambda lab: run_remotely(space, lab, TESTS, answered, flag))


def overlap(stub: Stub, space: Workspace) -> Comparison:
    def run(workers: int) -> Sample:
        flags = f"--runtime={target}", f"--concurrency={workers}"
        return run_remotely(space, space.programs.lab, SLOW_TESTS, lambda: answers.count, *flags)

    answers = Answers(SLOW_SECONDS)
    target = space.resources.enter_context(stub(answers))
    space.generate(SLOW_TESTS)
    return Comparison(
        Contender("Lab", partial(run, WORKERS)), Contender("one worker", partial(run, 1))
    )


PROMPT = f"{TESTS} tests on a stub that answers at once"
SLOW = f"{WORKERS} workers on a stub that takes {SLOW_SECONDS * 1000:g} ms"
LITTLE_CPU = [cpu_a_test_at_most(0.2, TESTS)]
# Half of the ideal leaves room for the stub's own work.
OVERLAPPED = [faster(WORKERS / 2)]
WORKLOADS = [
    Workload("runtimes/http", PROMPT, partial(prompt, http_runtime), LITTLE_CPU),
    Workload("runtimes/http-overlap", SLOW, partial(overlap, http_runtime), OVERLAPPED),
    Workload("runtimes/bin", f"{PROMPT}; CPU includes the stub's", binary),
    Workload("runtimes/wire", PROMPT, prompt_wire, LITTLE_CPU),
    Workload("runtimes/wire-overlap", SLOW, partial(overlap, wire_runtime), OVERLAPPED),
]
