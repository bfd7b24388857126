"""What the linker needs for Linux, and for macOS on another system."""

import os
import re
import shutil
import subprocess
import tempfile
from pathlib import Path

from .targets import ROOT, Target
from .tools import crates, output

C_RUNTIME = ["rcrt1.o", "libunwind.a", "libc.a", "libzigc.a", "libcompiler_rt.a"]
# Puts the functions that every run calls together. See scripts/list-startup-functions.
STARTUP_FUNCTIONS = Path(__file__).with_name("startup.ld")

# Apple's frameworks that Lab uses, each with the crate that declares its functions.
FRAMEWORKS = {"CoreFoundation": "core-foundation-sys", "Security": "security-framework-sys"}
DECLARATION = re.compile(r"pub (?:fn|static(?: mut)?) (\w+)")
FRAMEWORK_STUB = """--- !tapi-tbd
tbd-version: 4
targets: [x86_64-macos, arm64-macos]
install-name: /System/Library/Frameworks/{name}.framework/Versions/A/{name}
exports:
  - targets: [x86_64-macos, arm64-macos]
    symbols: [{symbols}]
...
"""


def static_linux_flags(target: Target, zig: Path) -> list[str]:
    """Links a static, position-independent program.

    Rust's linker does it, because Zig's cannot pack relocations, which saves 1 MB.
    """
    folder = c_runtime(target, zig)
    link = ["-pie", "--no-dynamic-linker", "-ztext", "-zpack-relative-relocs", "--icf=all", "-O2"]
    link.append(f"--script={STARTUP_FUNCTIONS}")
    link += [str(folder / file) for file in C_RUNTIME]
    return [
        "-Clinker=rust-lld",
        "-Clink-self-contained=no",
        f"-Lnative={folder}",
        *(f"-Clink-arg={argument}" for argument in link),
    ]


def c_runtime(target: Target, zig: Path) -> Path:
    """A folder with musl's start file and the C libraries, as Zig builds them for any program."""
    version = output(zig / "zig", "version")
    folder = ROOT / "target" / target.triple / f"c-runtime-{version}"
    if folder.is_dir():
        return folder
    with tempfile.TemporaryDirectory() as name:
        work = Path(name)
        (work / "empty.c").write_text("int main(void) { return 0; }\n")
        command = [str(zig / "zig"), "cc", "-target", f"{target.processor}-linux-musl", "-O2", "-s"]
        command += ["-fPIE", "-pie", "empty.c", "-lunwind"]
        variables = {"ZIG_GLOBAL_CACHE_DIR": name, "ZIG_LOCAL_CACHE_DIR": name}
        subprocess.run(command, cwd=work, env=os.environ | variables, check=True)
        built = [next(work.glob(f"o/*/{file}")) for file in C_RUNTIME]
        folder.mkdir(parents=True)
        for file in built:
            shutil.copy(file, folder)
    return folder


def apple_framework_flags(target: Target) -> list[str]:
    """Without Apple's SDK, a list of names tells the linker which framework has each function."""
    folder = ROOT / "target" / target.triple / "frameworks"
    sources = {crate["name"]: Path(crate["manifest_path"]).with_name("src") for crate in crates()}
    for name, crate in FRAMEWORKS.items():
        text = "".join(file.read_text("utf-8") for file in sources[crate].rglob("*.rs"))
        symbols = ", ".join(f"_{symbol}" for symbol in sorted(set(DECLARATION.findall(text))))
        stub = folder / f"{name}.framework/{name}.tbd"
        stub.parent.mkdir(parents=True, exist_ok=True)
        stub.write_text(FRAMEWORK_STUB.format(name=name, symbols=symbols))
    return [f"-Lframework={folder}"]
