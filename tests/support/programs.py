"""Builds the programs of tests/targets, for tests and benchmarks alike."""
import fcntl
import hashlib
import os
import subprocess
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
TARGETS = ROOT / "tests" / "targets"
PROFKIT = Path(os.environ.get("PROFKIT", ROOT / "build" / "profkit"))
COMPILERS = {".c": "gcc", ".S": "gcc", ".cc": "g++", ".rs": "/usr/bin/rustc", ".go": "/usr/bin/go"}


def compile_program(cache: Path, source: str, *flags: object, cc: str = "", name: str = "") -> Path:
    """Compiles `source` (under tests/targets) once for each set of flags; later flags win.

    The result is named after the source, or `name`, in a directory of its own under `cache`.
    Test processes that share PROFKIT_TEST_PROGRAMS use that directory instead.
    """
    path = TARGETS / source
    compiler = cc or COMPILERS[path.suffix]
    words = [str(flag) for flag in flags]
    key = hashlib.sha1(repr((source, words, compiler, name)).encode()).hexdigest()[:12]
    output = Path(os.environ.get("PROFKIT_TEST_PROGRAMS", cache)) / key / (name or path.stem)
    output.parent.mkdir(parents=True, exist_ok=True)
    if path.suffix == ".go":
        command = [compiler, "build", "-o", str(output), *words, str(path)]
    elif path.suffix == ".rs":
        command = [compiler, "-O", "-g", "-o", str(output), str(path), *words]
    else:
        command = [compiler, "-O2", "-g", "-D_GNU_SOURCE", "-pthread", f"-I{TARGETS}",
                   "-o", str(output), str(path), *words]
    with open(f"{output.parent}.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not output.exists():
            subprocess.run(command, cwd=output.parent, check=True)  # clang leaves .dwo files there
    return output


def line_of(source: str, marker: str) -> int:
    """The number of the line with the comment `/* line: MARKER */`."""
    lines = (TARGETS / source).read_text().splitlines()
    return next(n for n, line in enumerate(lines, 1) if f"/* line: {marker} */" in line)
