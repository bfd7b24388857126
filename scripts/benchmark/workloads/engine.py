"""One heavy script each: every file in fixtures/bench/data and fixtures/bench/functions.

A script asserts on its own result, so each timed run checks itself. Beside upstream, the whole
results are compared once as well. The scripts use only names that both engines have.
"""

import json
from functools import partial
from pathlib import Path

from ..model import Comparison, WorkloadError, faster, memory_at_most
from ..workspace import FIXTURES, Workload, Workspace, read_fixture

DATA_GOALS = [faster(4), memory_at_most(0.5)]

# Upstream has no command that prints a result, so a suite saves it.
SAVE_RESULT = """
IO::FS::WRITE(@file, TO_BINARY(JSON_STRINGIFY(@lab.data.query.result)))
RETURN true
"""


def result(space: Workspace, program: Path, script: str, file: str) -> object:
    suite = {"query": {"ref": script}, "assert": {"text": SAVE_RESULT, "params": {"file": file}}}
    space.write("save.yaml", json.dumps(suite))
    space.run_tests(program, 1, "save.yaml")
    return json.loads((space.folder / file).read_bytes())


def heavy_script(script: str, space: Workspace) -> Comparison:
    space.copy(script)
    space.write("seven.txt", "7")  # read by functions/files.fql
    if upstream := space.programs.upstream:
        ours = result(space, space.programs.lab, script, "lab.json")
        theirs = result(space, upstream, script, "upstream.json")
        if ours != theirs:
            raise WorkloadError(f"Lab gave {ours!r:.200}, but upstream gave {theirs!r:.200}")
    return space.both_run(1, script)


def large_result(space: Workspace) -> Comparison:
    space.copy("data/json.fql")
    space.copy("large-result.yaml")
    return space.both_run(1, "large-result.yaml")


def workload(path: Path) -> Workload:
    """Described by the script's opening comment, if it has one."""
    group = path.parent.name
    script = f"{group}/{path.name}"
    opening = read_fixture(script).partition("\n")[0]
    description = opening[3:] if opening.startswith("// ") else f"standard functions: {path.stem}"
    goals = DATA_GOALS if group == "data" else []
    return Workload(f"{group}/{path.stem}", description, partial(heavy_script, script), goals)


WORKLOADS = [
    *map(workload, sorted(FIXTURES.glob("data/*.fql"))),
    Workload("data/large-result", "a suite that asserts on 5 MB of JSON", large_result, DATA_GOALS),
    *map(workload, sorted(FIXTURES.glob("functions/*.fql"))),
]
