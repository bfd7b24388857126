"""The same small tests from each kind of source. A plain folder is `run/scripts`."""

from ..model import Comparison, faster
from ..stubs import git_backend, http_server
from ..workspace import Workload, Workspace

TESTS, URLS = 500, 100


def pattern(space: Workspace) -> Comparison:
    space.generate(TESTS, folder="tests/a/b")
    return Comparison(space.lab_run("Lab", TESTS, "tests/**/*.fql"))


def file_url(space: Workspace) -> Comparison:
    space.generate(TESTS)
    return space.both_run(TESTS, f"{space.folder.as_uri()}/tests?filter=*.fql")


def http(space: Workspace) -> Comparison:
    paths = space.generate(URLS)
    site = space.shared_server("--static=.@site")
    return space.both_run(URLS, *(f"{site}/{path}" for path in paths))


def commit_tests(space: Workspace) -> None:
    space.generate(TESTS, folder="tests.git/tests")
    git = ["git", "-C", "tests.git", "-c", "user.name=bench", "-c", "user.email=bench@localhost"]
    for step in "init --quiet", "add .", "commit --no-gpg-sign --message=Tests", "gc --quiet":
        space.run([*git, *step.split()])


def git_http(space: Workspace) -> Comparison:
    commit_tests(space)
    host = space.resources.enter_context(http_server(git_backend(space.folder)))
    return space.both_run(TESTS, f"git+{host}/tests.git")


def git_file(space: Workspace) -> Comparison:
    commit_tests(space)
    return Comparison(space.lab_run("Lab", TESTS, f"git+{space.folder.as_uri()}/tests.git"))


WORKLOADS = [
    Workload("sources/glob", f"{TESTS} tests matched by **", pattern),
    Workload("sources/file-url", f"{TESTS} tests from file:// with a filter", file_url),
    Workload("sources/http", f"{URLS} tests, each from its own URL", http),
    Workload("sources/git", f"{TESTS} tests from git http-backend", git_http, [faster(2)]),
    Workload("sources/git-file", f"{TESTS} tests from git+file://", git_file),
]
