"""Finds the versions of Python, Java and Node.js that the tests run.

    @every_version("python")
    def test_shares(kit, version):
        kit.run("sample", "--", program(version, "python3"), ...)

"system" is the one that Debian's packages install. The others are those of packages/runtimes.txt,
which `./dev test --all` installs and runs.
"""
import os
import shutil
from pathlib import Path

import pytest

from harness import long_test, missing
from programs import ROOT

SYSTEM = "system"
DIRECTORY = Path(os.environ.get("PROFKIT_RUNTIMES", f"/var/tmp/profkit-runtimes-{os.geteuid()}"))


def listed(runtime):
    """The names of that runtime's other versions, such as "python-3.12"."""
    lines = (ROOT / "packages/runtimes.txt").read_text().splitlines()
    return [line.split()[0] for line in lines if line.startswith(f"{runtime}-")]


def versions(runtime):
    """Parameters for a test or a fixture."""
    return [SYSTEM, *(pytest.param(name, marks=long_test) for name in listed(runtime))]


def every_version(runtime):
    return pytest.mark.parametrize("version", versions(runtime))


def find_program(version: str, name: str) -> str | None:
    """The path of a program of that version, or None."""
    if version == SYSTEM:
        return shutil.which(name, path="/usr/bin")
    is_ours = DIRECTORY.exists() and DIRECTORY.lstat().st_uid == os.geteuid()
    return shutil.which(name, path=DIRECTORY / version / "bin") if is_ours else None


def program(version, name):
    """The same, but it ends a test that cannot have it."""
    path = find_program(version, name)
    if not path and version == SYSTEM:
        missing(f"{name} is not installed")
    if not path:
        pytest.skip(f"{version} is not installed: run scripts/install-runtimes")
    return path
