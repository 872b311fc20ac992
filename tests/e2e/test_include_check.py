"""scripts/check_includes.py, on small trees that each break one rule."""
import subprocess

import pytest

from programs import ROOT

TABLE = """
| `base/` | tools | |
| `arch/` | encodings | |
| `image/` | files | arch |
| `profile/` | data | |
| `cli/` | commands | all above |
"""
SOUND = {
    "base/error.h": ["<stdio.h>"],
    "arch/arch.h": ["arch/x86_64/decoder.h"],
    "arch/x86_64/decoder.h": ["base/error.h"],
    "image/elf.h": ["arch/arch.h"],
    "image/elf.c": ["image/elf.h", "image/lines.h"],
    "image/lines.h": ["image/unit.h"],
    "image/unit.h": ["<elf.h>"],
    "profile/profile.h": ["base/error.h"],
    "cli/main.c": ["image/elf.h", "profile/profile.h", "arch/arch.h"],
}


def check(root, changes, table=TABLE):
    (root / "docs").mkdir()
    (root / "docs/architecture.md").write_text(table)
    for name, headers in {**SOUND, **changes}.items():
        path = root / "src" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text("".join(f"#include {header}\n" if header[0] == "<" else
                                f'#include "{header}"\n' for header in headers))
    result = subprocess.run([ROOT / "scripts/check_includes.py", root], capture_output=True,
                            text=True)
    assert result.returncode == (1 if result.stderr else 0)
    return result.stderr


def test_a_sound_tree_passes(tmp_path):
    assert check(tmp_path, {}) == ""


@pytest.mark.parametrize("file, header, reason", [
    ("base/text.c", "image/elf.h", "base/ may not use image/"),
    ("profile/merge.c", "image/elf.h", "profile/ may not use image/"),
    ("profile/merge.c", "../image/elf.h", "profile/ may not use image/"),
    ("profile/merge.c", "<image/elf.h>", "profile/ may not use image/"),
    ("profile/merge.c", "arch/arch.h", "profile/ may not use arch/"),
    ("image/plt.S", "arch/x86_64/decoder.h", "portable code may include only arch/arch.h"),
    ("heap/heap.c", "base/error.h", "heap/ is not in the table")])
def test_an_include_against_the_layers(tmp_path, file, header, reason):
    [fault] = check(tmp_path, {file: ["<stdio.h>", header]}).splitlines()
    assert fault.startswith(f"src/{file}:2: ") and reason in fault


@pytest.mark.parametrize("file, circle", [
    ("lines.c", ["elf.c:2: includes image/lines.h", "lines.c:1: includes image/elf.h"]),
    ("unit.h", ["elf.c:2: includes image/lines.h", "lines.h:1: includes image/unit.h",
                "unit.h:1: includes image/elf.h"])])
@pytest.mark.parametrize("header", ["image/elf.h", "elf.h"])
def test_a_circle_is_shown_once(tmp_path, file, circle, header):
    assert check(tmp_path, {f"image/{file}": [header]}).splitlines() == [
        "these includes make a circle:", *(f"    src/image/{step}" for step in circle)]


def test_the_table_itself_may_have_no_circle(tmp_path):
    assert "only what stands above it" in check(tmp_path, {}, TABLE.replace("| arch |", "| cli |"))
