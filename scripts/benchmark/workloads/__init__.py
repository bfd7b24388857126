"""Every workload, in the order of the table."""

from . import engine, pages, projects, runner, runtimes, servers, sources

WORKLOADS = [
    *runner.WORKLOADS,
    *projects.WORKLOADS,
    *engine.WORKLOADS,
    *sources.WORKLOADS,
    *servers.WORKLOADS,
    *runtimes.WORKLOADS,
    *pages.WORKLOADS,
]
