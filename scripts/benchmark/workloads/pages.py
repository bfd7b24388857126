"""Extraction from static pages, and flows in a real browser. Upstream's Lab has neither."""

import json
import os
import re
import time
from collections.abc import Mapping
from functools import partial
from pathlib import Path

from ..model import (
    Comparison,
    Contender,
    Sample,
    UnavailableError,
    WorkloadError,
    faster,
    memory_at_most,
    time_at_most,
)
from ..process import RUN_SECONDS
from ..workspace import (
    ALLOW_LOCALHOST,
    BIND_LOOPBACK,
    ROOT,
    Workload,
    Workspace,
    all_passed,
    read_fixture,
    shop_page,
)
from .servers import download

PAGES, CARDS_A_PAGE, CARDS_IN_5_MB = 200, 60, 17_500
FLOWS, FEW_FLOWS, MANY_FLOWS = 30, 50, 500
WITH_SERVERS = ROOT / "scripts" / "with-servers"
SUITE = ROOT / "fixtures" / "servers" / "browser"

# For a browser that Lab does not start itself. Its pages can reach loopback only.
BROWSER_FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]


def extraction(space: Workspace, label: str, pages: int, cards: int) -> Contender:
    for number in range(1, pages + 1):
        space.write(f"{cards}/site/case-{number}.html", shop_page(number, cards))
    space.generate(pages, ["html/extract.fql.in"], folder=f"{cards}/tests")
    flags = ALLOW_LOCALHOST, BIND_LOOPBACK, f"--serve={cards}/site", f"--param=cards:{cards}"
    return space.lab_run(label, pages, *flags, f"{cards}/tests")


def many_pages(space: Workspace) -> Comparison:
    return Comparison(extraction(space, "Lab", PAGES, CARDS_A_PAGE))


def large_page(space: Workspace) -> Comparison:
    return Comparison(
        extraction(space, "Lab", 1, CARDS_IN_5_MB),
        extraction(space, "a tenth of the page", 1, CARDS_IN_5_MB // 10),
    )


def prepare_browser(space: Workspace) -> Path:
    if not space.programs.browser:
        raise UnavailableError("needs --browser")
    space.copy("browser")
    return space.programs.browser


def browser_and_site(space: Workspace) -> tuple[Path, str]:
    return prepare_browser(space), space.shared_server("--static=browser/page")


def playwright(
    space: Workspace, spec: str, tests: int, settings: Mapping[str, object]
) -> Contender | None:
    if not space.programs.playwright:
        return None
    launch = {"browser": str(space.programs.browser), "flags": BROWSER_FLAGS}
    space.write("browser/settings.json", json.dumps({**launch, **settings}))
    (space.folder / "node_modules").symlink_to(space.programs.playwright / "node_modules")
    command = ["node", "node_modules/@playwright/test/cli.js", "test", "--config=browser", spec]
    return space.command("Playwright", command, lambda output: f" {tests} passed" in output)


def flow(space: Workspace) -> Comparison:
    browser, site = browser_and_site(space)
    space.generate(FLOWS, ["browser/track.fql.in"])
    lab = space.lab_run("Lab", FLOWS, f"--browser={browser}", f'--param=site:"{site}"', "tests")
    settings = {"site": site, "tests": FLOWS, "workers": 1}
    return Comparison(lab, playwright(space, "track.spec.js", FLOWS, settings))


def apps(workers: int, space: Workspace) -> Comparison:
    """Lab runs those tests of the browser suite that have a twin."""
    browser = prepare_browser(space)
    names = re.findall(r'test\("(\S+)"', read_fixture("browser/apps.spec.js"))
    # The first start installs the servers, which takes longer than a start may.
    space.run([WITH_SERVERS, "true"])
    hold = 'cat "$LAB_PARAM_FILE"; echo; exec sleep infinity'
    servers = space.resources.enter_context(space.start([WITH_SERVERS, "sh", "-c", hold]))
    urls = json.loads(servers.wait_for(r"(\{.*\})\n"))
    flags = [f"--config={SUITE}/lab.yaml", f"--browser={browser}", f"--concurrency={workers}"]
    flags += [f'--param={name}:"{urls[name]}"' for name in ("django", "nginx")]
    files = [f"{SUITE}/tests/{name}.fql" for name in names]
    lab = space.lab_run("Lab", len(names), *flags, *files)
    settings = {**urls, "workers": workers}
    return Comparison(lab, playwright(space, "apps.spec.js", len(names), settings))


def start_browser(space: Workspace, browser: Path) -> str:
    flags = ["--headless", "--remote-debugging-port=0", f"--user-data-dir={space.folder}/profile"]
    if os.geteuid() == 0:
        flags.append("--no-sandbox")
    command = [str(browser), *flags, *BROWSER_FLAGS, "about:blank"]
    process = space.resources.enter_context(space.start(command))
    return "http://" + process.wait_for(r"DevTools listening on ws://(127\.0\.0\.1:\d+)/")


def open_pages(address: str) -> int:
    return sum(target["type"] == "page" for target in json.loads(download(f"{address}/json/list")))


def steady(space: Workspace) -> Comparison:
    """The browser runs apart, so that the memory is Lab's own and its tabs can be counted."""
    browser, site = browser_and_site(space)
    address = start_browser(space, browser)

    def run(count: int) -> Sample:
        space.generate(count, ["browser/track.fql.in"], folder=str(count))
        flags = "--reporter=simple", f"--cdp={address}", f'--param=site:"{site}"'
        # One to spare, for a first tab that is still opening or a last one still closing.
        allowed = open_pages(address) + 1
        deadline = time.monotonic() + RUN_SECONDS
        with space.start([space.programs.lab, "run", *flags, str(count)]) as lab:
            while lab.child.poll() is None and time.monotonic() < deadline:
                if (tabs := open_pages(address)) > allowed + 2:
                    raise WorkloadError(f"tabs pile up: {tabs} were open at once")
                time.sleep(0.5)
            sample = lab.finish()
            if not all_passed(count)(lab.output()):
                raise lab.error(f"did not pass {count} tests")
        if (tabs := open_pages(address)) > allowed:
            raise WorkloadError(f"{tabs} tabs were left open")
        return sample

    return Comparison(
        Contender("Lab", partial(run, MANY_FLOWS)),
        Contender(f"{FEW_FLOWS} pages", partial(run, FEW_FLOWS)),
    )


WORKLOADS = [
    Workload("html/pages", f"{CARDS_A_PAGE} products from each of {PAGES} pages", many_pages),
    Workload("html/large-page", "every product of a 5 MB page", large_page, [time_at_most(12)]),
    Workload(
        "browser/flow", f"{FLOWS} tests of a form, browser start included", flow, [faster(2.5)]
    ),
    *(
        Workload(
            f"browser/apps-{workers}",
            f"ten tests of Django's admin, MUI and Shoelace, {workers} at a time",
            partial(apps, workers),
            [faster(2)],
        )
        for workers in (1, 2, 4)
    ),
    Workload(
        "browser/steady",
        f"memory and open tabs over {MANY_FLOWS} pages",
        steady,
        [memory_at_most(1.25)],
        rounds=1,
    ),
]
