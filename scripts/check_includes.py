#!/usr/bin/python3
"""Fails on an include under src/ that goes against the layers or makes a circle.

Usage: check_includes.py [ROOT]

The layers are read from the table in docs/architecture.md, so that the page cannot go out of date.
A module is the files that differ only in their suffix, such as vector.c and vector.h.
"""
import os
import re
import sys
from collections import defaultdict, deque
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

TABLE = "docs/architecture.md"
TABLE_ROW = re.compile(r"^\| `(\w+)/` \|.*\|([^|]*)\|$", re.M)
INCLUDE = re.compile(r'\s*#\s*include\s*["<]([^">]+)[">]')
SUFFIXES = (".c", ".h", ".S")
ARCH_HEADER = "arch/arch.h"


@dataclass(frozen=True)
class Include:
    """Both paths are relative to src/."""
    file: str
    line: int
    header: str

    def __str__(self) -> str:
        return f"src/{self.file}:{self.line}: includes {self.header}"


def layer_of(path: str) -> str:
    return path.split("/")[0]


def module_of(path: str) -> str:
    return os.path.splitext(path)[0]


def read_layers(page: str) -> dict[str, set[str]]:
    """For each layer, those that it may use."""
    layers: dict[str, set[str]] = {}
    for name, uses in TABLE_ROW.findall(page):
        named = set(layers) if uses.strip() == "all above" else set(re.findall(r"\w+", uses))
        if not named <= set(layers):
            sys.exit(f"{TABLE}: {name}/ may use only what stands above it in the table, "
                     f"not {', '.join(sorted(named - set(layers)))}")
        layers[name] = named | {"base", name}
    return layers


def read_includes(sources: Path) -> Iterator[Include]:
    """Those of the project's own files, found where the compiler would find them."""
    for file in sorted(path for path in sources.rglob("*") if path.suffix in SUFFIXES):
        for number, line in enumerate(file.read_text().splitlines(), 1):
            if not (match := INCLUDE.match(line)):
                continue
            places = [file.parent, sources] if f'"{match[1]}"' in line else [sources]
            found = [place / match[1] for place in places if (place / match[1]).is_file()]
            if found:
                yield Include(os.path.relpath(file, sources), number,
                              os.path.relpath(found[0], sources))


def layer_faults(includes: list[Include], layers: dict[str, set[str]]) -> Iterator[str]:
    for include in includes:
        user, used = layer_of(include.file), layer_of(include.header)
        if user not in layers:
            yield f"{include}, but {user}/ is not in the table of {TABLE}"
        elif used not in layers[user]:
            yield f"{include}, but {user}/ may not use {used}/ (see {TABLE})"
        elif used == "arch" and user != "arch" and include.header != ARCH_HEADER:
            yield f"{include}, but portable code may include only {ARCH_HEADER}"


def shortest_circle(start: str, uses: dict[str, list[Include]]) -> list[Include]:
    """The includes that lead from a module back to it; empty if none do."""
    seen: set[str] = set()
    paths = deque([include] for include in uses[start])
    while paths:
        path = paths.popleft()
        module = module_of(path[-1].header)
        if module == start:
            return path
        if module not in seen:
            seen.add(module)
            paths.extend([*path, include] for include in uses.get(module, []))
    return []


def circle_faults(includes: list[Include]) -> Iterator[str]:
    uses: dict[str, list[Include]] = defaultdict(list)
    for include in includes:
        if module_of(include.file) != module_of(include.header):
            uses[module_of(include.file)].append(include)
    reported: set[str] = set()
    for module in uses:
        if module not in reported and (circle := shortest_circle(module, uses)):
            reported.update(module_of(include.file) for include in circle)
            yield "\n    ".join(["these includes make a circle:", *map(str, circle)])


def main() -> int:
    root = Path(sys.argv[1]) if len(sys.argv) > 1 else Path(__file__).resolve().parents[1]
    includes = list(read_includes(root / "src"))
    if not includes:
        sys.exit(f"there are no includes under {root / 'src'}")
    layers = read_layers((root / TABLE).read_text())
    faults = [*layer_faults(includes, layers), *circle_faults(includes)]
    for fault in faults:
        print(fault, file=sys.stderr)
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main())
