"""Projects: rows, large parameters, imports and --watch."""

import json
import signal
import time
from functools import partial

from ..model import Comparison, Contender, Goal, Sample, WorkloadError, peak_at_most, time_at_most
from ..process import Process
from ..workspace import Workload, Workspace

ROWS, SUITES, TESTS, FUNCTIONS, IDLE_SECONDS = 100_000, 200, 1000, 2000, 5


def rows(kind: str, space: Workspace) -> Comparison:
    table = [{"id": n, "name": f"product {n}", "price": n % 997 + 0.5} for n in range(ROWS)]
    if kind == "csv":
        text = "id,name,price\n" + "".join(",".join(map(str, row.values())) + "\n" for row in table)
    elif kind == "json":
        text = json.dumps(table)
    else:
        text = "".join(f"- {json.dumps(row)}\n" for row in table)
    space.write(f"tests/rows.{kind}", text)
    suite = f'name: "{{name}} has a price"\neach: rows.{kind}\ntext: T::GT(@row.price, 0)\n'
    space.write("tests/prices.yaml", suite)
    return Comparison(space.lab_run("Lab", ROWS, "tests"))


def unread_parameters(space: Workspace) -> Comparison:
    """Reading the file once is part of any run that is given it, so each side has one."""
    records = [{"id": n, "name": f"customer number {n}", "vip": n % 2 == 0} for n in range(33_000)]
    space.write("large.json", json.dumps({"customers": records}))
    space.generate(SUITES, ["small/suite.yaml.in"])
    space.write("one.fql", "RETURN 1")
    flag = "--param-file=large.json"

    def beyond_the_reading() -> Sample:
        lab = space.programs.lab
        whole, once = (
            space.run_tests(lab, SUITES, flag, "tests"),
            space.run_tests(lab, 1, flag, "one.fql"),
        )
        start = space.run_tests(lab, 1, "one.fql")
        return Sample(
            whole.wall - once.wall + start.wall, whole.cpu - once.cpu + start.cpu, whole.peak
        )

    return Comparison(
        Contender("Lab", beyond_the_reading), space.lab_run("no file", SUITES, "tests")
    )


def large_import(space: Workspace) -> Comparison:
    functions = (f"FUNC step{n}(x) => x * {n} + LENGTH([x, {n}])\n" for n in range(FUNCTIONS))
    space.write("large.fql", "".join(functions))
    space.write("small.fql", "FUNC step1(x) => x * 1 + LENGTH([x, 1])\n")
    for number in range(TESTS * 10):
        space.write(f"tests/{number}.fql", f"T::EQ(step1({number}), {number + 2})")
    for size in ("large", "small"):
        space.write(f"{size}.yaml", f"import: {size}.fql\nfiles: tests\n")
    return Comparison(
        space.lab_run("Lab", TESTS * 10, "--config=large.yaml"),
        space.lab_run("one FUNC", TESTS * 10, "--config=small.yaml"),
    )


def await_runs(process: Process, count: int) -> None:
    deadline = time.monotonic() + 30
    while process.output().count("DONE") < count:
        if time.monotonic() > deadline:
            raise WorkloadError("--watch did not run the tests")
        time.sleep(0.001)


def watch(is_idle: bool, space: Workspace) -> Comparison:
    saved = max(space.generate(TESTS, ["small/suite.yaml.in"]))
    command = [str(space.programs.lab), "run", "--watch", "--reporter=simple", "tests"]

    def session(idle_seconds: float) -> Sample:
        """The time from a save to its result, and the CPU time of the whole process."""
        with space.start(command) as process:
            await_runs(process, 1)
            time.sleep(0.1 + idle_seconds)
            start = time.monotonic()
            space.write(saved, (space.folder / saved).read_text())
            await_runs(process, 2)
            wall = time.monotonic() - start
            process.send(signal.SIGTERM)
            whole = process.finish(status=1)
        return Sample(wall, whole.cpu, whole.peak)

    def idle() -> Sample:
        long, short = session(IDLE_SECONDS), session(0)
        return Sample(IDLE_SECONDS, max(long.cpu - short.cpu, 0), long.peak)

    return Comparison(Contender("Lab", idle if is_idle else partial(session, 0)))


def within(milliseconds: float) -> Goal:
    return Goal("time", lambda lab, _: lab.wall * 1000, milliseconds, " ms")


WORKLOADS = [
    *(
        Workload(
            f"projects/rows-{kind}",
            f"{ROWS} rows",
            partial(rows, kind),
            [within(2000), peak_at_most(100)],
        )
        for kind in ("csv", "json", "yaml")
    ),
    Workload(
        "projects/parameters",
        f"{SUITES} suites with a 2 MB parameter file, less reading it once",
        unread_parameters,
        [time_at_most(1.2)],
    ),
    Workload(
        "projects/import",
        f"{TESTS * 10} tests that import {FUNCTIONS} FUNCs",
        large_import,
        [time_at_most(1.3)],
    ),
    Workload(
        "projects/watch", f"a save among {TESTS} suites", partial(watch, False), [within(100)]
    ),
    Workload(
        "projects/idle",
        f"an idle watch of {TESTS} suites",
        partial(watch, True),
        [Goal("CPU", lambda lab, _: lab.cpu / lab.wall * 100, 1, "%")],
    ),
]
